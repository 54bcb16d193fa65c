// This is the part of the mirror that keeps pods.

#include <fmt/core.h>
#include <berth/limits.hpp>

#include "mirror.hpp"

namespace berth::kube {

// A pod that runs must be counted, whatever is wrong with it. So if the table refuses its
// allocation, these are tried in turn. Each does what those before it do, too.
enum class Mirror::Abridgement : std::uint8_t {
  none,
  // The pod has only the rules that bind other pods, and the labels and tags that rules have named.
  filtered,
  // Its node takes no other pod. It loses its requests.
  closed,
  // Its anti-affinity keeps every pod out of each domain.
  widened,
};

namespace {

// These are in the order of the abridgements.
constexpr std::array left_out{"what cannot be read", "its tags and labels until a rule names them",
                              "its requests", "its requests and its anti-affinity's selectors"};
constexpr const char* closed_node = "apart,node,all/*";

bool is_waiting(const Replica& pod) {
  return pod.node.empty() && !pod.shared->terminating;
}

// A pod that is ending has left its gang, so that its room can be had without evicting the rest.
std::string running_gang(const Replica& pod) {
  return pod.node.empty() || pod.shared->terminating ? "" : gang_key(*pod.shared);
}

std::size_t core_of(const Gang& gang) {
  return gang.is_job() ? gang.size : 0;
}

bool have_same_facts(const Replica& one, const Replica& other) {
  return one.node == other.node && one.started == other.started &&
         (one.shared == other.shared || static_cast<const PodFacts&>(*one.shared) == *other.shared);
}

}  // namespace

void Mirror::put(const Pod& pod) {
  if (pod.finished) return remove(pod);
  const std::scoped_lock lock(mutex_);
  // A new pod's neighbour by name is likely to be of the same workload.
  const auto near = pods_.lower_bound(pod.id);
  Replica kept(pod, near == pods_.end() ? nullptr : &near->second);
  const bool is_known = near != pods_.end() && near->first == pod.id;
  const bool waits = is_waiting(kept);
  if (waits || (is_known && is_waiting(near->second)))
    options_.on_waiting(pod.id, waits ? &pod : nullptr);
  // Most events are about a status that means nothing to the table.
  if (is_known && have_same_facts(near->second, kept)) {
    near->second = std::move(kept);
  } else {
    remember(std::move(kept));
    record_outdated();
    record(pod);
  }
}

void Mirror::fill(std::vector<Replica> pods) {
  const std::scoped_lock lock(mutex_);
  Twin twin;
  for (Replica& pod : pods) {
    if (!pod.shared->finished) record_listed(remember(std::move(pod)), twin);
  }
  record_outdated();
}

void Mirror::remove(const Pod& pod) {
  const std::scoped_lock lock(mutex_);
  const Replica* known = find_in(pods_, pod.id);
  if (known != nullptr && is_waiting(*known)) options_.on_waiting(pod.id, nullptr);
  if (known != nullptr) leave_gang(*known);
  forget(pod.id);
  claims_.volumes.remove(pod.id);
  claims_.devices.release(pod.id);
  record_outdated();
  producer_.release(pod.id);
}

void Mirror::replace(std::vector<Pod> pods, Version as_of) {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> were_waiting;
  while (!pods_.empty()) {
    const auto& [id, pod] = *pods_.begin();
    if (is_waiting(pod)) were_waiting.insert(id);
    if (!pod.node.empty()) claims_.volumes.remove(id);
    forget(id);
  }
  gangs_.clear();
  const Replica* previous = nullptr;
  for (Pod& pod : pods) {
    if (!pod.finished) previous = &remember(Replica(std::move(pod), previous));
  }
  for (const auto& [id, pod] : pods_) {
    if (!is_waiting(pod)) continue;
    were_waiting.erase(id);
    const Pod whole = pod.whole();
    options_.on_waiting(id, &whole);
  }
  for (const auto& id : were_waiting) options_.on_waiting(id, nullptr);
  Twin twin;
  for (const auto& [id, pod] : pods_) record_listed(pod, twin);
  release_stale(as_of);
}

NodesByRefusal Mirror::match_domains(std::span<const Pod* const> gang, const std::string& scope) {
  const std::scoped_lock lock(mutex_);
  std::string label = scope == "rack" ? options_.rack_label : node_name_label;
  for (const auto& [key, name] : cluster_.scopes) {
    if (name == scope) label = key;
  }
  return claims_.match_domains(gang, label);
}

ClaimProgress Mirror::progress_of(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto known = pods_.find(id);
  if (known == pods_.end()) return {.failure = "the pod has gone"};
  return claims_.progress_of(id, known->second.shared->devices);
}

std::optional<Pod> Mirror::pod(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto known = pods_.find(id);
  return known == pods_.end() ? std::nullopt : std::optional(known->second.whole());
}

const Replica& Mirror::remember(Replica pod) {
  auto next = pods_.lower_bound(pod.id);
  const bool is_known = next != pods_.end() && next->first == pod.id;
  const bool keeps_gang = is_known && running_gang(next->second) == running_gang(pod);
  if (is_known) {
    if (!keeps_gang) leave_gang(next->second);
    ++next;
    forget(pod.id);
  }
  std::string id = pod.id;
  const Replica& kept = pods_.emplace_hint(next, std::move(id), std::move(pod))->second;
  count_preferences(*kept.shared, 1, cluster_);
  if (!keeps_gang) join_gang(kept);
  if (!kept.node.empty()) {
    pods_by_node_.set_listed(kept.node, &kept, true);
    if (kept.shared->volumes.need_matching()) claims_.volumes.add_bound(kept.whole());
  }
  return kept;
}

void Mirror::forget(const std::string& id) {
  const auto known = pods_.extract(id);
  if (!known) return;
  outdated_pods_.erase(id);
  pods_reading_namespaces_.erase(id);
  pods_awaiting_keys_.erase(id);
  unchecked_keys_.erase(id);
  count_preferences(*known.mapped().shared, -1, cluster_);
  abridged_pods_.erase(id);
  pods_by_node_.set_listed(known.mapped().node, &known.mapped(), false);
}

void Mirror::join_gang(const Replica& pod) {
  const std::string key = running_gang(pod);
  if (key.empty()) return;
  RunningGang& gang = gangs_[key];
  if (gang.pods.empty()) gang.core = core_of(kube::gang_of(*pod.shared, cluster_));
  gang.pods.push_back(pod.id);
}

// The first spare takes the place of a pod of the core.
void Mirror::leave_gang(const Replica& pod) {
  const auto found = gangs_.find(running_gang(pod));
  if (found == gangs_.end()) return;
  auto& [pods, core] = found->second;
  std::erase(pods, pod.id);
  if (core > 0 && pods.size() >= core) outdated_pods_.insert(pods[core - 1]);
  if (pods.empty()) gangs_.erase(found);
}

// A pod may be heard of before its group, and a group's size may change.
void Mirror::resize_jobs(const std::string& group_key) {
  for (auto& [key, gang] : with_prefix(gangs_, group_key + '/')) {
    const std::size_t core = core_of(kube::gang_of(*pods_.at(gang.pods[0]).shared, cluster_));
    if (std::exchange(gang.core, core) != core)
      outdated_pods_.insert(gang.pods.begin(), gang.pods.end());
  }
}

// A bind that was under way when the list was taken has its pod listed as unbound, and either
// holds a lease still or has confirmed it since. The order of the two reads misses neither.
void Mirror::release_stale(Version as_of) {
  const auto all = table_.allocations();
  std::unordered_set<std::string> recent;
  for (auto& each : table_.allocations({.since = as_of}).items) recent.insert(std::move(each.id));
  for (const Allocation& allocation : all.items) {
    if (!allocation.id.starts_with(pod_id_prefix)) continue;
    const Replica* listed = find_in(pods_, allocation.id);
    const bool live =
        listed != nullptr && (listed->node == allocation.node || allocation.lease_expiry ||
                              recent.contains(allocation.id));
    if (!live) producer_.release(allocation.id);
  }
}

// A new list would not show what is left to do if the table throws. So a pod is outdated until the
// table has taken it, and is tried again at the next change and before the next answer.
void Mirror::record_outdated() {
  for (auto id = outdated_pods_.begin(); id != outdated_pods_.end(); id = outdated_pods_.erase(id))
    record(pods_.at(*id).whole());
}

// A pod may be heard of before its claim, which says whether the pod's allocation needs a tag.
void Mirror::tag_users(const Claim& claim) {
  if (!claim.is_for_one_pod()) return;
  for (const std::string& id : claims_.volumes.users_of(claim.key)) {
    if (pods_.contains(id)) outdated_pods_.insert(id);
  }
}

Allocation Mirror::allocation_of(const PodFacts& pod) {
  Translation translation = with_scopes([&] { return translate(pod, cluster_, false); });
  if (translation.reads_namespaces) pods_reading_namespaces_.insert(pod.id);
  if (!translation.absent_keys.empty()) pods_awaiting_keys_.insert(pod.id);
  unchecked_keys_.erase(pod.id);
  if (!translation.unchecked_keys.empty()) unchecked_keys_[pod.id] = translation.unchecked_keys;
  Allocation allocation = as_allocation(std::move(translation.request), pod.id, pod.node);
  allocation.started = pod.started;
  allocation.limit = pod.deadline;
  const std::string key = gang_key(pod);
  if (const auto& [pods, core] = at_or_empty(gangs_, key); core > 0 && !pod.terminating) {
    allocation.job = key;
    allocation.spare = std::cmp_greater_equal(std::ranges::find(pods, pod.id) - pods.begin(), core);
  }
  return allocation;
}

void Mirror::record_listed(const Replica& pod, Twin& twin) {
  const bool is_disrupted = !cluster_.disrupted_pods.empty() &&
                            cluster_.disrupted_pods.contains(PodName::of(pod.id).text());
  std::optional<Allocation>& copy = twin.allocation;
  if (copy && twin.of == pod.shared && !is_disrupted && cluster_.nodes.contains(pod.node)) {
    std::tie(copy->id, copy->node, copy->started) = std::tie(pod.id, pod.node, pod.started);
    try {
      return write(*copy);
    } catch (const Error& error) {
      if (!blames_input(error)) throw;
    }
  }
  twin = {.of = pod.shared, .allocation = record(pod.whole())};
  // An allocation is not copied if it depends on the pod's name, or may have to be made again.
  if (is_disrupted || !pod.shared->volumes.claims.empty() || !pod.shared->gang.name.empty() ||
      pods_reading_namespaces_.contains(pod.id) || pods_awaiting_keys_.contains(pod.id) ||
      unchecked_keys_.contains(pod.id)) {
    copy.reset();
  }
}

std::optional<Allocation> Mirror::record(const Pod& pod) {
  if (pod.node.empty() || !table_.node(pod.node)) return std::nullopt;
  const bool was_abridged = abridged_pods_.erase(pod.id) > 0;
  std::string why;
  using enum Abridgement;
  for (const Abridgement abridgement : {none, filtered, closed, widened}) {
    // A berth/constraint that is malformed is no rule, and one that is not may bind other pods.
    for (const std::string& constraint : {pod.constraint, std::string()}) {
      PodFacts facts = pod;
      facts.constraint = constraint;
      std::optional<Allocation> taken;
      try {
        taken = abridged(std::move(facts), abridgement);
        write(*taken);
      } catch (const Error& error) {
        if (!blames_input(error)) throw;
        if (error.code() == ErrorCode::not_found && read_scopes()) return record(pod);
        if (why.empty()) why = error.what();
        continue;
      }
      if (abridgement != none) abridged_pods_.insert(pod.id);
      if (why.empty()) why = pod.problem;
      if (why.empty()) return taken;
      if (was_abridged) return std::nullopt;
      const bool is_closed = pod.closes_node || abridgement >= closed;
      options_.log(fmt::format("{} is counted without {}{}: {}", pod.id,
                               left_out.at(static_cast<std::size_t>(abridgement)),
                               is_closed ? ", so its node takes no new pod" : "", why));
      return std::nullopt;
    }
  }
  throw Error(ErrorCode::limit, fmt::format("cannot mirror {}: {}", pod.id, why));
}

Allocation Mirror::abridged(PodFacts pod, Abridgement abridgement) {
  auto& terms = pod.rules.anti_affinity;
  if (abridgement >= Abridgement::filtered)
    pod.rules = {.ports = pod.rules.ports, .anti_affinity = terms};
  if (abridgement >= Abridgement::closed) {
    pod.closes_node = true;
    pod.requests.clear();
  }
  if (abridgement >= Abridgement::widened) {
    for (const AffinityTerm& term : std::exchange(terms, {})) {
      if (std::ranges::count(terms, term.key, &AffinityTerm::key) == 0)
        terms.push_back(against_all(term.key));
    }
  }
  if (pod.closes_node)
    pod.constraint += (pod.constraint.empty() ? "" : ":") + std::string(closed_node);
  Allocation allocation = allocation_of(pod);
  if (abridgement >= Abridgement::filtered) {
    allocation.labels = only_named(std::move(allocation.labels));
    std::size_t room = limits::tags;
    std::set<std::string> seen;
    std::erase_if(allocation.tags, [&](const std::string& tag) {
      const bool is_valid =
          tag != "*" && tag.find('/') == std::string::npos && tag.size() <= limits::tag_bytes;
      return !is_valid || !seen.insert(tag).second || hide_unless_named(tag, room);
    });
    allocation.clears_labels = true;
  }
  return allocation;
}

// Each way is one transaction, so that no scheduler finds the pod's place free in between.
void Mirror::write(const Allocation& allocation) {
  const auto known = table_.allocation(allocation.id);
  // The table would take an allocation that has only lost a rule or its job for a repeat.
  const bool has_lost_none = known && known->expression.empty() == allocation.expression.empty() &&
                             known->spread.empty() == allocation.spread.empty() &&
                             known->job == allocation.job && known->spare == allocation.spare;
  if (!known || has_lost_none) {
    try {
      table_.batch([&] {
        producer_.allocate(allocation);
        producer_.confirm(allocation.id);
      });
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict) throw;
    }
  }
  table_.batch([&] {
    producer_.release(allocation.id);
    producer_.allocate(allocation);
  });
}

}  // namespace berth::kube
