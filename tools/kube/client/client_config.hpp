#pragma once

// A ClientConfig says where the API server is, and who we are to it.

#include <map>
#include <vector>

#include "connection.hpp"

namespace berth::kube {

// A kubeconfig's `exec` names this program, which prints credentials.
struct CredentialPlugin {
  std::vector<std::string> words{};                // The first is looked for in $PATH.
  std::map<std::string, std::string> variables{};  // These are added to our own environment.
  std::string api_version{};
  std::string install_hint{};
  bool wants_cluster = false;
};

struct ClientConfig {
  std::string server{};       // It is https://HOST[:PORT], or http:// on loopback.
  std::string prefix{};       // Behind a gateway, every path starts with this.
  std::string server_name{};  // The server's certificate has this name, if not HOST.
  Pem authorities{};
  Credentials credentials{};
  std::string token_file{};  // It is read for every request, since tokens are rotated.
  std::optional<CredentialPlugin> plugin{};
  std::string plugin_settings = "null";  // The cluster has this JSON for the plugin.
};

// These are the options of the command line.
struct ConfigOverrides {
  std::string kubeconfig{};
  std::string context{};
  std::string server{};
  std::string token_file{};
  std::string ca_file{};
};

// Looks where kubectl does: in `kubeconfig`, in $KUBECONFIG or ~/.kube/config, or in the pod's own
// account. The other options override what is found. With `server` and no `kubeconfig` nothing is
// looked for.
ClientConfig load_client_config(const ConfigOverrides& options);

}  // namespace berth::kube
