#include <berth/producer.hpp>

#include <berth/queues.hpp>

#include "intake.hpp"
#include "internals.hpp"
#include "table/records/apps.hpp"
#include "table/records/nodes.hpp"
#include "table/records/policies.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using detail::Internals;
using store::Snapshot;
using store::Transaction;

// Calls `change` with a transaction and the arguments, and commits.
template <class Change, class... Arguments>
Version write(const Table& handle, const Change& change, const Arguments&... arguments) {
  return Internals::of(handle).write(
      [&](Transaction& transaction) { change(transaction, arguments...); });
}

// Rules are parsed before the lock is taken, and must not be stored if a level has gone meanwhile.
// `check` is given a number that stands for the table's levels, and `change` what it returns.
template <class Check, class Change>
Version write_checked(table::SharedTable& table, const Check& check, const Change& change) {
  for (bool is_current = false;;) {
    const std::uint64_t stamp = table.read(table::levels_stamp);
    const auto checked = check(mix(table.serial(), stamp));
    const Version version = table.write([&](Transaction& transaction) {
      is_current = table::levels_stamp(transaction) == stamp;
      if (is_current) change(transaction, checked);
    });
    if (is_current) return version;
  }
}

// A write may finish another writer's level in place of its own, or have its own taken over and
// undone. So it is repeated until it finds nothing to start.
template <class Start, class Subject>
Version write_level(const Table& handle, const Start& start, const Subject& level) {
  for (bool has_started = false;;) {
    const Version version = write(handle, [&](Transaction& transaction) {
      start(transaction, level);
      has_started = table::has_bulk_work(transaction);
    });
    if (!has_started) return version;
  }
}

// The result is valid until the thread's next call.
table::Description describe(const table::SharedTable& table, std::uint64_t levels,
                            const Allocation& allocation) {
  return engine::describe(allocation, levels, [&] { return table.read(engine::level_names); });
}

// The table's own lists follow its history, which a restored dump does not share.
Released in_order(Released released) {
  std::ranges::sort(released.ids);
  return released;
}

// Starts removing something in steps, and returns the containers that went with it.
template <class Start>
Released write_removal(const Table& handle, const Start& start, std::string_view key) {
  Released released;
  released.version = Internals::of(handle).write(
      [&](Transaction& transaction) { start(transaction, key); }, &released.ids);
  return in_order(std::move(released));
}

table::Particulars particulars_of(const table::SharedTable& table, const Allocation& allocation) {
  check_name("the allocation's id", allocation.id);
  for (const auto& id : allocation.evicted) check_name("an evicted id", id);
  if (!allocation.job.empty()) check_name("the job's name", allocation.job);
  if (allocation.limit && allocation.limit->count() < 0) refuse("a limit cannot be negative");
  std::string payload = table::encode_payload(allocation);
  if (!allocation.within.empty()) {
    Allocation canonical = allocation;
    canonical.within = table.read(
        [&](const Snapshot& view) { return engine::scope_name(view, allocation.within); });
    payload = table::encode_payload(canonical);
  }
  std::vector<std::string> clears = allocation.clears;
  if (allocation.clears_labels) clears.emplace_back("labels");
  if (allocation.clears_precedence) clears.emplace_back("precedence");
  return {.id = allocation.id,
          .lease_expiry = allocation.lease_expiry,
          .payload = std::move(payload),
          .clears = std::move(clears),
          .devices = allocation.devices};
}

}  // namespace

Producer::Producer(Table table) : table_(std::move(table)) {}

Version Producer::put_node(const Node& node) {
  return write(table_, table::put_node, node);
}

Version Producer::update_node(const NodeUpdate& update) {
  return write(table_, table::update_node, update);
}

Released Producer::remove_node(std::string_view name) {
  return write_removal(table_, table::start_removing_node, name);
}

Version Producer::put_level(const Level& level) {
  return write_level(table_, table::start_level, level);
}

Version Producer::remove_level(std::string_view name) {
  return write_level(table_, table::start_removing_level, name);
}

Version Producer::put_partition(const Partition& partition) {
  return write(table_, table::put_partition, partition);
}

Admission Producer::put_application(const Application& application) {
  Admission admission;
  Application admitted = application;
  admission.version = write(table_, [&](Transaction& transaction) {
    admission.rejection = Internals::memos_of(table_).mapper.admit(transaction, admitted);
    if (admission.rejection) return;
    table::declare_app(transaction, admitted);
    admission.queue = admitted.queue;
  });
  return admission;
}

Version Producer::put_queues(const QueueRules& rules) {
  return put_queues({.config = rules.text().config, .rules = rules.text().rules});
}

Version Producer::put_queues(const QueueState& state) {
  const engine::QueueChange change(state);
  return write(table_, [&](Transaction& transaction) { change.apply(transaction); });
}

Released Producer::remove_application(std::string_view id) {
  return write_removal(table_, table::start_removing_app, id);
}

Version Producer::allocate(const Allocation& allocation) {
  table::SharedTable& table = Internals::of(table_);
  const store::Key node(allocation.node);
  const auto check = [&](std::uint64_t levels) {
    return std::pair{particulars_of(table, allocation), describe(table, levels, allocation)};
  };
  return write_checked(table, check, [&](Transaction& transaction, const auto& checked) {
    record_allocation(transaction, checked.first, checked.second, node);
  });
}

Version Producer::update(const AllocationUpdate& update) {
  return write(table_, table::update_allocation, update);
}

