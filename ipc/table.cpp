#include <berth/roles.hpp>

#include "filters.hpp"
#include "internals.hpp"
#include "role_planner.hpp"
#include "table/audit/audit.hpp"
#include "table/records/apps.hpp"
#include "table/records/nodes.hpp"
#include "table/records/policies.hpp"
#include "violations.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using store::Snapshot;

template <class Record, class Read>
auto find(const table::SharedTable& table, store::HashIndex<Record> index, std::string_view key,
          const Read& read) {
  return table.read([&](const Snapshot& view) {
    const auto record = index.find(view, key);
    return record ? std::optional(read(view, record)) : std::nullopt;
  });
}

template <class Record, class Read>
auto read_each(const Snapshot& view, const std::vector<Record>& records, const Read& read) {
  return transformed(records, [&](Record record) { return read(view, record); });
}

// Sorts outside the snapshot, which should be held no longer than it must.
template <class Item, class Key>
Listing<Item> sorted(Listing<Item> listing, const Key& key) {
  std::ranges::sort(listing.items, {}, key);
  return listing;
}

Stats read_stats(const Snapshot& view, Version version) {
  const table::Busy busy = view.get(table::busy);
  const auto schedulable =
      table::column_index().find(view, column_key(table::ColumnKind::schedulable));
  return {
      .version = version,
      .nodes = table::node_index().size(view),
      .schedulable_nodes =
          schedulable ? view.get(schedulable[&table::Column::cells][table::node_scope]).size : 0U,
      .racks = view.get(table::scope_record(table::rack_scope)).size,
      .applications = table::app_index().size(view),
      .allocations = busy.allocations.size,
      .leases = busy.lease_count,
      .pending = busy.wanted,
      .constraints = table::constraint_index().size(view),
      .columns =
          table::column_index().size(view) + view.get(table::root[&table::Root::term_columns]),
      .placements = busy.placements,
      .conflicts = busy.conflicts,
      .used_bytes = view.get(store::arena_state).used_bytes,
      .classes = busy.classes.size,
      .quotas = table::quota_index().size(view),
      .budgets = table::budget_index().size(view),
      .running_jobs = busy.jobs.records.size - busy.jobs.waiting,
      .waiting_jobs = busy.jobs.waiting,
  };
}

}  // namespace

Table::Table(std::shared_ptr<State> state) : state_(std::move(state)) {}

Table Table::create(std::string_view name, const CreateOptions& options) {
  auto segment = store::Segment::create(name, options);
  segment.publish();  // A heap of zeros is an empty table.
  return Table(std::make_shared<State>(std::move(segment), OpenOptions().lock_timeout));
}

void Table::destroy(std::string_view name) {
  store::Segment::destroy(name, false);
}

void Table::retire(std::string_view name) {
  store::Segment::destroy(name, true);
}

Version Table::version() const {
  return state_->read([&](const Snapshot& view) { return state_->version_of(view); });
}

Stats Table::stats() const {
  Stats stats = state_->read(
      [&](const Snapshot& view) { return read_stats(view, state_->version_of(view)); });
  const store::Origin* origin = state_->store().origin();
  const store::Segment& segment = origin != nullptr ? origin->segment() : state_->store().segment();
  const store::Header& header = *segment.memory().header;
  stats.format = header.identity.format;
  stats.recoveries = header.recoveries;
  stats.journal_written_bytes = header.head * sizeof(store::UndoRecord);
  stats.reserved_bytes = segment.file_bytes();
  stats.max_bytes = segment.max_file_bytes();
  stats.journal_bytes = header.identity.journal_bytes;
  stats.lock_holder = store::lock_holder(segment);
  stats.is_copy = origin != nullptr;
  return stats;
}

Usage Table::usage(std::size_t most_tags) const {
  return state_->read_at_length(
      [&](const Snapshot& view) { return table::read_usage(view, most_tags); });
}

std::optional<NodeState> Table::node(std::string_view name) const {
  return find(*state_, table::node_index(), name, [](const Snapshot& view, auto node) {
    return table::NodeStateReader(view).read(node);
  });
}

