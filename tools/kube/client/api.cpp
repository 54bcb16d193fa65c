#include "api.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "address.hpp"
#include "kube/model/objects.hpp"
#include "pause.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

constexpr int http_too_many_requests = 429;
constexpr std::size_t refusal_bytes = 64 << 10;
constexpr std::size_t object_bytes = 16 << 20;  // etcd's limit is a tenth of this
constexpr std::chrono::years forever{100};      // and yet the clock can count it
// Well short of the API server's own limit, so that it never hangs up under a request.
constexpr auto longest_idle = 30s;

bool is_success(int status) {
  return status / 100 == 2;
}

void note_refusal(Reply& reply) {
  reply.failure =
      fmt::format("the API server answered {}: {}", reply.status, refusal_message(reply.body));
}

Reply unanswered(TransferResult result) {
  switch (result) {
    case TransferResult::too_late:
      return {.sent = false, .failure = "not sent, as the Lease has not been renewed in time"};
    case TransferResult::untrusted:
      return {.sent = false,
              .failure = "the API server's certificate is not trusted, or is for another name"};
    case TransferResult::no_tls:
      return {.sent = false, .failure = "cannot set up TLS with the API server"};
    case TransferResult::unreachable:
      return {.sent = false, .failure = "cannot connect to the API server"};
    default:
      return {.failure = "the connection to the API server broke, or timed out"};
  }
}

std::string target_of(const StreamedGet& get_call) {
  std::string target = get_call.path;
  char separator = '?';
  for (const auto& [name, value] : get_call.parameters) {
    target += fmt::format("{}{}={}", std::exchange(separator, '&'), name, url_escaped(value));
  }
  return target;
}

}  // namespace

class Api::State {
 public:
  State(ClientConfig config, std::chrono::milliseconds timeout)
      : config_(std::move(config)), timeout_(timeout) {
    std::string_view url = config_.server;
    const bool is_secure = url.starts_with("https://");
    if (!is_secure && !url.starts_with("http://")) refuse_url("must start with https://");
    url.remove_prefix(url.find("//") + 2);
    if (url.ends_with('/')) url.remove_suffix(1);
    Address address = read_address(url, is_secure ? 443 : 80);
    if (!is_secure && !address.is_loopback())
      refuse_url("needs https://, as it is not on loopback");
    // libcurl checks the certificate against the URL's name.
    if (is_secure && !config_.server_name.empty()) {
      connect_to_ = address.text();
      address.host = config_.server_name;
    }
    root_ = fmt::format("{}://{}{}", is_secure ? "https" : "http", address.text(), config_.prefix);
  }

  [[nodiscard]] std::chrono::milliseconds timeout() const { return timeout_; }

  // It notes the reply's head in `reply`. Throws if the token cannot be read.
  [[nodiscard]] HttpRequest request_for(const std::string& target, Reply& reply) const {
    const auto note_head = [&reply](int status, std::chrono::seconds retry_after) {
      reply.status = status;
      reply.retry_after = std::clamp<std::chrono::seconds>(retry_after, 0s, forever);
    };
    return {.url = root_ + target,
            .headers = headers(),
            .connect_to = connect_to_,
            .silence_time = timeout_,
            .on_head = note_head};
  }

  Reply send_once(const Call& call, Clock::time_point not_after) {
    Reply reply;
    HttpRequest request;
    try {
      request = request_for(call.path, reply);
    } catch (const Error& error) {
      return {.sent = false, .failure = error.what()};
    }
    request.method = call.method;
    request.headers.push_back("Content-Type: " + call.type);
    request.body = call.body;
    request.not_after = not_after;
    request.on_body = [&](std::string_view piece) {
      if (reply.body.size() < (is_success(reply.status) ? object_bytes : refusal_bytes))
        reply.body += piece;
      return true;
    };
    const TransferResult result = perform(request);
    if (!is_success(reply.status)) note_refusal(reply);
    if (!is_success(reply.status) && reply.retry_after > 0s) defer(call, reply);
    return result == TransferResult::complete ? reply : unanswered(result);
  }

