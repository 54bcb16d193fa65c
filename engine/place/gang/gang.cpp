#include "gang.hpp"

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

void add_search_hint(Failure& failure, std::string hint) {
  failure.search_hints.push_back(hint);
  failure.explanation.hints.push_back(std::move(hint));
}

Slot pinned_slot(const Snapshot& view, const Member& member) {
  return member.node.empty() ? table::nowhere
                             : slot_of(view, table::require_node(view, member.node));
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
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    const Request& request = kinds_[kind].query->request();
    for_each_anchor(request.tags, request.labels, [&](std::string_view anchor) {
      by_anchor_[std::string(anchor)].push_back(kind);
    });
  }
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
  for (Kind& kind : kinds_) {
    kind.choices = kind.pinned == table::nowhere
                       ? count_bits(evaluator.nodes_where(view, kind.plan()))
                       : std::size_t{evaluator.holds(view, kind.plan(), kind.pinned)};
    if (kind.choices == 0) kind.choices = SIZE_MAX;
  }
  std::ranges::stable_sort(kinds_, [](const Kind& left, const Kind& right) {
    return std::tie(left.choices, right.query->request().resources) <
           std::tie(right.choices, left.query->request().resources);
  });
}

// Only the kinds that have the rarest of the term's anchors are tested.
std::vector<std::size_t> Gang::counted_by(const Term& term) const {
  if (term.subject != constraint::Subject::tag) return {};
  std::span<const std::size_t> fewest;
  for (const auto& anchor : anchors_of_target(term.name, term.requirements)) {
    const auto found = by_anchor_.find(anchor);
    if (found == by_anchor_.end()) return {};
    if (fewest.empty() || found->second.size() < fewest.size()) fewest = found->second;
  }
  std::vector<std::size_t> counted;
  for (const std::size_t kind : fewest) {
    if (counts(term, kinds_[kind].query->newcomer())) counted.push_back(kind);
  }
  return counted;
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
    for (const std::size_t kind : counted_by(guarded_count(limit))) {
      if (own_term_suffices && std::ranges::binary_search(its_holders, kind)) continue;
      kinds_[kind].gang_guards.push_back(guard_clause(limit, "another member of the gang"));
      kinds_[kind].gang_guards.back().level = ConstraintLevel::request;
      needed = true;
    }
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
  const auto counts_a_member = [&](const Term& term) { return !counted_by(term).empty(); };
  for (const Kind& kind : kinds_) {
    for (const Clause& clause : kind.query->merged().clauses) {
      if (clause.is_limit || clause.kind == Clause::Kind::guard) continue;
      if (has_term(clause.tree, counts_a_member)) return true;
    }
  }
  return false;
}

bool Gang::may_need_spares() const {
  // A lone kind's containers pass in turn, so any first few of them do.
  if (kinds_.size() == 1) return false;
  const auto is_elastic = [&](std::size_t kind) { return !kinds_[kind].spares.empty(); };
  const auto gains_from_spares = [&](const Probe& probe) {
    return gains_from_a_rise(probe.term) && std::ranges::any_of(counted_by(probe.term), is_elastic);
  };
  return std::ranges::any_of(kinds_, [&](const Kind& kind) {
    return std::ranges::any_of(kind.plan().probes, gains_from_spares);
  });
}

}  // namespace berth::engine
