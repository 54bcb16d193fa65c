#include "extender.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "document.hpp"
#include "replies.hpp"

namespace berth::kube {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int top_score = 10;
constexpr std::string_view not_ready = "not ready: the mirror has not caught up with the cluster";

// A pod's annotations, compiled. A malformed one throws, with its key before the parser's message.
struct Rules {
  Rules(const Table& table, const Pod& pod)
      : scheduler(table, {.threads = 1, .seed = 0}), required(prepare(pod, "berth/tags", {})) {
    if (!pod.problem.empty()) throw Error(ErrorCode::invalid_argument, pod.problem);
    if (!pod.constraint.empty()) required = prepare(pod, "berth/constraint", pod.constraint);
    if (!pod.prefer.empty()) preferred = prepare(pod, "berth/prefer", pod.prefer);
  }

  PreparedRequest prepare(const Pod& pod, const char* key, const std::string& expression) {
    const Request request{
        .app = pod.space, .tags = pod.tags, .expression = expression, .resources = pod.requests};
    return document::located([&] { return std::string(key); },
                             [&] { return scheduler.prepare(request); });
  }

  Scheduler scheduler;
  PreparedRequest required;
  std::optional<PreparedRequest> preferred;
};

std::string in_words(const Reason& reason) {
  std::string text = reason.constraint;
  if (reason.level != ConstraintLevel::request) {
    text += fmt::format(" ({}{}{})", to_string(reason.level), reason.source.empty() ? "" : " ",
                        reason.source);
  }
  return reason.on_node ? fmt::format("{}: {}", text, reason.on_node->detail) : text;
}

std::string in_words(const Failure& failure) {
  for (const Reason& reason : failure.explanation.reasons) {
    if (reason.on_node && !reason.on_node->holds) return in_words(reason);
  }
  return "the node has changed";
}

std::string waiting_on(std::string_view node) {
  return fmt::format("an earlier Binding to {} may yet take effect", node);
}

// A second place for the pod would not be safe, and its first would count against it.
std::string filter_to(const std::string& node, const Offer& offer) {
  if (std::ranges::count(offer.nodes, node) == 0) return error_reply(waiting_on(node));
  std::vector<std::string> objections;
  objections.reserve(offer.nodes.size());
  for (const std::string& offered : offer.nodes) {
    objections.push_back(offered == node ? "" : waiting_on(node));
  }
  return filter_reply(offer, objections);
}

// The API server reports a write that etcd was too slow to acknowledge as its own error.
bool leaves_doubt(const Reply& reply) {
  constexpr int gateway_timeout = 504;
  if (reply.status == 0) return reply.sent;
  return reply.status == gateway_timeout ||
         (reply.status >= 500 && reply.failure.find("timed out") != std::string::npos);
}

}  // namespace

void RecentPods::put(const Pod& pod) {
  const std::scoped_lock lock(mutex_);
  if (newer_.size() == generation_pods) older_ = std::exchange(newer_, {});
  newer_.insert_or_assign(pod.id, pod);
}

std::optional<Pod> RecentPods::find(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  for (const auto* generation : {&newer_, &older_}) {
    if (const auto found = generation->find(id); found != generation->end()) return found->second;
  }
  return std::nullopt;
}

Clock::time_point Grace::take() {
  constexpr auto wait = 50ms;
  constexpr auto earned_in = 1s;
  constexpr int most_saved = 20;
  const std::scoped_lock lock(mutex_);
  const auto now = Clock::now();
  if (spent_until_ > now) return now;
  spent_until_ = std::max(spent_until_, now - most_saved * earned_in) + earned_in;
  return now + wait;
}

Extender::Extender(Table table, const Mirror& mirror, Api& api, Monitor& monitor,
                   std::chrono::milliseconds lease)
    : table_(std::move(table)),
      producer_(table_),
      mirror_(mirror),
      api_(api),
      monitor_(monitor),
      lease_(lease) {}

std::string Extender::filter(const Offer& offer) {
  recent_.put(offer.pod);
  if (!offer.pod.annotated)
    return filter_reply(offer, std::vector<std::string>(offer.nodes.size()));
  // kube-scheduler soon tries again after an error, but not after a refusal.
  if (!monitor_.ready()) return error_reply(not_ready);
  try {
    const auto held = table_.allocation(offer.pod.id);
    return held ? filter_to(held->node, offer) : filter_by_rules(offer);
  } catch (const Error& error) {
    return blames_input(error) ? unschedulable_reply(offer, error.what())
                               : error_reply(error.what());
  }
}

std::string Extender::filter_by_rules(const Offer& offer) {
  Rules rules(table_, offer.pod);
  std::vector<std::optional<Reason>> reasons;
  for (std::optional<Clock::time_point> deadline;;) {
    const Version seen = table_.version();
    reasons = rules.scheduler.objections(rules.required, offer.nodes);
    if (!std::ranges::all_of(reasons, &std::optional<Reason>::has_value)) break;
    if (!deadline) deadline = grace_.take();
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now());
    if (left <= 0ms || table_.wait(seen, left) == seen) break;
  }
  std::vector<std::string> objections;
  objections.reserve(reasons.size());
  for (const auto& reason : reasons) objections.push_back(reason ? in_words(*reason) : "");
  return filter_reply(offer, objections);
}

