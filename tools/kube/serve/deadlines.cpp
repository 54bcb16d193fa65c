#include "deadlines.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

namespace berth::kube {
namespace {

// Longer than kube-scheduler keeps an idle connection: it does not repeat a call that was cut off.
constexpr std::chrono::seconds longest_between_requests{120};

// Always 0 where the kernel does not count them.
std::uint64_t bytes_received(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_bytes_received;
}

}  // namespace

void Deadlines::opened(int socket) {
  set(socket, {.deadline = Clock::now() + time_, .idle = true});
}

void Deadlines::request_began(int socket) {
  const std::scoped_lock lock(mutex_);
  Watch& watch = watches_[socket];
  if (watch.idle) watch = {.deadline = Clock::now() + time_};
}

void Deadlines::request_arrived(int socket) {
  set(socket, {.deadline = Clock::time_point::max()});
}

void Deadlines::reply_began(int socket) {
  set(socket, {.deadline = Clock::now() + time_});
}

void Deadlines::reply_ended(int socket) {
  set(socket, {.deadline = Clock::now() + longest_between_requests,
               .idle = true,
               .bytes_received = bytes_received(socket)});
}

void Deadlines::closing(int socket) {
  const std::scoped_lock lock(mutex_);
  watches_.erase(socket);
}

void Deadlines::enforce(bool ending) {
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

bool Deadlines::empty() const {
  const std::scoped_lock lock(mutex_);
  return watches_.empty();
}

void Deadlines::set(int socket, const Watch& watch) {
  const std::scoped_lock lock(mutex_);
  watches_[socket] = watch;
}

}  // namespace berth::kube
