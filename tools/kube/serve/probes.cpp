#include "probes.hpp"

#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>

#include "descriptor.hpp"

namespace berth::kube {
namespace {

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

// libmicrohttpd could open the socket itself, but does not say why it cannot.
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

struct Response {
  int status = 200;
  std::string body{};
  const char* type = "text/plain; charset=utf-8";
};

Response answer_probe(const Probed& probed, std::string_view method, std::string_view path) try {
  const auto& [monitor, table, elector] = probed;
  if (method != "GET" && method != "HEAD") return {.status = 404};
  if (path == "/healthz") return {.body = "ok\n"};
  if (path == "/metrics")
    return {.body = monitor.metrics(table.stats()), .type = "text/plain; version=0.0.4"};
  if (path != "/readyz") return {.status = 404};
  if (const std::string failure = elector ? elector->failure() : ""; !failure.empty())
    return {.status = 503, .body = fmt::format("the Lease: {}\n", failure)};
  if (monitor.standing_by) return {.body = "standing by\n"};
  const WatchStatus* behind = monitor.behind();
  if (behind == nullptr) return {.body = "ok\n"};
  return {.status = 503, .body = fmt::format("not caught up with {}\n", behind->resource)};
} catch (const std::exception& error) {
  log(fmt::format("{}: {}", path, error.what()));
  return {.status = 500, .body = fmt::format("{}\n", error.what())};
}

// The reply is queued as soon as the head has come. So no body is read, and the connection closes.
MHD_Result on_request(void* probed, MHD_Connection* connection, const char* path,
                      const char* method, const char* /*version*/, const char* /*body*/,
                      std::size_t* /*unread*/, void** /*context*/) noexcept {
  auto [status, body, type] = answer_probe(*static_cast<const Probed*>(probed), method, path);
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> message(
      MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY),
      MHD_destroy_response);
  if (!message) return MHD_NO;
  MHD_add_response_header(message.get(), "Content-Type", type);
  return MHD_queue_response(connection, status, message.get());
}

}  // namespace

Address read_listening_address(const std::string& text) {
  if (text.rfind(':') != 0) return read_address(text);
  const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe != -1) close(probe);
  return read_address((probe == -1 ? "0.0.0.0" : "[::]") + text);
}

Server start_server(Address address, Probed& probed) {
  constexpr unsigned idle_timeout_s = 10;
  const std::string failure = "cannot listen on " + address.text();
  Server server(MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD, 0, nullptr, nullptr, on_request,
                                 &probed, MHD_OPTION_LISTEN_SOCKET, listen_on(address, failure),
                                 MHD_OPTION_CONNECTION_TIMEOUT, idle_timeout_s, MHD_OPTION_END),
                MHD_stop_daemon);
  if (!server) throw Error(ErrorCode::system, failure);
  address.port = MHD_get_daemon_info(server.get(), MHD_DAEMON_INFO_BIND_PORT)->port;
  log("listening on " + address.text());
  return server;
}

}  // namespace berth::kube