std::optional<Application> Table::application(std::string_view id) const {
  return find(*state_, table::app_index(), id, table::read_app);
}

std::optional<Allocation> Table::allocation(std::string_view id) const {
  return find(*state_, table::allocation_index(), id, table::read_allocation);
}

Listing<NodeState> Table::nodes(const NodeFilter& filter) const {
  const auto items = [&](const Snapshot& view) {
    table::NodeStateReader reader(view);
    const auto found = engine::find_nodes(view, filter);
    return transformed(found, [&](auto node) { return reader.read(node); });
  };
  return sorted(list(*state_, items),
                [](const NodeState& state) -> const std::string& { return state.node.name; });
}

Listing<Application> Table::applications() const {
  const auto items = [](const Snapshot& view) {
    return read_each(view, table::app_index().all(view), table::read_app);
  };
  return sorted(list(*state_, items), &Application::id);
}

Listing<Allocation> Table::allocations(const AllocationFilter& filter) const {
  const auto items = [&](const Snapshot& view) {
    auto found = engine::find_allocations(view, filter);
    if (filter.violating) found = engine::violating(view, found, filter.with_spread);
    return read_each(view, found, table::read_allocation);
  };
  return sorted(list(*state_, items), &Allocation::id);
}

Listing<Violation> Table::violations(const AllocationFilter& filter) const {
  const auto items = [&](const Snapshot& view) {
    return engine::violations(view, engine::find_allocations(view, filter), filter.with_spread);
  };
  return sorted(list(*state_, items),
                [](const Violation& each) -> const std::string& { return each.allocation.id; });
}

Listing<QuotaState> Table::quotas() const {
  return list(*state_, [](const Snapshot& view) {
    return read_each(view, table::quota_index().in_order_of_key(view), table::read_quota_state);
  });
}

Listing<QueueShare> Table::shares() const {
  return list(*state_, engine::queue_shares);
}

Listing<BudgetState> Table::budgets() const {
  return list(*state_, [](const Snapshot& view) {
    return read_each(view, table::budget_index().in_order_of_key(view), engine::read_budget_state);
  });
}

Listing<Constraint> Table::constraints() const {
  return list(*state_, table::all_constraints);
}

Listing<Level> Table::levels() const {
  return list(*state_, table::levels);
}

Listing<Partition> Table::partitions() const {
  return list(*state_, table::all_partitions);
}

std::optional<QueueState> Table::queues() const {
  return state_->read(table::queue_state);
}

Listing<Ask> Table::asks(std::string_view app) const {
  return list(*state_, [&](const Snapshot& view) {
    return table::all_asks(view, app, table::Times::left_out);
  });
}

Audit Table::check() const {
  const store::HeapCopy copy = state_->store().copy();
  return {.version = copy.view().version(), .problems = table::audit(copy.view())};
}

Version Table::wait(Version seen, std::chrono::milliseconds timeout) const {
  return state_->wait(seen, timeout);
}

Version Table::batch(const std::function<void()>& work) const {
  return state_->batch(work);
}

void Table::dry_run(const std::function<void()>& work) const {
  if (state_->in_batch()) refuse("a batch cannot hold a dry run of one");
  state_->rehearse([&] {
    State::Memos memos;
    struct Restore {
      State::Memos* outer;
      ~Restore() { detail::Internals::rehearsal_memos = outer; }
    } const restore{std::exchange(detail::Internals::rehearsal_memos, &memos)};
    work();
  });
}

struct Roles::State {
  roles::Document document;
};

Roles::Roles(std::string_view text, std::string_view source)
    : state_(std::make_shared<State>(State{roles::read_document(text, std::string(source))})) {}

RolePlan Roles::plan(const Table& table, std::string_view app) const {
  return roles::plan(detail::Internals::of(table), state_->document, app);
}

RolePlan Roles::apply(const Table& table, std::string_view app) const {
  return roles::apply(detail::Internals::of(table), state_->document, app);
}

}  // namespace berth::inline BERTH_ABI