Released Producer::release(std::string_view id) {
  const store::Key key(id);
  bool found = false;
  Released released;
  released.version = write(table_, [&](Transaction& transaction) {
    const auto allocation = table::allocation_index().find(transaction, key);
    found = static_cast<bool>(allocation);
    if (found) release_allocation(transaction, allocation);
  });
  if (found) released.ids.emplace_back(id);
  return released;
}

Released Producer::release_job(std::string_view name) {
  Released released;
  released.version = write(table_, [&](Transaction& transaction) {
    released.ids = table::start_releasing_job(transaction, name);
  });
  return in_order(std::move(released));
}

Version Producer::confirm(std::string_view id) {
  return write(table_, table::confirm_allocation, id);
}

Released Producer::sync(std::string_view node, const std::vector<Allocation>& allocations,
                        std::optional<Version> as_of) {
  table::SharedTable& table = Internals::of(table_);
  const auto check = [&](std::uint64_t levels) {
    return transformed(allocations, [&](const Allocation& each) {
      if (!each.node.empty() && each.node != node)
        refuse("allocation " + quote(each.id) + " names another node than " + quote(node));
      return table::Sighting{particulars_of(table, each),
                             table::OwnedDescription(describe(table, levels, each))};
    });
  };
  Released released;
  released.version = write_checked(table, check, [&](Transaction& transaction, const auto& wanted) {
    released.ids = table::sync_allocations(transaction, node, wanted, as_of,
                                           Internals::memos_of(table_).releases);
  });
  return in_order(std::move(released));
}

ConstraintChange Producer::put_constraint(const Constraint& constraint) {
  table::SharedTable& table = Internals::of(table_);
  ConstraintChange change;
  const auto check = [&](std::uint64_t) {
    const auto levels = table.read(engine::level_names);
    auto [tree, warnings] = constraint::parse_expression(
        constraint.expression, {.levels = levels, .global = constraint.app.empty()});
    change.warnings = std::move(warnings);
    Constraint canonical = constraint;
    canonical.expression = to_text(tree);
    // The constraint is parsed again for each request, and its canonical text can be the longer.
    check_limit("bytes in an expression", canonical.expression.size(), limits::expression_bytes);
    return canonical;
  };
  change.version = write_checked(table, check, [&](Transaction& transaction, const auto& checked) {
    change.existed = table::put_constraint(transaction, checked);
  });
  return change;
}

ConstraintChange Producer::remove_constraint(const Constraint& constraint) {
  ConstraintChange change;
  change.version = write(table_, [&](Transaction& transaction) {
    change.existed = table::remove_constraint(transaction, constraint);
  });
  return change;
}

Version Producer::put_quota(const Quota& quota) {
  table::SharedTable& table = Internals::of(table_);
  table::QuotaShortfall shortfall;
  if (!table.in_batch() &&
      table.read([&](const Snapshot& view) { return table::is_dear_to_count(view, quota); })) {
    std::string ticket;
    table.write([&](Transaction& transaction) { ticket = table::stage_quota(transaction, quota); });
    shortfall = table.read_at_length(
        [&](const Snapshot& view) { return table::measure_shortfall(view, ticket); });
  }
  return table.write(
      [&](Transaction& transaction) { table::put_quota(transaction, quota, shortfall); });
}

Version Producer::put_budget(const Budget& budget) {
  return write(table_, table::put_budget, engine::parse_budget(budget));
}

Version Producer::remove_quota(std::string_view name) {
  return write(table_, table::remove_quota, name);
}

Version Producer::remove_budget(std::string_view name) {
  return write(table_, table::remove_budget, name);
}

Asked Producer::ask(std::string_view app, const std::vector<ResourceRequest>& requests) {
  table::SharedTable& table = Internals::of(table_);
  // A partition, once declared, stays: so only the levels can differ under the lock.
  const auto check = [&](std::uint64_t) {
    return table.read([&](const Snapshot& view) { return engine::check_ask(view, app, requests); });
  };
  Asked asked;
  asked.version = write_checked(table, check, [&](Transaction& transaction, const auto& checked) {
    asked.warnings = checked.warnings;
    for (const auto& entry : checked.entries) table::put_ask(transaction, app, entry);
  });
  return asked;
}

Asked Producer::submit(const Job& job) {
  table::SharedTable& table = Internals::of(table_);
  Asked asked;
  const auto check = [&](std::uint64_t) {
    Job checked = job;
    asked.warnings =
        table.read([&](const Snapshot& view) { return engine::check_job(view, checked); });
    return checked;
  };
  const auto store = [&] { return write_checked(table, check, table::put_job); };
  if (job.options.dry_run) table.rehearse(store);
  asked.version = job.options.dry_run ? table_.version() : store();
  return asked;
}

Version Producer::reserve(const Reservation& reservation) {
  return write(table_, table::put_reservation, engine::check_reservation(reservation));
}

Version Producer::mark_served(std::string_view app) {
  return write(table_, [&](Transaction& transaction) {
    if (const auto record = table::app_index().find(transaction, app))
      table::mark_served(transaction, record);
  });
}

Asked Producer::ask_at(std::string_view app, const ResourceRequest& common,
                       const std::vector<std::string>& hosts,
                       const std::vector<std::string>& racks) {
  const auto locate = [&](const std::string& name) {
    return Host{name, table_.node(name).value_or(NodeState()).node.rack};
  };
  return ask(app, requests_at(common, transformed(hosts, locate), racks));
}

}  // namespace berth::inline BERTH_ABI
