#include "server.hpp"

#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <berth/error.hpp>

#include <atomic>
#include <cstdlib>
#include <stop_token>
#include <thread>
#include <utility>

#include "deadlines.hpp"
#include "descriptor.hpp"
#include "kube/monitor.hpp"

namespace berth::kube {
namespace {

// Each connection has a thread, and further ones wait. kube-scheduler opens one for each pod that
// it is binding.
constexpr int most_connections = 128;
// Past this, callers do not keep their connections, so that a probe soon finds one free.
constexpr int crowded_connections = 112;
constexpr std::size_t head_bytes = 64 << 10;
// A client may not look for the 413 until it has sent everything, so this much more is read.
constexpr std::size_t excess_bytes = 64 << 10;
constexpr std::chrono::milliseconds deadline_precision{50};

struct Upload {
  std::string body;
  std::size_t bytes = 0;  // More may have come than were kept.
};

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

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

std::size_t head_size(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size;
}

std::size_t declared_body_size(MHD_Connection* connection) {
  const char* length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
  return length == nullptr ? 0 : std::strtoull(length, nullptr, 10);
}

}  // namespace

// An IPv6 socket takes IPv4's callers too, but a kernel may have been started without IPv6.
Address read_listening_address(const std::string& text) {
  if (text.rfind(':') != 0) return read_address(text);
  const int probe = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe != -1) close(probe);
  return read_address((probe == -1 ? "0.0.0.0" : "[::]") + text);
}

class Server::State {
 public:
  // The sockets are accepted here, since libmicrohttpd hangs up on those past its limit.
  State(const Address& address, const RequestLimits& limits, Routes routes)
      : listener_(listen_on(address, "cannot listen on " + address.text()), {}),
        address_{.host = address.host, .port = port_of(listener_.number())},
        body_bytes_(limits.body_bytes),
        routes_(std::move(routes)),
        deadlines_(limits.time) {
    const unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
                           MHD_USE_ITC | MHD_USE_NO_LISTEN_SOCKET;
    // clang-format off
    daemon_.reset(MHD_start_daemon(flags, 0, nullptr, nullptr, on_progress, this,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, 2 * head_bytes,  // Parsing needs room too.
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,
        MHD_OPTION_URI_LOG_CALLBACK, on_first_line, this,
        MHD_OPTION_NOTIFY_COMPLETED, on_completion, this,
        MHD_OPTION_END));
    // clang-format on
    if (!daemon_) throw Error(ErrorCode::system, "cannot start the HTTP server");
    acceptor_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) admit_one();
      finish_requests();
    });
  }

  [[nodiscard]] const Address& address() const { return address_; }

 private:
  void admit_one() {
    deadlines_.enforce(/*ending=*/false);
    if (connections_ >= most_connections) return std::this_thread::sleep_for(deadline_precision);
    pollfd wanted{.fd = listener_.number(), .events = POLLIN, .revents = 0};
    if (poll(&wanted, 1, static_cast<int>(deadline_precision.count())) <= 0) return;
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* peer = reinterpret_cast<sockaddr*>(&storage);
    const int client = accept4(listener_.number(), peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client != -1) {
      if (MHD_add_connection(daemon_.get(), client, peer, size) == MHD_YES) ++connections_;
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
      // The process is most likely out of descriptors, and trying again at once would spin.
      std::this_thread::sleep_for(deadline_precision);
    }
  }

  void finish_requests() {
    ending_ = true;
    shutdown(listener_.number(), SHUT_RDWR);
    while (!deadlines_.empty()) {
      deadlines_.enforce(/*ending=*/true);
      std::this_thread::sleep_for(deadline_precision);
    }
  }

  static State& of(void* state) { return *static_cast<State*>(state); }

  static void on_connection(void* state, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode event) noexcept {
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
      of(state).deadlines_.opened(socket_of(connection));
    } else {
      of(state).deadlines_.closing(socket_of(connection));
      --of(state).connections_;
    }
  }

  static void* on_first_line(void* state, const char* /*target*/,
                             MHD_Connection* connection) noexcept {
    of(state).deadlines_.request_began(socket_of(connection));
    return nullptr;
  }

  // This is called once with the head, then with each piece of the body, then once with nothing.
  // MHD_NO closes the connection.
  static MHD_Result on_progress(void* state, MHD_Connection* connection, const char* path,
                                const char* method, const char* /*version*/, const char* piece,
                                std::size_t* unread, void** context) noexcept {
    try {
      if (*context == nullptr) {
        *context = new Upload;
        return of(state).check_head(connection);
      }
      Upload& upload = *static_cast<Upload*>(*context);
      if (*unread > 0) return of(state).receive(upload, {piece, std::exchange(*unread, 0)});
      of(state).deadlines_.request_arrived(socket_of(connection));
      return of(state).reply(connection, of(state).answer(method, path, upload), upload.bytes > 0);
    } catch (const std::exception& error) {
      log(error.what());
      return MHD_NO;
    }
  }

  static void on_completion(void* state, MHD_Connection* connection, void** context,
                            MHD_RequestTerminationCode /*how*/) noexcept {
    delete static_cast<Upload*>(std::exchange(*context, nullptr));
    of(state).deadlines_.reply_ended(socket_of(connection));
  }

  MHD_Result check_head(MHD_Connection* connection) {
    if (head_size(connection) > head_bytes) return reply(connection, {.status = 431});
    if (declared_body_size(connection) > body_bytes_ + excess_bytes) {
      return reply(connection, {.status = 413});
    }
    return MHD_YES;
  }

  MHD_Result receive(Upload& upload, std::string_view piece) const {
    upload.bytes += piece.size();
    if (upload.bytes <= body_bytes_) upload.body += piece;
    return upload.bytes <= body_bytes_ + excess_bytes ? MHD_YES : MHD_NO;
  }

  Response answer(std::string_view method, const char* path, const Upload& upload) const {
    if (upload.bytes > body_bytes_) return {.status = 413};
    const auto found = routes_.find({std::string(method == "HEAD" ? "GET" : method), path});
    if (found == routes_.end()) return {.status = 404};
    try {
      return found->second(upload.body);
    } catch (const std::exception& error) {
      log(fmt::format("{}: {}", path, error.what()));
      return {.status = 500, .body = fmt::format("{}\n", error.what())};
    }
  }

  MHD_Result reply(MHD_Connection* connection, Response response, bool is_call = false) {
    deadlines_.reply_began(socket_of(connection));
    const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> message(
        MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                        MHD_RESPMEM_MUST_COPY),
        MHD_destroy_response);
    if (!message) return MHD_NO;
    MHD_add_response_header(message.get(), "Content-Type", response.type.c_str());
    if (ending_ || (is_call && connections_ > crowded_connections))
      MHD_add_response_header(message.get(), "Connection", "close");
    return MHD_queue_response(connection, response.status, message.get());
  }

  tools::Descriptor listener_;
  Address address_;
  std::size_t body_bytes_;
  Routes routes_;
  Deadlines deadlines_;
  std::atomic<int> connections_ = 0;
  std::atomic<bool> ending_ = false;
  // These are destroyed first, since their threads use the rest.
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_{nullptr, MHD_stop_daemon};
  std::jthread acceptor_;
};

Server::Server(const Address& address, const RequestLimits& limits, Routes routes)
    : state_(std::make_unique<State>(address, limits, std::move(routes))) {}

Server::~Server() = default;

const Address& Server::address() const {
  return state_->address();
}

}  // namespace berth::kube
