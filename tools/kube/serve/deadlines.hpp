#pragma once

// Knows when each connection of a server must be cut off. libmicrohttpd limits only a silence, so a
// client that trickles would hold a thread for ever. Any thread may call these.

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>

namespace berth::kube {

class Deadlines {
 public:
  // `time` is for a request to arrive, and again for its reply to be taken.
  explicit Deadlines(std::chrono::milliseconds time) : time_(time) {}

  // These six are the life of a socket, in order. The middle four repeat for each request.
  void opened(int socket) { set(socket, {.deadline = Clock::now() + time_, .idle = true}); }

  void request_began(int socket) {
    const std::scoped_lock lock(mutex_);
    Watch& watch = watches_[socket];
    if (watch.idle) watch = {.deadline = Clock::now() + time_};
  }

  void request_arrived(int socket) { set(socket, {.deadline = Clock::time_point::max()}); }

  void reply_began(int socket) { set(socket, {.deadline = Clock::now() + time_}); }

  void reply_ended(int socket) {
    set(socket, {.deadline = Clock::now() + longest_between_requests,
                 .idle = true,
                 .bytes_received = bytes_received(socket)});
  }

  // This must come before the socket's number can be used again.
  void closing(int socket) {
    const std::scoped_lock lock(mutex_);
    watches_.erase(socket);
  }

  // Shuts down each socket that is overdue; if `ending`, also each that is between requests.
  void enforce(bool ending) {
    const std::scoped_lock lock(mutex_);
    const auto now = Clock::now();
    for (auto& [socket, watch] : watches_) {
      // The server hears of a request only once its first line is whole, and that too may trickle.
      if (watch.idle && bytes_received(socket) != watch.bytes_received) {
        watch = {.deadline = now + time_};
      }
      if (now >= watch.deadline || (ending && watch.idle)) shutdown(socket, SHUT_RDWR);
    }
  }

  [[nodiscard]] bool empty() const {
    const std::scoped_lock lock(mutex_);
    return watches_.empty();
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Watch {
    Clock::time_point deadline;
    bool idle = false;
    std::uint64_t bytes_received = 0;  // The socket had this many when it fell idle.
  };

  // kube-scheduler drops an idle connection sooner: it does not repeat a call that was cut off.
  static constexpr std::chrono::seconds longest_between_requests{120};

  // The count is always 0 where the kernel does not keep one.
  static std::uint64_t bytes_received(int socket) {
    tcp_info info{};
    socklen_t size = sizeof info;
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info.tcpi_bytes_received;
  }

  void set(int socket, const Watch& watch) {
    const std::scoped_lock lock(mutex_);
    watches_[socket] = watch;
  }

  std::chrono::milliseconds time_;
  mutable std::mutex mutex_;
  std::map<int, Watch> watches_;
};

}  // namespace berth::kube
