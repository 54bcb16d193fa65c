#pragma once

// HTTP to the Kubernetes API server. Any number of threads may share one Api.

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

namespace berth::kube {

struct ApiOptions {
  std::string server{};      // https://HOST[:PORT], or http:// on loopback
  std::string token_file{};  // read again for every request, since tokens are rotated
  std::string ca_file{};     // empty: the system's authorities
  std::chrono::milliseconds timeout{};
};

struct Reply {
  int status = 0;         // 0: none came
  bool sent = true;       // false: the server cannot have seen the request
  std::string failure{};  // empty if, and only if, the whole of a 2xx reply came
};

struct Download {
  std::string path{};
  std::multimap<std::string, std::string> parameters{};
  std::chrono::milliseconds patience{};  // silence to put up with, beyond the timeout
  // Called once the server has said yes, then with each piece of the body. They may throw.
  std::function<void()> opened{};
  std::function<void(std::string_view)> received{};
};

class Api {
 public:
  // Throws if the URL or a file could never work.
  explicit Api(const ApiOptions& options);
  ~Api();

  Reply get(const Download& download, const std::stop_token& stop);
  Reply post(const std::string& path, const std::string& json);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::kube