  struct Deferral {
    Clock::time_point until{};
    std::string failure{};  // of the reply that asked for it
  };

  Deferral deferral_of(const Call& call) {
    const std::scoped_lock lock(mutex_);
    const auto found = deferrals_.find(call.path);
    return found == deferrals_.end() ? Deferral() : found->second;
  }

  // When one connection has broken, the idle ones are likely to have gone the same way.
  TransferResult perform(const HttpRequest& request, const std::stop_token& stop = {}) {
    std::unique_ptr<Connection> connection = take_idle();
    if (!connection) connection = std::make_unique<Connection>(config_.tls, timeout_);
    const TransferResult result = connection->perform(request, stop);
    const std::scoped_lock lock(mutex_);
    if (result == TransferResult::complete) {
      idle_.push_back({std::move(connection), Clock::now()});
    } else {
      idle_.clear();
    }
    return result;
  }

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Clock::time_point since;
  };

  void defer(const Call& call, const Reply& reply) {
    const std::scoped_lock lock(mutex_);
    const auto now = Clock::now();
    std::erase_if(deferrals_, [&](const auto& entry) { return entry.second.until < now; });
    deferrals_[call.path] = {now + reply.retry_after, reply.failure};
  }

  std::vector<std::string> headers() const {
    std::vector<std::string> all{"Accept: application/json", "User-Agent: berth-kube"};
    if (const auto token = bearer_token(config_); !token.empty())
      all.push_back("Authorization: Bearer " + token);
    return all;
  }

  [[noreturn]] void refuse_url(std::string_view why) const {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the server {} {}", quote(config_.server), why));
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

  ClientConfig config_;
  std::chrono::milliseconds timeout_;
  std::string root_;  // of every URL
  std::string connect_to_;
  std::mutex mutex_;
  std::vector<Idle> idle_;
  std::map<std::string, Deferral> deferrals_;  // by path
};

Api::Api(const ClientConfig& config, std::chrono::milliseconds timeout)
    : state_(std::make_unique<State>(config, timeout)) {}

Api::~Api() = default;

std::chrono::milliseconds Api::timeout() const {
  return state_->timeout();
}

Reply Api::get(const StreamedGet& get_call, const std::stop_token& stop) {
  Reply reply;
  HttpRequest request = state_->request_for(target_of(get_call), reply);
  request.silence_time += get_call.extra_timeout;
  request.on_head = [&, note_head = request.on_head](int status, std::chrono::seconds retry_after) {
    note_head(status, retry_after);
    if (is_success(status) && get_call.opened) get_call.opened();
  };
  request.on_body = [&](std::string_view piece) {
    if (!is_success(reply.status)) return reply.body.append(piece).size() < refusal_bytes;
    get_call.received(piece);
    return !stop.stop_requested();
  };
  const TransferResult result = state_->perform(request, stop);
  if (reply.status != 0 && !is_success(reply.status)) {
    note_refusal(reply);
  } else if (result != TransferResult::complete) {
    reply.failure = unanswered(result).failure;
  }
  return reply;
}

Reply Api::send(const Call& call, Clock::time_point not_after) {
  const auto last_try = std::min(not_after, Clock::now() + timeout());
  for (;;) {
    const auto [until, failure] = state_->deferral_of(call);
    if (until > Clock::now() && until < last_try)
      pause(stopping_.get_token(), until - Clock::now());
    if (until > Clock::now()) return {.sent = false, .failure = failure};
    Reply reply = state_->send_once(call, not_after);
    // Any other status may come after the server has acted, and the caller must hear of it.
    if (reply.status != http_too_many_requests || reply.retry_after == 0s) return reply;
  }
}

}  // namespace berth::kube
