#pragma once

// When each connection of a server must be cut off. libmicrohttpd limits only a silence, so a
// client that trickles would hold a thread for ever. Any thread may call these.

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>

namespace berth::kube {

class Deadlines {
 public:
  // `time` is for a request to arrive, and again for its reply to be taken.
  explicit Deadlines(std::chrono::milliseconds time) : time_(time) {}

  // The life of a socket, in order. The middle four repeat for each request.
  void opened(int socket);
  void request_began(int socket);
  void request_arrived(int socket);
  void reply_began(int socket);
  void reply_ended(int socket);
  void closing(int socket);  // before its number can be used again

  // Shuts down each socket that is overdue; if `ending`, also each that is between requests.
  void enforce(bool ending);
  [[nodiscard]] bool empty() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Watch {
    Clock::time_point deadline;
    bool idle = false;
    std::uint64_t bytes_received = 0;  // when it fell idle
  };

  void set(int socket, const Watch& watch);

  std::chrono::milliseconds time_;
  mutable std::mutex mutex_;
  std::map<int, Watch> watches_;
};

}  // namespace berth::kube
