#include "server.hpp"

#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>

#include "descriptor.hpp"
#include "kube/monitor.hpp"

namespace berth::kube {
namespace {

constexpr unsigned idle_timeout_s = 10;

// Returns -1, with errno set, if it cannot listen there.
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

int listen_on(const Address& address, const std::string& failure) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string port = std::to_string(address.port);
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &wanted, &found))
    throw Error(ErrorCode::system, failure + ": " + gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  int number = -1;
  for (; found != nullptr && number == -1; found = found->ai_next) number = listen_at(*found);
  return tools::checked(number, failure);
}

int port_of(int socket) {
  sockaddr_in6 address{};  // The port is at the same place in an IPv4 address.
  socklen_t size = sizeof address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

Response answer(const Handler& handler, std::string_view method, const char* path) {
  try {
    return method == "GET" || method == "HEAD" ? handler(path) : Response{.status = 404};
  } catch (const std::exception& error) {
    log(fmt::format("{}: {}", path, error.what()));
    return {.status = 500, .body = fmt::format("{}\n", error.what())};
  }
}

// The reply is queued as soon as the head has come. So no body is read, and the connection closes.
MHD_Result on_request(void* handler, MHD_Connection* connection, const char* path,
                      const char* method, const char* /*version*/, const char* /*body*/,
                      std::size_t* /*unread*/, void** /*context*/) noexcept {
  Response response = answer(*static_cast<const Handler*>(handler), method, path);
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> message(
      MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                      MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!message) return MHD_NO;
  MHD_add_response_header(message.get(), "Content-Type", response.type.c_str());
  return MHD_queue_response(connection, response.status, message.get());
}

}  // namespace

// An IPv6 socket takes IPv4's callers too, but a kernel may have been started without IPv6.
Address read_listening_address(const std::string& text) {
  if (text.rfind(':') != 0) return read_address(text);
  const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe != -1) close(probe);
  return read_address((probe == -1 ? "0.0.0.0" : "[::]") + text);
}

Server::Server(Address address, Handler handler)
    : handler_(std::move(handler)), daemon_(nullptr, MHD_stop_daemon) {
  const int listener = listen_on(address, "cannot listen on " + address.text());
  address.port = port_of(listener);
  daemon_.reset(MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, nullptr, nullptr, on_request,
                                 &handler_, MHD_OPTION_LISTEN_SOCKET, listener,
                                 MHD_OPTION_CONNECTION_TIMEOUT, idle_timeout_s, MHD_OPTION_END));
  if (!daemon_) throw Error(ErrorCode::system, "cannot start the HTTP server");
  log("listening on " + address.text());
}

}  // namespace berth::kube
