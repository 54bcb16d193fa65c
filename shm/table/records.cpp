#include "records.hpp"

#include <utility>

#include "allocations.hpp"
#include "apps.hpp"
#include "asks.hpp"
#include "budgets.hpp"
#include "nodes.hpp"
#include "policies.hpp"
#include "queues.hpp"
#include "quotas.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

std::optional<Change> unfinished_job(const Snapshot& view) {
  const Job job = view.get(root[&Root::job]);
  switch (job.kind) {
    case Job::Kind::remove_node:
      return Change{.event = Event::node_removed, .subject = key_of(view, job.node)};
    case Job::Kind::remove_app:
      return Change{.event = Event::app_removed, .subject = key_of(view, job.app)};
    case Job::Kind::build_level:
      return Change{.event = Event::level, .subject = level_at(view, scope_count(view))};
    default:
      return std::nullopt;
  }
}

}  // namespace

Remainder for_each_record(const Snapshot& view, const VisitRecord& visit) {
  const auto give = [&](Event event, auto record) {
    visit({.event = event, .subject = std::move(record)});
  };
  for (const Level& level : levels(view)) give(Event::level, level);
  for (const Partition& partition : all_partitions(view)) give(Event::partition, partition);
  for (const auto node : node_index().in_order_of_key(view)) {
    give(Event::node, read_node(view, node));
  }
  for (const auto app : app_index().in_order_of_key(view)) {
    if (is_declared(view, app)) give(Event::app, read_app(view, app));
  }
  for (const Constraint& constraint : all_constraints(view)) give(Event::constraint, constraint);
  for (const auto allocation : allocation_index().in_order_of_key(view)) {
    visit({.event = Event::allocation,
           .subject = read_allocation(view, allocation),
           .version = view.get(allocation[&AllocationRecord::version])});
  }
  for (const auto quota : quota_index().by_name(view)) give(Event::quota, read_quota(view, quota));
  for (const auto budget : budget_index().by_name(view)) {
    give(Event::budget, read_budget(view, budget).budget);
  }
  for (Ask& ask : all_asks(view, {}, Times::included)) give(Event::ask, std::move(ask));
  for (std::string& app : served_apps(view)) give(Event::served, std::move(app));
  // Last, since the rules would refuse what undeclared applications had before them.
  if (auto queues = queue_state(view)) {
    const std::vector<std::string> created = std::exchange(queues->created, {});
    give(Event::queue_rules, *queues);
    for (const auto& path : created) give(Event::queue_created, QueueState{.created = {path}});
  }
  const Busy totals = view.get(busy);
  return {.placements = totals.placements,
          .conflicts = totals.conflicts,
          .asks = totals.asks.size,
          .unfinished = unfinished_job(view)};
}

}  // namespace berth::table
