#include "listener.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <berth/error.hpp>

#include <cerrno>
#include <memory>
#include <string>
#include <thread>
#include <utility>

namespace berth::kube {
namespace {

using Candidates = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Candidates resolve(const Address& address, const std::string& failure) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &wanted, &found)) {
    throw Error(ErrorCode::system, failure + ": " + gai_strerror(error));
  }
  return {found, freeaddrinfo};
}

// -1, with errno set, if it cannot.
int listen_at(const addrinfo& place) {
  const int number = socket(place.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (number == -1) return -1;
  const int on = 1;
  const int off = 0;
  setsockopt(number, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (place.ai_family == AF_INET6) setsockopt(number, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  if (bind(number, place.ai_addr, place.ai_addrlen) == 0 && listen(number, SOMAXCONN) == 0) {
    return number;
  }
  const int cause = errno;
  close(number);
  errno = cause;
  return -1;
}

int listen_at_first(const Candidates& candidates) {
  for (const addrinfo* place = candidates.get(); place != nullptr; place = place->ai_next) {
    if (const int number = listen_at(*place); number != -1) return number;
  }
  return -1;
}

int port_of(int socket) {
  sockaddr_in6 address{};  // the port is at the same place in an IPv4 address
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

}  // namespace

Listener::Listener(Address address) : address_(std::move(address)) {
  const std::string failure = "cannot listen on " + address_.text();
  socket_.emplace(listen_at_first(resolve(address_, failure)), failure);
  address_.port = port_of(socket_->number());
}

std::optional<Client> Listener::accept(std::chrono::milliseconds timeout) const {
  pollfd wanted{.fd = socket_->number(), .events = POLLIN, .revents = 0};
  if (poll(&wanted, 1, static_cast<int>(timeout.count())) <= 0) return std::nullopt;
  Client client;
  client.socket = accept4(socket_->number(), reinterpret_cast<sockaddr*>(&client.address),
                          &client.address_size, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (client.socket != -1) return client;
  // Out of descriptors, most likely, and trying again at once would spin.
  if (errno != EAGAIN && errno != ECONNABORTED) std::this_thread::sleep_for(timeout);
  return std::nullopt;
}

void Listener::refuse() const {
  shutdown(socket_->number(), SHUT_RDWR);
}

}  // namespace berth::kube
