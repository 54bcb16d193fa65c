#include "api.hpp"

#include <fmt/core.h>
#include <httplib.h>
#include <berth/error.hpp>

#include "address.hpp"
#include "descriptor.hpp"
#include "document.hpp"
#include "inventory/readers.hpp"
#include "objects.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Connection = std::unique_ptr<httplib::ClientImpl>;
using document::shown;

constexpr std::size_t token_bytes = 16 << 10;
constexpr std::size_t refusal_bytes = 64 << 10;
// Well short of the API server's own limit, so that it never hangs up under a request.
constexpr auto longest_idle = 30s;

std::string read_token(const std::string& path) {
  const std::string failure = "cannot read the token file " + shown(path);
  const tools::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC), failure);
  std::string bytes(token_bytes, '\0');
  bytes.resize(tools::checked(read(file.number(), bytes.data(), bytes.size()), failure));
  const std::string_view token =
      inventory::trimmed(bytes.erase(bytes.find_last_not_of("\r\n") + 1));
  const auto is_visible = [](char character) { return character > ' ' && character <= '~'; };
  if (token.empty() || bytes.size() == token_bytes || !std::ranges::all_of(token, is_visible)) {
    throw Error(ErrorCode::invalid_argument,
                failure + ": expected one word of ASCII, under 16 KiB, and nothing else");
  }
  return std::string(token);
}

bool is_success(int status) {
  return status / 100 == 2;
}

Reply refused(int status, std::string_view body) {
  return {.status = status,
          .failure = fmt::format("the API server answered {}: {}", status, refusal_message(body))};
}

Reply unanswered(httplib::Error error) {
  switch (error) {
    case httplib::Error::SSLServerVerification:
      return {.sent = false,
              .failure = "the API server's certificate is not trusted, or is for another name"};
    case httplib::Error::SSLConnection:
    case httplib::Error::SSLLoadingCerts:
      return {.sent = false, .failure = "cannot set up TLS with the API server"};
    case httplib::Error::Connection:
    case httplib::Error::ConnectionTimeout:
      return {.sent = false, .failure = "cannot connect to the API server"};
    default:
      return {.failure = "the connection to the API server broke, or timed out"};
  }
}

}  // namespace

class Api::State {
 public:
  explicit State(ApiOptions options) : options_(std::move(options)) {
    std::string_view url = options_.server;
    secure_ = url.starts_with("https://");
    if (!secure_ && !url.starts_with("http://")) refuse_url("must start with https://");
    url.remove_prefix(url.find("//") + 2);
    if (url.ends_with('/')) url.remove_suffix(1);
    address_ = read_address(url, secure_ ? 443 : 80);
    if (!secure_ && !address_.is_loopback()) refuse_url("needs https://, as it is not on loopback");
    headers();
    check_authorities();
  }

  httplib::Headers headers() const {
    httplib::Headers all{
        {"Accept", "application/json"}, {"Host", address_.text()}, {"User-Agent", "berth-kube"}};
    if (!options_.token_file.empty()) {
      all.emplace("Authorization", "Bearer " + read_token(options_.token_file));
    }
    return all;
  }

  Connection take(std::chrono::milliseconds patience = {}) {
    Connection connection = take_idle();
    if (!connection) connection = connect();
    connection->set_read_timeout(options_.timeout + patience);
    return connection;
  }

  // When one connection has broken, the idle ones are likely to have gone the same way.
  void finish(Connection connection, bool sound) {
    const std::scoped_lock lock(mutex_);
    if (!sound) return idle_.clear();
    idle_.push_back({std::move(connection), Clock::now()});
  }

 private:
  struct Idle {
    Connection connection;
    Clock::time_point since;
  };

  [[noreturn]] void refuse_url(std::string_view why) const {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the server {} {}", shown(options_.server), why));
  }

  void check_authorities() const {
    if (options_.ca_file.empty()) return;
    const std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> store(X509_STORE_new(),
                                                                   X509_STORE_free);
    if (X509_STORE_load_locations(store.get(), options_.ca_file.c_str(), nullptr) == 1) return;
    throw Error(ErrorCode::invalid_argument,
                "cannot read a PEM certificate from the CA file " + shown(options_.ca_file));
  }

  Connection take_idle() {
    const std::scoped_lock lock(mutex_);
    const auto too_old = Clock::now() - longest_idle;
    std::erase_if(idle_, [&](const Idle& idle) { return idle.since < too_old; });
    if (idle_.empty()) return nullptr;
    Connection connection = std::move(idle_.back().connection);
    idle_.pop_back();
    return connection;
  }

  Connection connect() const {
    Connection connection =
        secure_ ? std::make_unique<httplib::SSLClient>(address_.host, address_.port)
                : std::make_unique<httplib::ClientImpl>(address_.host, address_.port);
    connection->set_ca_cert_path(options_.ca_file);
    connection->enable_server_certificate_verification(true);
    connection->set_keep_alive(true);
    connection->set_tcp_nodelay(true);
    connection->set_connection_timeout(options_.timeout);
    connection->set_write_timeout(options_.timeout);
    return connection;
  }

  ApiOptions options_;
  Address address_;
  bool secure_ = true;
  std::mutex mutex_;
  std::vector<Idle> idle_;
};

Api::Api(const ApiOptions& options) : state_(std::make_unique<State>(options)) {}

Api::~Api() = default;

Reply Api::get(const Download& download, const std::stop_token& stop) {
  Connection connection = state_->take(download.patience);
  int status = 0;
  std::string refusal;
  std::exception_ptr thrown;  // httplib is not written to be unwound
  const auto carry_on = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown && !stop.stop_requested() && refusal.size() < refusal_bytes;
  };
  const auto on_head = [&](const httplib::Response& response) {
    status = response.status;
    return carry_on([&] {
      if (is_success(status) && download.opened) download.opened();
    });
  };
  const auto on_body = [&](const char* data, std::size_t size) {
    if (!is_success(status)) return carry_on([&] { refusal.append(data, size); });
    return carry_on([&] { download.received({data, size}); });
  };
  const auto result = [&] {
    const std::stop_callback interrupt(stop, [&] { connection->stop(); });
    return connection->Get(download.path, download.parameters, state_->headers(), on_head, on_body);
  }();
  state_->finish(std::move(connection), result);
  if (thrown) std::rethrow_exception(thrown);
  if (status != 0 && !is_success(status)) return refused(status, refusal);
  Reply reply = result ? Reply{} : unanswered(result.error());
  reply.status = status;
  return reply;
}

Reply Api::post(const std::string& path, const std::string& json) {
  httplib::Headers headers;
  try {
    headers = state_->headers();
  } catch (const Error& error) {
    return {.sent = false, .failure = error.what()};
  }
  Connection connection = state_->take();
  const auto result = connection->Post(path, headers, json, "application/json");
  state_->finish(std::move(connection), result);
  if (!result) return unanswered(result.error());
  if (!is_success(result->status)) return refused(result->status, result->body);
  return {.status = result->status};
}

}  // namespace berth::kube
