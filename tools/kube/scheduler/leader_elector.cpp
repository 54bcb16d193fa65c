#include "leader_elector.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <berth/error.hpp>

#include <array>
#include <random>
#include <utility>

#include "json_reader.hpp"
#include "kube/monitor.hpp"

namespace berth::kube {
namespace {

constexpr double tries_per_duration = 10;

// A process that is started again is another candidate: the Bindings of the first may be in flight.
std::string fresh_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::random_device random;
  return fmt::format("{}_{:08x}{:08x}", host.data(), random(), random());
}

// kube-scheduler serves the default name under a Lease of its own. Sharing that one keeps the two
// from ever binding the same pods at once.
std::string lease_name_of(const std::string& scheduler) {
  return scheduler == "default-scheduler" ? "kube-scheduler" : scheduler;
}

LeaseRecord read_lease(std::string_view json) {
  simdjson::dom::parser parser;
  const JsonValue lease = JsonValue::parse(parser, json);
  return {.holder = lease["spec"]["holderIdentity"].string(),
          .duration = std::chrono::seconds(lease["spec"]["leaseDurationSeconds"].int32_or(0)),
          .transitions = lease["spec"]["leaseTransitions"].int32_or(0),
          .resource_version = lease["metadata"]["resourceVersion"].required_string(),
          .json = std::string(json)};
}

}  // namespace

LeaderElector::LeaderElector(Api& api, std::string space, const std::string& scheduler)
    : api_(api),
      space_(std::move(space)),
      name_(lease_name_of(scheduler)),
      identity_(fresh_identity()),
      duration_(std::chrono::ceil<std::chrono::seconds>(api.timeout() * 3 / 2)) {}

bool LeaderElector::acquire(const std::stop_token& stop) {
  for (std::string told; !stop.stop_requested(); pause(stop, duration_ / tries_per_duration)) {
    if (!read()) continue;
    if (!is_free()) {
      report({});
      if (std::exchange(told, seen_.holder) != seen_.holder) log("standing by for " + seen_.holder);
    } else if (write(identity_)) {
      log(fmt::format("leading, as {}", identity_));
      return true;
    }
  }
  return false;
}

// Until another is seen to hold it, nothing is lost: no Binding is sent, and the Lease may yet be
// renewed, since a write fails if anyone else has written.
bool LeaderElector::keep_renewing(const std::stop_token& stop) {
  for (;;) {
    pause(stop, duration_ / tries_per_duration);
    if (stop.stop_requested()) return true;
    if (!write(identity_) && read() && seen_.holder != identity_) return false;
  }
}

void LeaderElector::release() {
  if (seen_.holder == identity_) write("");
}

// If a Lease that was seen has been deleted, its holder may not know yet.
bool LeaderElector::is_free() const {
  if (seen_.holder == identity_ || (seen_.holder.empty() && !seen_.resource_version.empty()))
    return true;
  return Clock::now() >= seen_since_ + seen_.duration;
}

bool LeaderElector::read() {
  const Reply reply = api_.send({.method = "GET", .path = leases_path(space_) + '/' + name_});
  LeaseRecord now{.duration = seen_.duration};
  try {
    if (reply.status != http_not_found) {
      reply.throw_if_failed();
      now = read_lease(reply.body);
    }
  } catch (const Error& error) {
    report(error.what());
    return false;
  }
  if (now.resource_version != seen_.resource_version) seen_since_ = Clock::now();
  seen_ = std::move(now);
  return true;
}

bool LeaderElector::write(const std::string& holder) {
  const bool is_takeover =
      !holder.empty() && seen_.holder != holder && !seen_.resource_version.empty();
  const LeaseRecord wanted{.holder = holder,
                           .duration = duration_,
                           .transitions = seen_.transitions + (is_takeover ? 1 : 0),
                           .resource_version = seen_.resource_version,
                           .json = seen_.json};
  const auto begun = Clock::now();
  const Reply reply = api_.send(lease_call(space_, name_, wanted));
  try {
    reply.throw_if_failed();
    seen_ = read_lease(reply.body);
  } catch (const Error& error) {
    if (reply.status != http_conflict) report(error.what());
    return false;
  }
  renewed_ = begun;
  report({});
  return true;
}

void LeaderElector::report(const std::string& failure) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(failure_, failure) != failure && !failure.empty())
    log(fmt::format("the Lease {}/{}: {}", space_, name_, failure));
}

std::string LeaderElector::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

}  // namespace berth::kube
