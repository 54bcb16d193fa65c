#include "commit.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "allowance_checks.hpp"
#include "table/log/change_log.hpp"
#include "table/records/allocations.hpp"
#include "table/records/leases.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

using store::Transaction;

// A batch is one version, however many placements it has, so the id counts those too.
std::string usual_id(const Snapshot& view, std::size_t number) {
  const fmt::format_int version(table::next_version(view));
  const fmt::format_int count(view.get(table::busy[&table::Busy::placements]) + number);
  return concatenated({"c", {version.data(), version.size()}, "-", {count.data(), count.size()}});
}

bool finds_all_in_place(const Snapshot& view, const Decision& decision) {
  const auto exists = [&](const std::string& id) {
    return static_cast<bool>(table::allocation_index().find(view, id));
  };
  const auto has_its_node = [&](const Arrival& arrival) {
    const auto node = table::node_at(view, arrival.slot);
    return node && key_of(view, node) == arrival.node;
  };
  return std::ranges::all_of(decision.departures, exists) &&
         std::ranges::all_of(decision.arrivals, has_its_node);
}

bool is_within_quotas(const Snapshot& view, const Decision& decision) {
  QuotaCheck quotas(view);
  for (const Arrival& arrival : decision.arrivals) {
    if (arrival.kind == Arrival::Kind::fresh) quotas.add(arrival.query->request());
  }
  return quotas.passes();
}

void name_job(Decision& decision, const Snapshot& view) {
  std::string name = std::ranges::min_element(decision.arrivals, {}, &Arrival::number)->id;
  const auto stays = [&](store::Ref<table::AllocationRecord> container) {
    return std::ranges::count(decision.departures, key_of(view, container)) == 0;
  };
  // An earlier job may run on without the container that it is named after.
  for (auto job = table::job_index().find(view, name);
       job && (is_submitted(view, job) || std::ranges::any_of(containers_of(view, job), stays));
       job = table::job_index().find(view, name))
    name += 'x';
  for (Arrival& arrival : decision.arrivals) {
    auto own = table::decode<part::own>(Allocation(), arrival.payload);
    own.job = name;
    arrival.payload = table::encode_payload(own);
  }
}

void release_departures(Transaction& transaction, const Decision& decision) {
  const auto release = [&](const std::string& id) {
    release_allocation(transaction, table::require_allocation(transaction, id),
                       table::Leaving::returns_job);
  };
  std::ranges::for_each(decision.departures, release);
  for (const Arrival& arrival : decision.arrivals) {
    if (arrival.kind == Arrival::Kind::rewritten) release(arrival.id);
  }
}

bool only_room_has_changed(const Snapshot& now, const Query& query, const Basis& basis) {
  if (query.revision() != basis.query_revision || table::nodes_stamp(now) != basis.nodes_stamp)
    return false;
  thread_local table::ClassFinder finder;  // It allocates nothing under the lock once it is warm.
  for (const Probe& probe : query.plan().probes) {
    for (const table::Selection& selection : probe.selections) {
      finder.bind(now, selection);
      if (!finder.is_unchanged_since(basis.commit)) return false;
    }
  }
  return true;
}

}  // namespace

std::optional<Basis> Basis::of(const Snapshot& view, const Query& query) {
  if (!view.is_commit() || table::has_bulk_work(view)) return std::nullopt;
  return Basis{view.watermark(), table::nodes_stamp(view), query.revision()};
}

bool recheck(Evaluator& evaluator, const Snapshot& now, Query& query, Slot slot,
             const std::optional<Basis>& basis) {
  query.refresh(now);
  if (!basis || !only_room_has_changed(now, query, *basis)) {
    ++full_rechecks;
    return evaluator.holds(now, query.plan(), slot);
  }
  ++narrow_rechecks;
  Operand room;
  return std::ranges::all_of(query.plan().probes, [&](const Probe& probe) {
    if (probe.term.subject != constraint::Subject::resource) return true;
    evaluator.bind(room, now, probe);
    return room.holds(now, slot);
  });
}

Allocation Arrival::allocation() const {
  Allocation made{.id = id, .node = node, .lease_expiry = lease_expiry, .devices = devices};
  table::decode_description(description->facts, description->rules.bytes, made);
  table::Decoder(payload).take(table::only<part::own>(made));
  return made;
}

void complete(Decision& decision, const Snapshot& view) {
  std::unordered_set<std::string_view> given;
  for (Arrival& arrival : decision.arrivals) {
    if (decision.lease) arrival.lease_expiry = table::current_instant() + *decision.lease;
    if (!arrival.id.empty() && decision.arrivals.size() > 1) given.insert(arrival.id);
  }
  for (Arrival& arrival : decision.arrivals) {
    if (!arrival.id.empty()) continue;
    arrival.id = usual_id(view, arrival.number);
    // A table that was restored from a dump counts its versions afresh.
    while (table::allocation_index().find(view, arrival.id) || given.contains(arrival.id))
      arrival.id += 'x';
  }
  if (decision.names_job) name_job(decision, view);
}

