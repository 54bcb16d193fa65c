#include "leader_elector.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <random>

#include "json_writer.hpp"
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

LeaseRecord read_lease(std::string_view json) {
  simdjson::dom::parser parser;
  const JsonValue lease = JsonValue::parse(parser, json);
  return {.holder = lease["spec"]["holderIdentity"].string(),
          .duration = std::chrono::seconds(lease["spec"]["leaseDurationSeconds"].int32_or(0)),
          .transitions = lease["spec"]["leaseTransitions"].int32_or(0),
          .resource_version = lease["metadata"]["resourceVersion"].required_string(),
          .json = std::string(json)};
}

JsonWriter fields_except(const JsonValue& object, const std::vector<std::string_view>& keys) {
  JsonWriter fields;
  for (const JsonValue& each : object.members()) {
    if (each && std::ranges::count(keys, each.name()) == 0)
      fields.embedded(each.name(), each.json());
  }
  return fields;
}

// Returns the Lease with this holder, and with every field that is not about the holder as it was.
std::string lease_with(const LeaseRecord& seen, const std::string& name, const std::string& holder,
                       std::chrono::seconds duration) {
  const bool is_new = seen.resource_version.empty();
  const bool is_acquired = !holder.empty() && holder != seen.holder;
  simdjson::dom::parser parser;
  const JsonValue lease = JsonValue::parse(parser, seen.json);
  JsonWriter spec =
      fields_except(lease["spec"], {"holderIdentity", "renewTime", "leaseDurationSeconds",
                                    "leaseTransitions", is_acquired ? "acquireTime" : ""});
  if (is_acquired) spec.field("acquireTime", timestamp());
  spec.field("holderIdentity", holder)
      .field("renewTime", timestamp())
      .field("leaseDurationSeconds", duration.count())
      .field("leaseTransitions", seen.transitions + (is_acquired && !is_new ? 1 : 0));
  const JsonWriter metadata =
      is_new ? json_object("name", name) : fields_except(lease["metadata"], {});
  return json_object("metadata", metadata, "spec", spec).line();
}

}  // namespace

// kube-scheduler serves the default name under a Lease of its own. Sharing that one keeps the two
// from ever binding the same pods at once.
LeaderElector::LeaderElector(Api& api, std::string space, const std::string& scheduler)
    : api_(api),
      space_(std::move(space)),
      name_(scheduler == "default-scheduler" ? "kube-scheduler" : scheduler),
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
  while (pause(stop, duration_ / tries_per_duration)) {
    if (!write(identity_) && read() && seen_.holder != identity_) return false;
  }
  return true;
}

void LeaderElector::release() {
  if (seen_.holder == identity_ && !api_.is_in_doubt()) write("");
}

// If a Lease that was seen has been deleted, its holder may not know yet.
bool LeaderElector::is_free() const {
  if (seen_.holder == identity_ || (seen_.holder.empty() && !seen_.resource_version.empty()))
    return true;
  return Clock::now() >= seen_since_ + seen_.duration;
}

// Sends the call, and returns whether its reply has shown the Lease, or that there is none to read.
bool LeaderElector::exchange(const Call& call) {
  const Reply reply = api_.send(call);
  LeaseRecord now{.duration = seen_.duration};
  try {
    if (reply.status != http_not_found || call.method != "GET") {
      reply.throw_if_failed();
      now = read_lease(reply.body);
    }
  } catch (const Error& error) {
    if (reply.status != http_conflict) report(error.what());
    return false;
  }
  if (now.resource_version != seen_.resource_version) seen_since_ = Clock::now();
  seen_ = std::move(now);
  return true;
}

bool LeaderElector::write(const std::string& holder) {
  const bool is_new = seen_.resource_version.empty();
  const Call call{.method = is_new ? "POST" : "PUT",
                  .path = leases_path_ + (is_new ? "" : '/' + name_),
                  .body = lease_with(seen_, name_, holder, duration_)};
  const auto begun = Clock::now();
  if (!exchange(call)) return false;
  api_.allow_sending_until(begun + duration_ - api_.timeout());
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
