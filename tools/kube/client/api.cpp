#include "api.hpp"

#include <fmt/core.h>

#include "inventory/readers.hpp"
#include "json_reader.hpp"
#include "kube/model/lookup.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;

constexpr int http_unauthorized = 401;
constexpr int http_too_many_requests = 429;
// This is well short of the API server's own limit, so that it never hangs up under a request.
constexpr auto longest_idle = 30s;

// A refusal's body is a Status object, unless a proxy wrote it.
std::string refusal_text(const Reply& reply) {
  std::string message;
  try {
    simdjson::dom::parser parser;
    message = JsonValue::parse(parser, reply.body)["message"].required_string();
  } catch (const Error&) {
    message = quote(inventory::trimmed(reply.body));
  }
  return fmt::format("the API server answered {}: {}", reply.status, message);
}

Endpoint endpoint_of(const ClientConfig& config, std::chrono::milliseconds timeout) {
  const std::string server = "the server " + quote(config.server);
  std::string_view url = config.server;
  const bool is_secure = url.starts_with("https://");
  if (!is_secure && !url.starts_with("http://")) refuse(server + " must start with https://");
  url.remove_prefix(url.find("//") + 2);
  if (url.ends_with('/')) url.remove_suffix(1);
  Address address = read_address(url, is_secure ? 443 : 80);
  if (!is_secure && !address.is_loopback())
    refuse(server + " needs https://, as it is not on loopback");
  Endpoint endpoint{.authorities = config.authorities, .timeout = timeout};
  // libcurl checks the certificate against the URL's name.
  if (is_secure && !config.server_name.empty()) {
    endpoint.connect_to = address.text();
    address.host = config.server_name;
  }
  endpoint.root =
      fmt::format("{}://{}{}", is_secure ? "https" : "http", address.text(), config.prefix);
  return endpoint;
}

}  // namespace

Api::Api(ClientConfig config, std::chrono::milliseconds timeout)
    : endpoint_(endpoint_of(config, timeout)),
      authenticator_(std::move(config), timeout, stopping_.get_token()) {}

std::shared_ptr<Connection> Api::take_idle(std::uint64_t generation) {
  const std::scoped_lock lock(mutex_);
  const auto too_old = Clock::now() - longest_idle;
  std::erase_if(idle_, [&](const Idle& idle) {
    return idle.since < too_old || idle.generation != generation;
  });
  if (idle_.empty()) return nullptr;
  auto connection = std::move(idle_.back().connection);
  idle_.pop_back();
  return connection;
}

// When one connection has broken, the idle ones are likely to have gone the same way.
Reply Api::perform(const Call& call, Clock::time_point not_after, const std::stop_token& stop) {
  Credentials credentials;
  try {
    credentials = authenticator_.credentials();
  } catch (const Error& error) {
    return {.sent = false, .failure = error.what()};
  }
  std::shared_ptr<Connection> connection = take_idle(credentials.generation);
  if (!connection) connection = open_connection(endpoint_, credentials);
  Reply reply = transfer(*connection, call, credentials.token, not_after, stop);
  if (reply.status == http_unauthorized) authenticator_.reject(credentials);
  const std::scoped_lock lock(mutex_);
  if (reply.failure.empty()) {
    idle_.push_back({std::move(connection), Clock::now(), credentials.generation});
  } else {
    idle_.clear();
  }
  return reply;
}

Reply Api::stream(const Call& call, const std::stop_token& stop) {
  Reply reply = perform(call, Clock::time_point::max(), stop);
  if (reply.status != 0 && !reply.has_success_status()) reply.failure = refusal_text(reply);
  return reply;
}

Reply Api::send_once(const Call& call, Clock::time_point not_after) {
  Reply reply = perform(call, not_after, {});
  const std::string refusal = reply.has_success_status() ? "" : refusal_text(reply);
  // As in client-go, only these statuses can ask for a wait.
  const bool is_overloaded = reply.status == http_too_many_requests || reply.status >= 500;
  if (is_overloaded && reply.retry_after > 0s) {
    const std::scoped_lock lock(mutex_);
    const auto now = Clock::now();
    std::erase_if(waits_by_path_, [&](const auto& entry) { return entry.second.until < now; });
    waits_by_path_[call.path] = {now + reply.retry_after, refusal};
  }
  // A reply that did not come whole counts as none, whatever its status was.
  if (!reply.failure.empty()) return {.sent = reply.sent, .failure = reply.failure};
  reply.failure = refusal;
  return reply;
}

Reply Api::send(const Call& call, Clock::time_point not_after) {
  const auto last_try = std::min(not_after, Clock::now() + timeout());
  for (;;) {
    std::unique_lock lock(mutex_);
    const auto [until, failure] = at_or_empty(waits_by_path_, call.path);
    lock.unlock();
    if (until > Clock::now() && until < last_try)
      pause(stopping_.get_token(), until - Clock::now());
    if (until > Clock::now()) return {.sent = false, .failure = failure};
    Reply reply = send_once(call, not_after);
    // Any other status may come after the server has acted, and the caller must hear of it.
    if (reply.status != http_too_many_requests || reply.retry_after == 0s) return reply;
  }
}

Reply Api::send_fenced(Call call) {
  const Clock::time_point not_after = may_send_until_;
  // Whoever leads next relies on the server to have given up by then.
  if (not_after != Clock::time_point::max())
    call.path += fmt::format("?timeout={}ms", timeout().count());
  Reply reply = send(call, not_after);
  if (reply.leaves_doubt()) settled_at_ = Clock::now() + timeout();
  return reply;
}

}  // namespace berth::kube
