#pragma once

// From the library's plain values to fields. A record is written as its operation reads it.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/role_plan.hpp>
#include <berth/scheduler.hpp>

#include "json_writer.hpp"

namespace berth::wire {

// What opens every good reply: `ok` and `version`.
JsonWriter reply_header(Version version);

void encode_node(JsonWriter& out, const Node& node);
void encode_level(JsonWriter& out, const Level& level);
void encode_partition(JsonWriter& out, const Partition& partition);
void encode_application(JsonWriter& out, const Application& application);
void encode_queues(JsonWriter& out, const QueueState& state);
void encode_allocation(JsonWriter& out, const Allocation& allocation);
void encode_constraint_key(JsonWriter& out, const Constraint& constraint);
void encode_constraint(JsonWriter& out, const Constraint& constraint);
void encode_quota(JsonWriter& out, const Quota& quota);
void encode_budget(JsonWriter& out, const Budget& budget);
void encode_resource_request(JsonWriter& out, const ResourceRequest& entry);

void encode_node_state(JsonWriter& out, const NodeState& state);
void encode_quota_state(JsonWriter& out, const QuotaState& state);
void encode_budget_state(JsonWriter& out, const BudgetState& state);
void encode_pending(JsonWriter& out, const Pending& pending);
void encode_stats(JsonWriter& out, const Stats& stats);
void encode_role_plan(JsonWriter& out, const RolePlan& plan, bool is_applied);
void encode_node_set(JsonWriter& out, const NodeSet& nodes);
void encode_top(JsonWriter& out, const TopNodes& top);
void encode_columns(JsonWriter& out, const Columns& columns, std::size_t counts);
void encode_reason(JsonWriter& out, const Reason& reason);
void encode_violation(JsonWriter& out, const Violation& violation);
void encode_moves(JsonWriter& out, const Moves& moves);
void encode_explanation(JsonWriter& out, const Explanation& explanation);
void encode_outcome(JsonWriter& out, const Outcome& outcome);

}  // namespace berth::wire
