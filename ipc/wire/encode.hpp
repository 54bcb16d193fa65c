#pragma once

// From the library's plain values to fields. A record is written as its operation reads it.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/scheduler.hpp>

#include "writer.hpp"

namespace berth::wire {

// What opens every good reply: `ok` and `version`.
Writer reply_header(Version version);

void encode_node(Writer& out, const Node& node);
void encode_application(Writer& out, const Application& application);
void encode_queues(Writer& out, const QueueState& state);
void encode_allocation(Writer& out, const Allocation& allocation);
void encode_constraint_key(Writer& out, const Constraint& constraint);
void encode_constraint(Writer& out, const Constraint& constraint);
void encode_quota(Writer& out, const Quota& quota);
void encode_budget(Writer& out, const Budget& budget);
void encode_resource_request(Writer& out, const ResourceRequest& entry);

void encode_node_state(Writer& out, const NodeState& state);
void encode_node_set(Writer& out, const NodeSet& nodes);
void encode_top(Writer& out, const TopNodes& top);
void encode_columns(Writer& out, const Columns& columns, std::size_t counts);
void encode_reason(Writer& out, const Reason& reason);
void encode_violation(Writer& out, const Violation& violation);
void encode_moves(Writer& out, const Moves& moves);
void encode_explanation(Writer& out, const Explanation& explanation);
void encode_outcome(Writer& out, const Outcome& outcome);

}  // namespace berth::wire
