#include "api.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <openssl/x509_vfy.h>
#include <berth/error.hpp>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "address.hpp"
#include "connection.hpp"
#include "descriptor.hpp"
#include "document.hpp"
#include "inventory/readers.hpp"
#include "objects.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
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

Reply unanswered(Ending ending) {
  switch (ending) {
    case Ending::untrusted:
      return {.sent = false,
              .failure = "the API server's certificate is not trusted, or is for another name"};
    case Ending::no_tls:
      return {.sent = false, .failure = "cannot set up TLS with the API server"};
    case Ending::unreachable:
      return {.sent = false, .failure = "cannot connect to the API server"};
    default:
      return {.failure = "the connection to the API server broke, or timed out"};
  }
}

std::string target_of(const Download& download) {
  std::string target = download.path;
  char separator = '?';
  for (const auto& [name, value] : download.parameters) {
    target += fmt::format("{}{}={}", std::exchange(separator, '&'), name, url_escaped(value));
  }
  return target;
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

  // With no receivers yet. Throws if the token cannot be read.
  [[nodiscard]] Exchange exchange(const std::string& target,
                                  std::chrono::milliseconds patience = {}) const {
    return {.url = fmt::format("{}://{}{}", secure_ ? "https" : "http", address_.text(), target),
            .headers = headers(),
            .silence_time = options_.timeout + patience};
  }

  // When one connection has broken, the idle ones are likely to have gone the same way.
  Ending perform(const Exchange& exchange, const std::stop_token& stop = {}) {
    std::unique_ptr<Connection> connection = take_idle();
    if (!connection) connection = std::make_unique<Connection>(options_.ca_file, options_.timeout);
    const Ending ending = connection->perform(exchange, stop);
    const std::scoped_lock lock(mutex_);
    if (ending == Ending::complete) {
      idle_.push_back({std::move(connection), Clock::now()});
    } else {
      idle_.clear();
    }
    return ending;
  }

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Clock::time_point since;
  };

  std::vector<std::string> headers() const {
    std::vector<std::string> all{"Accept: application/json", "User-Agent: berth-kube"};
    if (!options_.token_file.empty()) {
      all.push_back("Authorization: Bearer " + read_token(options_.token_file));
    }
    return all;
  }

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

  std::unique_ptr<Connection> take_idle() {
    const std::scoped_lock lock(mutex_);
    const auto too_old = Clock::now() - longest_idle;
    std::erase_if(idle_, [&](const Idle& idle) { return idle.since < too_old; });
    if (idle_.empty()) return nullptr;
    auto connection = std::move(idle_.back().connection);
    idle_.pop_back();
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
  Exchange exchange = state_->exchange(target_of(download), download.patience);
  int status = 0;
  std::string refusal;
  exchange.on_head = [&](int answered) {
    status = answered;
    if (is_success(status) && download.opened) download.opened();
  };
  exchange.on_body = [&](std::string_view piece) {
    if (!is_success(status)) return refusal.append(piece).size() < refusal_bytes;
    download.received(piece);
    return !stop.stop_requested();
  };
  const Ending ending = state_->perform(exchange, stop);
  if (status != 0 && !is_success(status)) return refused(status, refusal);
  Reply reply = ending == Ending::complete ? Reply{} : unanswered(ending);
  reply.status = status;
  return reply;
}

Reply Api::post(const std::string& path, const std::string& json) {
  Exchange exchange;
  try {
    exchange = state_->exchange(path);
  } catch (const Error& error) {
    return {.sent = false, .failure = error.what()};
  }
  int status = 0;
  std::string body;
  exchange.headers.emplace_back("Content-Type: application/json");
  exchange.posted = &json;
  exchange.on_head = [&](int answered) { status = answered; };
  exchange.on_body = [&](std::string_view piece) {
    if (body.size() < refusal_bytes) body += piece;
    return true;
  };
  const Ending ending = state_->perform(exchange);
  if (ending != Ending::complete) return unanswered(ending);
  return is_success(status) ? Reply{.status = status} : refused(status, body);
}

}  // namespace berth::kube
