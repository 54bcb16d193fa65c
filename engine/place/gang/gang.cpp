#include "gang.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <unordered_map>

#include "names.hpp"
#include "table/codec.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

using table::Guard;

// Members whose containers are interchangeable have equal fingerprints.
std::string fingerprint(const Member& member) {
  const Request& request = member.query->request();
  const table::OwnedDescription& description = member.query->description();
  return table::encode(member.node, request.ignore_cordon, request.app, description.facts,
                       description.rules.bytes);
}

}  // namespace

Slot pinned_slot(const Snapshot& view, const Member& member) {
  return member.node.empty() ? table::nowhere
                             : slot_of(view, table::require_node(view, member.node));
}

QuotaCheck quota_check(const Snapshot& view, std::span<const Member> members,
                       std::span<const Assignment> assignments) {
  QuotaCheck check(view);
  if (!table::has_quotas(view)) return check;
  std::vector<std::size_t> counts(members.size());
  for (const Assignment& assignment : assignments) ++counts[assignment.member];
  for (std::size_t i = 0; i < members.size(); ++i)
    check.add(members[i].query->request(), counts[i]);
  return check;
}

QuotaCheck quota_check(const Snapshot& view, std::span<const Member> members) {
  QuotaCheck check(view);
  for (const Member& member : members) check.add(member.query->request(), member.least());
  return check;
}

std::int32_t precedence_of(std::span<const Member> members) {
  std::int32_t lowest = INT32_MAX;
  for (const Member& member : members) {
    if (member.count > 0) lowest = std::min(lowest, member.query->request().precedence);
  }
  return lowest;
}

bool gains_from_a_rise(const Term& term) {
  return term.subject == constraint::Subject::tag &&
         (term.min > 0 || term.bounds == constraint::Bounds::spread);
}

Gang::Gang(Evaluator& evaluator, const Snapshot& view, std::span<const Member> members) {
  group(view, members);
  if (kinds_.size() > 1) sort_by_difficulty(evaluator, view);
  index_by_anchor();
  guard_against_each_other();
}

void Gang::group(const Snapshot& view, std::span<const Member> members) {
  std::unordered_map<std::string, std::size_t> known;
  for (std::size_t number = 0; number < members.size(); ++number) {
    const Member& member = members[number];
    if (member.count == 0) continue;
    const auto [entry, fresh] = known.try_emplace(fingerprint(member), kinds_.size());
    if (fresh) kinds_.push_back({.query = member.query, .pinned = pinned_slot(view, member)});
    Kind& kind = kinds_[entry->second];
    for (std::size_t copy = 0; copy < member.count; ++copy) {
      (copy < member.least() ? kind.containers : kind.spares)
          .push_back({.member = number, .copy = copy});
    }
    size_ += member.least();
    has_spares_ = has_spares_ || member.spare > 0;
  }
}

// Kinds with the fewest candidate nodes go first, then the largest. A kind with none goes last: it
// is waiting for another, or it is hopeless and the rest show how much would fit.
void Gang::sort_by_difficulty(Evaluator& evaluator, const Snapshot& view) {
  Binding binding;
  Bitmap passing;
  std::vector<std::pair<std::size_t, Kind*>> order;
  for (Kind& kind : kinds_) {
    evaluator.bind(binding, view, kind.plan());
    std::size_t candidates = 0;
    if (kind.pinned != table::nowhere) {
      candidates = evaluator.holds(binding, kind.pinned) ? 1 : 0;
    } else {
      evaluator.scan(binding, passing);
      candidates = count_bits(passing);
    }
    order.emplace_back(candidates == 0 ? std::numeric_limits<std::size_t>::max() : candidates,
                       &kind);
  }
  std::ranges::sort(order, [](const auto& left, const auto& right) {
    return std::tie(left.first, right.second->query->request().resources, left.second) <
           std::tie(right.first, left.second->query->request().resources, right.second);
  });
  std::vector<Kind> sorted;
  sorted.reserve(order.size());
  for (const auto& [candidates, kind] : order) sorted.push_back(std::move(*kind));
  kinds_ = std::move(sorted);
}

void Gang::index_by_anchor() {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    const Request& request = kinds_[kind].query->request();
    for_each_anchor(request.tags, request.labels, [&](std::string_view anchor) {
      by_anchor_[std::string(anchor)].push_back(kind);
    });
  }
}

// Returns the kinds that have the rarest of the term's anchors.
std::span<const std::size_t> Gang::candidates_for(const Term& term) const {
  std::span<const std::size_t> fewest;
  for (const auto& anchor : anchors_of_target(term.name, term.requirements)) {
    const auto found = by_anchor_.find(anchor);
    if (found == by_anchor_.end()) return {};
    if (fewest.empty() || found->second.size() < fewest.size()) fewest = found->second;
  }
  return fewest;
}

void Gang::guard_against_each_other() {
  std::map<Guard, std::vector<std::size_t>> holders;
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    for (const Guard& limit : kinds_[kind].query->merged().limits) holders[limit].push_back(kind);
  }
  std::vector<std::vector<Guard>> held(kinds_.size());
  for (const auto& entry : holders) {
    const Guard& limit = entry.first;
    const std::vector<std::size_t>& its_holders = entry.second;
    // A kind's own `at-most` does the guard's work, as does a `notin` that counts all the holders.
    const bool own_term_suffices =
        limit.most > 0 || std::ranges::all_of(its_holders, [&](std::size_t kind) {
          return binds(limit, kinds_[kind].query->newcomer());
        });
    bool needed = false;
    for_each_counted(guarded_count(limit), [&](std::size_t kind) {
      if (own_term_suffices && std::ranges::binary_search(its_holders, kind)) return;
      kinds_[kind].gang_guards.push_back(guard_clause(limit, "another member of the gang"));
      kinds_[kind].gang_guards.back().level = ConstraintLevel::request;
      needed = true;
    });
    if (!needed) continue;
    for (const std::size_t kind : its_holders) held[kind].push_back(limit);
  }
  for (std::size_t index = 0; index < kinds_.size(); ++index) {
    Kind& kind = kinds_[index];
    kind.description =
        describe(kind.query->request(), kind.query->merged(), table::guard_keys(held[index]));
    if (!kind.gang_guards.empty()) kind.guarded_plan = kind.query->plan_with(kind.gang_guards);
  }
}

// Limits, guards and resources are true of the finished gang or they are not. Any other term that
// counts a member can depend on who came first.
bool Gang::order_matters() const {
  bool matters = false;
  for (const Kind& kind : kinds_) {
    for (const Clause& clause : kind.query->merged().clauses) {
      if (clause.is_limit || clause.kind == Clause::Kind::guard) continue;
      for_each_leaf(clause.tree, [&](const Tree& leaf) {
        if (!matters) for_each_counted(leaf.term, [&](std::size_t) { matters = true; });
      });
    }
  }
  return matters;
}

bool Gang::may_need_spares() const {
  bool may = false;
  for (const Kind& kind : kinds_) {
    for (const Probe& probe : kind.plan().probes) {
      // A lone kind's containers pass in turn, so any first few of them do.
      if (may || kinds_.size() == 1 || !gains_from_a_rise(probe.term)) continue;
      for_each_counted(probe.term,
                       [&](std::size_t other) { may = may || !kinds_[other].spares.empty(); });
    }
  }
  return may;
}

}  // namespace berth::engine