std::string Extender::prioritize(const Offer& offer) {
  NodeSet preferred;
  if (!offer.pod.prefer.empty() && monitor_.ready()) {
    try {
      Rules rules(table_, offer.pod);
      rules.scheduler.query(*rules.preferred, preferred);
    } catch (const Error& error) {
      // This reply has no place for a message, and `filter` has given it.
      if (!blames_input(error)) throw;
    }
  }
  std::vector<int> scores;
  scores.reserve(offer.nodes.size());
  for (const auto& node : offer.nodes) scores.push_back(preferred.contains(node) ? top_score : 0);
  return prioritize_reply(offer, scores);
}

std::string Extender::bind(const Binding& binding) {
  const std::string id = pod_id(binding.space, binding.name, binding.uid);
  Hold hold = Hold::none;
  try {
    hold = hold_place(binding, id);
  } catch (const Error& error) {
    ++monitor_.refused;
    return error_reply(error.what());
  }
  const Reply reply = [&] {
    const Timer timer(monitor_.post_binding);
    return api_.post(
        fmt::format("/api/v1/namespaces/{}/pods/{}/binding", binding.space, binding.name),
        binding_object(binding));
  }();
  if (reply.failure.empty()) {
    ++monitor_.bound;
    if (hold != Hold::none) confirm(id);
  } else if (leaves_doubt(reply)) {
    // The lease stays. If the pod was bound after all, the mirror will confirm it.
    ++monitor_.in_doubt;
  } else {
    ++monitor_.failed;
    // After an earlier attempt, the refusal may mean that that one succeeded.
    if (hold == Hold::fresh) release_lease(id);
  }
  return error_reply(reply.failure);
}

Extender::Hold Extender::hold_place(const Binding& binding, const std::string& id) {
  auto pod = recent_.find(id);
  if (!pod) pod = mirror_.pod(id);
  if (!pod) throw Error(ErrorCode::not_found, id + " is not known yet");
  if (!pod->annotated) return hold_unchecked(*pod, binding.node);
  if (!monitor_.ready()) throw Error(ErrorCode::fell_behind, std::string(not_ready));
  if (renew_lease(id, binding.node)) return Hold::earlier;
  place(*pod, binding.node);
  return Hold::fresh;
}

// False if the pod holds no place.
bool Extender::renew_lease(const std::string& id, const std::string& node) {
  if (!table_.allocation(id)) return false;
  std::optional<Allocation> held;
  table_.batch([&] {
    held = table_.allocation(id);
    if (!held) return;
    if (held->node != node) throw Error(ErrorCode::conflict, waiting_on(held->node));
    if (!held->lease_expiry) return;
    held->lease_expiry = lease_expiry();
    producer_.release(id);
    producer_.allocate(*held);
  });
  return held.has_value();
}

void Extender::place(const Pod& pod, const std::string& node) {
  Rules rules(table_, pod);
  const Outcome outcome = rules.scheduler.place(
      {{.request = rules.required, .ids = {pod.id}, .node = node}}, {.lease = lease_});
  if (!outcome.placed()) {
    throw Error(ErrorCode::conflict,
                fmt::format("{} no longer fits: {}", node, in_words(*outcome.failure)));
  }
  // Another call for the same pod got there first.
  if (const auto& taken = outcome.allocations.front().node; taken != node) {
    throw Error(ErrorCode::conflict, waiting_on(taken));
  }
}

// Other pods' rules may count this one. But nothing here may keep it from running, and the mirror
// will record it in any case.
Extender::Hold Extender::hold_unchecked(const Pod& pod, const std::string& node) {
  if (!monitor_.ready()) return Hold::none;
  try {
    producer_.allocate({.id = pod.id,
                        .app = pod.space,
                        .node = node,
                        .resources = pod.requests,
                        .lease_expiry = lease_expiry()});
    return Hold::fresh;
  } catch (const Error&) {
    return Hold::none;
  }
}

// The pod is bound, so from here on the mirror puts right whatever goes wrong.
void Extender::confirm(const std::string& id) {
  try {
    producer_.confirm(id);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return;  // it has been deleted already
    log(fmt::format("cannot confirm {}: {}", id, error.what()));
  }
}

// What is no longer a lease is the mirror's: someone else has bound the pod.
void Extender::release_lease(const std::string& id) {
  table_.batch([&] {
    if (const auto held = table_.allocation(id); held && held->lease_expiry) producer_.release(id);
  });
}

Instant Extender::lease_expiry() const {
  return std::chrono::ceil<Instant::duration>(std::chrono::system_clock::now()) + lease_;
}

}  // namespace berth::kube
