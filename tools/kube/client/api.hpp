#pragma once

// Calls the Kubernetes API server, over connections that it keeps. Threads may share one Api.

#include <atomic>

#include "authenticator.hpp"

namespace berth::kube {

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

  // No Binding is sent, no volume or device taken and no pod deleted after this time. Each renewal
  // of the leader's Lease moves it on, and with no election it never comes.
  [[nodiscard]] Clock::time_point may_send_until() const { return may_send_until_; }
  void allow_sending_until(Clock::time_point time) { may_send_until_ = time; }
  // Sends a write that must not take effect once another process leads.
  Reply send_fenced(Call call);
  // Says whether such a write has returned, and may still take effect.
  [[nodiscard]] bool is_in_doubt() const { return Clock::now() < settled_at_.load(); }

  [[nodiscard]] std::chrono::milliseconds timeout() const { return endpoint_.timeout; }

 private:
  struct Idle {
    std::shared_ptr<Connection> connection;
    Clock::time_point since;
    std::uint64_t generation;  // It was opened with the credentials of this one.
  };
  struct RetryAfter {
    Clock::time_point until{};
    std::string failure{};  // This is what the reply that asked for the wait said.
  };

  Reply send_once(const Call& call, Clock::time_point not_after);
  Reply perform(const Call& call, Clock::time_point not_after, const std::stop_token& stop);
  std::shared_ptr<Connection> take_idle(std::uint64_t generation);

  Endpoint endpoint_;
  std::stop_source stopping_;
  Authenticator authenticator_;
  std::atomic<Clock::time_point> may_send_until_ = Clock::time_point::max();
  std::atomic<Clock::time_point> settled_at_{};
  std::mutex mutex_;
  std::vector<Idle> idle_;
  std::map<std::string, RetryAfter> waits_by_path_;
};

}  // namespace berth::kube
