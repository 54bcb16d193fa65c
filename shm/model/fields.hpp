#pragma once

// The tables of fields, as field_table.hpp describes them, and the spellings of enumerators.

#include <berth/cluster.hpp>
#include <berth/job.hpp>
#include <berth/request.hpp>
#include <berth/resource_request.hpp>

#include "field_table.hpp"
#include "taints.hpp"

namespace berth {

// Each list is in the order of the enumerators.
template <class Enum>
inline constexpr auto spellings = nullptr;
template <std::size_t Count>
using Spellings = std::array<std::string_view, Count>;

template <>
inline constexpr Spellings<3> spellings<TaintEffect> = effect_names;
template <>
inline constexpr Spellings<3> spellings<Locality>{"NODE_LOCAL", "RACK_LOCAL", "OFF_SWITCH"};
template <>
inline constexpr Spellings<4> spellings<Strategy>{"first-fit", "pack", "balance", "least-waste"};
template <>
inline constexpr Spellings<2> spellings<VictimOrder>{"fewest", "kubernetes"};
template <>
inline constexpr Spellings<2> spellings<Goal>{"violations", "pack"};
template <>
inline constexpr Spellings<2> spellings<NodePolicy>{"Honor", "Ignore"};
template <>
inline constexpr Spellings<2> spellings<ExecutionType>{"GUARANTEED", "OPPORTUNISTIC"};
template <>
inline constexpr Spellings<2> spellings<bool>{"Equal", "Exists"};

// clang-format off

// ---- Containers

BERTH_FIELDS(Spread,
  BERTH_FIELD(scope, .is_required = true),
  BERTH_FIELD(tag, .is_required = true),
  BERTH_FIELD(max_skew, .is_shown = true),
  BERTH_FIELD(soft),
  BERTH_FIELD(min_domains),
  BERTH_FIELD(node_affinity_policy),
  BERTH_FIELD(node_taints_policy));

BERTH_FIELDS(Preference,
  BERTH_FIELD(expression, .is_required = true),
  BERTH_FIELD(weight, .is_shown = true));

BERTH_FIELDS(Toleration,
  BERTH_FIELD(key),
  BERTH_FIELD(exists, .name = "operator", .is_shown = true, .form = Field::Form::exists),
  BERTH_FIELD(value),
  BERTH_FIELD(effect));

BERTH_FIELDS(Grant,
  BERTH_FIELD(locality, .is_required = true),
  BERTH_FIELD(priority, .is_shown = true),
  BERTH_FIELD(request_id, .is_shown = true));

// The precedence is the first fact, so that a preemption can read it without the others.
inline constexpr std::tuple container_fields{
  BERTH_FIELD(id, .part = part::key, .is_required = true),
  BERTH_FIELD(precedence, .part = part::facts, .is_for_placing = true),
  BERTH_FIELD(app, .part = part::facts, .is_shown = true),
  BERTH_FIELD(node, .part = part::other, .is_shown = true),
  BERTH_FIELD(tags, .part = part::facts, .is_shown = true),
  BERTH_FIELD(resources, .part = part::facts, .is_shown = true, .limit = limits::resources),
  BERTH_FIELD(labels, .part = part::facts, .limit = limits::container_labels),
  BERTH_FIELD(devices, .part = part::other, .limit = limits::resources),
  BERTH_FIELD(expression, .part = part::rules),
  BERTH_FIELD(selector, .part = part::rules, .form = Field::Form::selector),
  BERTH_FIELD(bootstrap, .part = part::rules),
  BERTH_FIELD(guard, .part = part::rules, .is_for_placing = true),
  BERTH_FIELD(partition, .part = part::rules, .admits_nodes = true),
  BERTH_FIELD(spread, .part = part::rules, .limit = limits::preferences),
  BERTH_FIELD(prefer, .part = part::rules, .limit = limits::preferences, .is_for_placing = true),
  BERTH_FIELD(strategy, .part = part::rules, .is_for_placing = true),
  BERTH_FIELD(score, .part = part::rules),
  BERTH_FIELD(tolerations, .part = part::rules, .limit = limits::taints, .admits_nodes = true),
  BERTH_FIELD(ignore_cordon, .part = part::other),
  BERTH_FIELD(grant, .name = "locality", .part = part::own, .form = Field::Form::flattened),
  BERTH_FIELD(replaced_itself, .part = part::own),
  BERTH_FIELD(within, .part = part::own),
  BERTH_FIELD(evicted, .part = part::own, .limit = SIZE_MAX),
  BERTH_FIELD(started, .name = "started_ms", .part = part::own),
  BERTH_FIELD(job, .part = part::own),
  BERTH_FIELD(limit, .name = "limit_ms", .part = part::own, .least = 0),
  BERTH_FIELD(spare, .part = part::own),
  BERTH_FIELD(lease_expiry, .name = "lease_expiry_ms", .part = part::other, .least = 1)};

template <> inline constexpr auto field_table<Request> = container_fields;
template <> inline constexpr auto field_table<Allocation> = container_fields;
template <> inline constexpr auto field_table<AllocationUpdate> = container_fields;
static_assert(has_every_row<Request>(), "a member of Request has no row");
static_assert(has_every_row<Allocation>(3), "a member of Allocation, but for `clears`, has no row");
static_assert(count_rows<Request, part::facts | part::rules>() ==
              count_rows<Allocation, part::facts | part::rules>(), "only one has a stored field");
static_assert(has_every_row<AllocationUpdate>(), "a member of AllocationUpdate has no row");

// ---- The other records

BERTH_FIELDS(Taint,
  BERTH_FIELD(key, .is_required = true),
  BERTH_FIELD(value),
  BERTH_FIELD(effect, .is_required = true));

BERTH_FIELDS(Node,
  BERTH_FIELD(name, .part = part::key, .is_required = true),
  BERTH_FIELD(rack, .is_shown = true),
  BERTH_FIELD(partition),
  BERTH_FIELD(labels, .is_shown = true, .limit = limits::labels),
  BERTH_FIELD(capacity, .is_shown = true, .limit = limits::resources),
  BERTH_FIELD(schedulable, .is_shown = true),
  BERTH_FIELD(devices, .limit = limits::resources),
  BERTH_FIELD(taints, .limit = limits::taints));
template <> inline constexpr auto field_table<NodeUpdate> = field_table<Node>;
static_assert(has_every_row<NodeUpdate>(1), "a member of NodeUpdate, but for one, has no row");

BERTH_FIELDS(Level,
  BERTH_FIELD(name, .part = part::key, .is_required = true),
  BERTH_FIELD(label, .is_required = true));

BERTH_FIELDS(Partition,
  BERTH_FIELD(name, .part = part::key, .is_required = true),
  BERTH_FIELD(exclusive, .is_required = true));

BERTH_FIELDS(Application,
  BERTH_FIELD(id, .part = part::key, .is_required = true),
  BERTH_FIELD(tags, .is_shown = true),
  BERTH_FIELD(user),
  BERTH_FIELD(groups),
  BERTH_FIELD(name),
  BERTH_FIELD(queue),
  BERTH_FIELD(mapped));

BERTH_FIELDS(QueueState,
  BERTH_FIELD(config),
  BERTH_FIELD(rules),
  BERTH_FIELD(created, .part = part::other, .limit = limits::queues));

BERTH_FIELDS(Constraint,
  BERTH_FIELD(app, .part = part::key),
  BERTH_FIELD(source_tags, .part = part::key),
  BERTH_FIELD(name, .part = part::key),
  BERTH_FIELD(expression, .is_shown = true));

BERTH_FIELDS(Quota,
  BERTH_FIELD(name, .part = part::key, .is_required = true),
  BERTH_FIELD(app),
  BERTH_FIELD(app_tag),
  BERTH_FIELD(queue),
  BERTH_FIELD(resources, .limit = limits::resources, .may_be_percent = true),
  BERTH_FIELD(guaranteed, .part = part::own, .limit = limits::resources, .may_be_percent = true),
  BERTH_FIELD(resources_percent, .name = "resources", .part = part::own, .may_be_percent = true),
  BERTH_FIELD(guaranteed_percent, .name = "guaranteed", .part = part::own, .may_be_percent = true));

BERTH_FIELDS(Budget,
  BERTH_FIELD(name, .part = part::key, .is_required = true),
  BERTH_FIELD(target, .is_required = true),
  BERTH_FIELD(min_running, .is_shown = true),
  BERTH_FIELD(strict),
  BERTH_FIELD(disruptions_allowed));

BERTH_FIELDS(ResourceRequest,
  BERTH_FIELD(priority, .part = part::key, .is_shown = true),
  BERTH_FIELD(id, .part = part::key, .is_shown = true),
  BERTH_FIELD(name, .part = part::key, .is_required = true),
  BERTH_FIELD(count, .part = part::other, .is_required = true, .least = 0),
  BERTH_FIELD(resources, .limit = limits::resources),
  BERTH_FIELD(relax_locality),
  BERTH_FIELD(partition),
  BERTH_FIELD(execution_type),
  BERTH_FIELD(locality_wait, .name = "locality_wait_ms"),
  BERTH_FIELD(tags),
  BERTH_FIELD(expression),
  BERTH_FIELD(asked, .name = "asked_ms", .part = part::other),
  BERTH_FIELD(tolerations, .limit = limits::taints));

BERTH_FIELDS(Ask,
  BERTH_FIELD(app, .part = part::key, .is_required = true),
  BERTH_FIELD(requests, .is_required = true, .limit = limits::ask_entries));

// ---- The arguments of operations

BERTH_FIELDS(PlaceOptions,
  BERTH_FIELD(dry_run),
  BERTH_FIELD(lease, .name = "lease_ms", .least = 1),
  BERTH_FIELD(evict),
  BERTH_FIELD(within),
  BERTH_FIELD(compact),
  BERTH_FIELD(preempt),
  BERTH_FIELD(may_evict),
  BERTH_FIELD(evict_on_node_only),
  BERTH_FIELD(victim_order),
  BERTH_FIELD(job),
  BERTH_FIELD(limit, .name = "limit_ms", .least = 0));

BERTH_FIELDS(MoveOptions, BERTH_FIELD(node), BERTH_FIELD(dry_run));
BERTH_FIELDS(Count, BERTH_FIELD(scope), BERTH_FIELD(tag, .is_required = true));

BERTH_FIELDS(DrainOptions,
  BERTH_FIELD(node),
  BERTH_FIELD(rack),
  BERTH_FIELD(dry_run),
  BERTH_FIELD(time_limit, .name = "time_limit_ms", .least = 0));

BERTH_FIELDS(RebalanceOptions,
  BERTH_FIELD(goal, .is_required = true),
  BERTH_FIELD(max_moves),
  BERTH_FIELD(dry_run),
  BERTH_FIELD(time_limit, .name = "time_limit_ms", .least = 0));

BERTH_FIELDS(ScheduleOptions,
  BERTH_FIELD(app),
  BERTH_FIELD(node),
  BERTH_FIELD(limit),
  BERTH_FIELD(dry_run),
  BERTH_FIELD(now, .name = "now_ms"),
  BERTH_FIELD(reclaim),
  BERTH_FIELD(overdue, .name = "overdue_ms", .least = 0));

BERTH_FIELDS(AllocationFilter,
  BERTH_FIELD(app),
  BERTH_FIELD(node),
  BERTH_FIELD(rack),
  BERTH_FIELD(tag),
  BERTH_FIELD(since),
  BERTH_FIELD(violating),
  BERTH_FIELD(with_spread),
  BERTH_FIELD(job));

BERTH_FIELDS(NodeFilter,
  BERTH_FIELD(name),
  BERTH_FIELD(rack),
  BERTH_FIELD(selector, .form = Field::Form::selector));

// ---- Jobs

BERTH_FIELDS(JobMember,
  BERTH_FIELD(request, .part = part::other, .form = Field::Form::flattened),
  BERTH_FIELD(count, .is_shown = true),
  BERTH_FIELD(ids),
  BERTH_FIELD(node),
  BERTH_FIELD(min_count));

BERTH_FIELDS(Job,
  BERTH_FIELD(name, .name = "job", .part = part::key, .is_required = true),
  BERTH_FIELD(members, .part = part::other),
  BERTH_FIELD(options, .part = part::other, .form = Field::Form::flattened),
  BERTH_FIELD(submitted, .name = "submitted_ms"),
  BERTH_FIELD(sequence));

BERTH_FIELDS(Hold,
  BERTH_FIELD(node, .is_required = true),
  BERTH_FIELD(resources, .is_shown = true, .limit = limits::resources),
  BERTH_FIELD(count, .least = 1));

BERTH_FIELDS(Reservation,
  BERTH_FIELD(partition, .part = part::key),
  BERTH_FIELD(job, .is_required = true),
  BERTH_FIELD(at, .name = "at_ms"),
  BERTH_FIELD(precedence),
  BERTH_FIELD(holds));

// clang-format on

}  // namespace berth
