#pragma once

// A ClientConfig says where the API server is, and who we are to it.

#include <string>

#include "connection.hpp"

namespace berth::kube {

struct ClientConfig {
  std::string server{};       // It is https://HOST[:PORT], or http:// on loopback.
  std::string prefix{};       // Behind a gateway, every path starts with this.
  std::string server_name{};  // The server's certificate has this name, if not HOST.
  std::string token{};
  std::string token_file{};  // It is read for every request, since tokens are rotated.
  Tls tls{};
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
// looked for. Throws if a file could never work.
ClientConfig load_client_config(const ConfigOverrides& options);

// The token is empty if there is none.
std::string bearer_token(const ClientConfig& config);

}  // namespace berth::kube
