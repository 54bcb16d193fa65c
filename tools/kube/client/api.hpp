#pragma once

// Calls the Kubernetes API server, over connections that it keeps. Threads may share one Api.

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "authenticator.hpp"

namespace berth::kube {

inline constexpr int http_not_found = 404;
inline constexpr int http_conflict = 409;

// A reply from here has a failure unless the whole of it came, with a 2xx status.
class Api {
 public:
  // Throws if the URL or the credentials could never work.
  Api(ClientConfig config, std::chrono::milliseconds timeout);

  // Sends a call that is streamed.
  Reply stream(const Call& call, const std::stop_token& stop);
  // The call is not sent after `not_after`, nor before a Retry-After for its path has passed. If
  // that is further off than the timeout it fails at once. It is sent again only after a 429.
  Reply send(const Call& call, Clock::time_point not_after = Clock::time_point::max());
  // From now on, a call fails at once where it would wait for a Retry-After or a plugin.
  void stop_waiting() { stopping_.request_stop(); }

  [[nodiscard]] std::chrono::milliseconds timeout() const { return endpoint_.timeout; }

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Clock::time_point since;
    std::uint64_t generation;  // It was opened with the credentials of this one.
  };
  struct RetryAfter {
    Clock::time_point until{};
    std::string failure{};  // This is what the reply that asked for the wait said.
  };

  Reply send_once(const Call& call, Clock::time_point not_after);
  Reply perform(const Call& call, Clock::time_point not_after, const std::stop_token& stop);
  std::unique_ptr<Connection> take_idle(std::uint64_t generation);
  RetryAfter retry_after_of(const Call& call);

  Endpoint endpoint_;
  std::stop_source stopping_;
  Authenticator authenticator_;
  std::mutex mutex_;
  std::vector<Idle> idle_;
  std::map<std::string, RetryAfter> waits_by_path_;
};

}  // namespace berth::kube
