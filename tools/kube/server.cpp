#include "server.hpp"

#include <fmt/core.h>
#include <httplib.h>
#include <poll.h>
#include <berth/error.hpp>

#include <utility>

#include "descriptor.hpp"
#include "monitor.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// One for each open connection. kube-scheduler opens one for each pod that it is binding.
constexpr std::size_t threads = 128;
constexpr std::size_t head_bytes = 64 << 10;
// Longer than kube-scheduler keeps an idle connection: it does not repeat a call that was cut off.
constexpr auto longest_idle = 120s;

// httplib limits only each single read and a body whose length is declared. So a client that
// trickles, or sends chunks or headers without end, would hold a thread and memory for ever.
class BoundedStream final : public httplib::Stream {
 public:
  BoundedStream(int socket, const RequestLimits& limits)
      : socket_(socket, "cannot accept"), limits_(limits) {}

  // Whether a request starts in that time.
  [[nodiscard]] bool awaits(Clock::duration time) const {
    return !unread_.empty() || is_ready(POLLIN, Clock::now() + time);
  }

  void begin_head() {
    deadline_ = Clock::now() + limits_.time;
    allowance_ = head_bytes;
    replying_ = false;
  }

  void begin_body() { allowance_ += limits_.body_bytes; }

  // Then the rest of the request is unread, and the connection is of no further use.
  [[nodiscard]] bool was_cut_short() const { return cut_short_; }

  bool is_readable() const override { return !unread_.empty() || is_ready(POLLIN, deadline_); }
  bool is_writable() const override { return is_ready(POLLOUT, deadline_); }

  ssize_t read(char* data, std::size_t size) override {
    cut_short_ = cut_short_ || allowance_ == 0 || (unread_.empty() && !fill());
    if (cut_short_) return -1;
    const std::size_t count = unread_.copy(data, std::min(size, allowance_));
    unread_.remove_prefix(count);
    allowance_ -= count;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* data, std::size_t size) override {
    if (!std::exchange(replying_, true)) deadline_ = Clock::now() + limits_.time;
    for (std::size_t done = 0; done < size;) {
      const ssize_t count = send(socket(), data + done, size - done, MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0 && (errno != EAGAIN || !is_writable())) return -1;
      done += std::max<ssize_t>(count, 0);
    }
    return static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_.number(); }

 private:
  [[nodiscard]] bool is_ready(short events, Clock::time_point deadline) const {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd wanted{.fd = socket(), .events = events, .revents = 0};
    return left > 0ms && poll(&wanted, 1, static_cast<int>(left.count())) > 0;
  }

  bool fill() {
    const ssize_t count = is_readable() ? recv(socket(), buffer_.data(), buffer_.size(), 0) : 0;
    if (count > 0) unread_ = {buffer_.data(), static_cast<std::size_t>(count)};
    return count > 0;
  }

  tools::Descriptor socket_;
  RequestLimits limits_;
  Clock::time_point deadline_;
  std::size_t allowance_ = 0;
  bool replying_ = false;
  bool cut_short_ = false;
  std::array<char, 16 << 10> buffer_{};
  std::string_view unread_;
};

// Bodies are plain JSON both ways. Compression would cost more than the answer does, and would get
// a body past the limit.
void keep_plain(httplib::Request& request) {
  for (const char* header : {"Accept-Encoding", "Content-Encoding", "Content-Type"}) {
    request.headers.erase(header);
  }
  request.ranges.clear();
}

httplib::Server::Handler adapt(Server::Handler handler) {
  return [handler = std::move(handler)](const httplib::Request& request, httplib::Response& out) {
    Response response;
    try {
      response = handler(request.body);
    } catch (const std::exception& error) {
      log(fmt::format("{}: {}", request.path, error.what()));
      response = {.status = 500, .body = fmt::format("{}\n", error.what())};
    }
    out.status = response.status;
    out.body = std::move(response.body);
    out.set_header("Content-Type", response.type);
  };
}

}  // namespace

class Server::State final : public httplib::Server {
 public:
  State(Address address, const RequestLimits& limits)
      : address_(std::move(address)), limits_(limits) {
    new_task_queue = [] { return new httplib::ThreadPool(threads); };
    set_payload_max_length(limits.body_bytes);
    set_tcp_nodelay(true);
    // The default is SO_REUSEPORT, with which a second process would take half the calls.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    take_port();
  }

  void start() {
    listener_ = std::thread([this] { listen_after_bind(); });
    while (!is_running()) std::this_thread::sleep_for(1ms);  // before then, stop() does nothing
  }

  void finish() {
    if (!listener_.joinable()) return;
    stop();
    listener_.join();
  }

  [[nodiscard]] const Address& address() const { return address_; }

 private:
  void take_port() {
    const std::string failure = "cannot listen on " + address_.text();
    errno = EADDRNOTAVAIL;  // stays if the name does not resolve
    if (address_.port == 0) {
      address_.port = tools::checked(bind_to_any_port(address_.host), failure);
    } else {
      tools::checked(bind_to_port(address_.host, address_.port) ? 0 : -1, failure);
    }
    // httplib's backlog is 5, and a connection that overflows it loses a second.
    tools::checked(::listen(svr_sock_, SOMAXCONN), failure);
  }

  bool process_and_close_socket(socket_t socket) override {
    BoundedStream stream(socket, limits_);
    Clock::duration patience = limits_.time;
    for (bool closed = false; !closed && next_request(stream, patience); patience = longest_idle) {
      bool understood = false;
      stream.begin_head();
      const bool replied = process_request(stream, false, closed, [&](httplib::Request& request) {
        understood = true;
        keep_plain(request);
        stream.begin_body();
      });
      if (!replied || !understood || stream.was_cut_short()) return false;
    }
    return true;
  }

  [[nodiscard]] bool next_request(const BoundedStream& stream, Clock::duration patience) const {
    const auto deadline = Clock::now() + patience;
    while (svr_sock_ != INVALID_SOCKET && Clock::now() < deadline) {
      if (stream.awaits(200ms)) return true;
    }
    return false;
  }

  Address address_;
  RequestLimits limits_;
  std::thread listener_;
};

Server::Server(const Address& address, const RequestLimits& limits)
    : state_(std::make_unique<State>(address, limits)) {}

Server::~Server() {
  state_->finish();
}

void Server::get(const std::string& path, Handler handler) {
  state_->Get(path, adapt(std::move(handler)));
}

void Server::post(const std::string& path, Handler handler) {
  state_->Post(path, adapt(std::move(handler)));
}

void Server::start() {
  state_->start();
}

const Address& Server::address() const {
  return state_->address();
}

}  // namespace berth::kube