void add_arrival(Transaction& transaction, Arrival& arrival) {
  table::Particulars particulars{
      .id = arrival.id, .lease_expiry = arrival.lease_expiry, .payload = arrival.payload};
  const auto keep = arrival.kind == Arrival::Kind::rewritten ? table::Keep::if_possible
                                                             : table::Keep::if_they_have_room;
  particulars.devices = table::keep_devices(transaction, arrival.query->request().resources,
                                            arrival.slot, arrival.devices, keep);
  const auto added =
      add_allocation(transaction, particulars, open_class(transaction, *arrival.description),
                     table::node_at(transaction, arrival.slot));
  arrival.devices = held_devices(transaction, added);
}

std::vector<Reason> budgets_against(const Snapshot& view, std::span<const std::string> ids) {
  if (ids.empty() || !table::has_budgets(view)) return {};
  std::vector<BudgetCheck::Class> classes;
  for (const auto& id : ids) classes.push_back(class_of(view, table::require_allocation(view, id)));
  BudgetCheck budgets(view);
  std::vector<Reason> reasons;
  for (const auto* broken : budgets.broken_by(classes)) {
    if (is_strict(broken)) reasons.push_back(broken->reason());
  }
  return reasons;
}

bool LimitCheck::holds(const Query& query, Slot slot) {
  return std::ranges::all_of(query.merged().limits, [&](const table::Guard& limit) {
    auto probe = probes_.find(limit);
    if (probe == probes_.end())
      probe = probes_.try_emplace(limit, guarded_count(limit), query.policies().levels).first;
    evaluator_.bind(count_, view_, probe->second);
    const bool leaves_itself_out = limit.most == 0 && binds(limit, query.newcomer());
    return count_.observe(view_, slot) <= limit.most + (leaves_itself_out ? 1 : 0);
  });
}

Committer::Committer(table::SharedTable& table, Evaluator& evaluator, bool dry_run,
                     std::uint32_t most_conflicts)
    : table_(table),
      evaluator_(evaluator),
      dry_run_(dry_run),
      is_in_callers_batch_(table.in_batch()),
      most_conflicts_(most_conflicts) {
  table.tidy();
}

bool Committer::decides_under_lock() const {
  return !dry_run_ && (conflicts_in_a_row_ >= most_conflicts_ || is_in_callers_batch_);
}

// Bulk work that a snapshot shows part-way may yet be undone without a new version.
void Committer::note(const Snapshot& view) {
  version_ = table_.version_of(view);
  is_as_decided_ = !table::has_bulk_work(view);
}

Committer::Committed Committer::commit(std::span<Decision> decisions) {
  Committed committed;
  version_ = table_.write([&](Transaction& transaction) {
    if (!table_.in_batch() && transaction.version() != version_) is_as_decided_ = false;
    committed = carry_out(transaction, decisions);
    if (committed.count > 0)
      transaction.add(table::busy[&table::Busy::conflicts], std::exchange(conflicts_in_a_row_, 0));
  });
  if (lock_) version_ = lock_->commit();
  lock_.reset();
  conflicts_ += committed.has_conflict ? 1 : 0;
  conflicts_in_a_row_ += committed.has_conflict ? 1 : 0;
  return committed;
}

// A decision that fails may have written in part, so those before it are done again after an abort.
Committer::Committed Committer::carry_out(Transaction& transaction, std::span<Decision> decisions) {
  for (std::size_t count = 0; count < decisions.size(); ++count) {
    if (count > 0 && transaction.has_grown_long() && !is_in_callers_batch_) return {count};
    if (carry_out(transaction, decisions[count], !is_as_decided_)) continue;
    transaction.abort();
    for (Decision& decision : decisions.first(count)) carry_out(transaction, decision, false);
    return {.count = count, .has_conflict = true};
  }
  return {decisions.size()};
}

bool Committer::carry_out(Transaction& transaction, Decision& decision, bool is_tested) {
  if (is_tested && !(finds_all_in_place(transaction, decision) &&
                     (!decision.premise || decision.premise(transaction)) &&
                     budgets_against(transaction, decision.departures).empty())) {
    return false;
  }
  release_departures(transaction, decision);
  if (is_tested && !is_within_quotas(transaction, decision)) return false;
  complete(decision, transaction);
  for (Arrival& arrival : decision.arrivals) {
    if (is_tested && arrival.kind != Arrival::Kind::rewritten &&
        !recheck(evaluator_, transaction, *arrival.query, arrival.slot, arrival.basis))
      return false;
    add_arrival(transaction, arrival);
  }
  if (is_tested && decision.arrivals.size() > 1) {
    LimitCheck limits(evaluator_, transaction);
    const auto holds = [&](const Arrival& each) {
      return each.kind == Arrival::Kind::rewritten || limits.holds(*each.query, each.slot);
    };
    if (!std::ranges::all_of(decision.arrivals, holds)) return false;
  }
  transaction.add(table::busy[&table::Busy::placements],
                  std::ranges::count(decision.arrivals, Arrival::Kind::fresh, &Arrival::kind));
  return !decision.conclusion || decision.conclusion(transaction);
}

Outcome Committer::stamped(Outcome outcome) const {
  outcome.version = version_;
  outcome.conflicts = conflicts_;
  if (outcome.failure) outcome.failure->explanation.version = version_;
  return outcome;
}

}  // namespace berth::engine
