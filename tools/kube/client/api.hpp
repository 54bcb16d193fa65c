#pragma once

// HTTP to the Kubernetes API server. Any number of threads may share one Api.

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "client_config.hpp"

namespace berth::kube {

using Clock = std::chrono::steady_clock;

struct Call {
  std::string method = "POST";
  std::string path{};
  std::string body{};
  std::string type = "application/json";
};

struct Reply {
  int status = 0;         // 0: none came
  bool sent = true;       // false: the server cannot have seen the request
  std::string failure{};  // empty if, and only if, the whole of a 2xx reply came
  std::string body{};     // of a Call; only its start, if it is long
  std::chrono::seconds retry_after{};
};

inline constexpr int http_not_found = 404;
inline constexpr int http_conflict = 409;

struct StreamedGet {
  std::string path{};
  std::multimap<std::string, std::string> parameters{};
  std::chrono::milliseconds extra_timeout{};  // silence to put up with, beyond the timeout
  // Called once the server has said yes, then with each piece of the body. They may throw.
  std::function<void()> opened{};
  std::function<void(std::string_view)> received{};
};

class Api {
 public:
  // Throws if the URL could never work.
  Api(const ClientConfig& config, std::chrono::milliseconds timeout);
  ~Api();

  Reply get(const StreamedGet& get_call, const std::stop_token& stop);
  // It is not sent after `not_after`, nor before a Retry-After for the same path has passed. If
  // that is further off than the timeout it fails at once. It is sent again only after a 429.
  Reply send(const Call& call, Clock::time_point not_after = Clock::time_point::max());
  // From now on, a call fails at once where it would wait for a Retry-After.
  void stop_waiting() { stopping_.request_stop(); }

  [[nodiscard]] std::chrono::milliseconds timeout() const;

 private:
  class State;
  std::unique_ptr<State> state_;
  std::stop_source stopping_;
};

}  // namespace berth::kube
