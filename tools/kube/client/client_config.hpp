#pragma once

// Where the API server is, and who we are to it.

#include <string>

#include "connection.hpp"

namespace berth::kube {

struct ClientConfig {
  std::string server{};       // https://HOST[:PORT], or http:// on loopback
  std::string prefix{};       // of every path, behind a gateway
  std::string server_name{};  // that its certificate has, if not HOST
  std::string token{};
  std::string token_file{};  // read again for every request, since tokens are rotated
  Tls tls{};
};

// As on the command line.
struct ConfigOverrides {
  std::string kubeconfig{};
  std::string context{};
  std::string server{};
  std::string token_file{};
  std::string ca_file{};
};

// As kubectl finds it: in `kubeconfig`, in $KUBECONFIG or ~/.kube/config, or as a pod of the
// cluster. The other options override what is found. With `server` and no `kubeconfig` nothing is
// looked for. Throws if a file could never work.
ClientConfig load_client_config(const ConfigOverrides& options);

// Empty if there is none.
std::string bearer_token(const ClientConfig& config);

}  // namespace berth::kube
