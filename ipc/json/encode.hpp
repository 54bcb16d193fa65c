#pragma once

// These write the library's plain values as JSON. A record is written as its operation reads it.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/role_plan.hpp>
#include <berth/scheduler.hpp>

#include "decode.hpp"
#include "json_writer.hpp"

namespace berth::json {

// Starts a successful reply, with `ok` and `version`.
JsonWriter reply_header(Version version);

// Writes the record's fields of those parts, leaving out those that have their defaults.
template <Described Record, unsigned Parts = part::any>
void encode(JsonWriter& out, const Record& record);

void encode_field(JsonWriter& out, const Field& field, bool flag);
void encode_field(JsonWriter& out, const Field& field, const std::string& text);
void encode_field(JsonWriter& out, const Field& field, const Labels& labels);
// A quantity by itself is a percentage.
void encode_field(JsonWriter& out, const Field& field, Quantity percent);

template <class Value>
void encode_field(JsonWriter& out, const Field& field, const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    out.field(field.name, spellings<Value>.at(static_cast<std::size_t>(value)));
  } else if constexpr (std::is_same_v<Value, Instant>) {
    // C++ can store a time that JSON would refuse, such as Instant::max(), and a dump must restore.
    out.field(field.name, std::clamp(value.time_since_epoch().count(),
                                     std::max(field.least, -latest_ms), latest_ms));
  } else if constexpr (std::is_same_v<Value, std::chrono::milliseconds>) {
    out.field(field.name, value.count());
  } else if constexpr (Described<Value>) {
    encode(out, value);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) encode_field(out, field, *value);
  } else if constexpr (requires { requires Described<typename Value::value_type>; }) {
    out.objects(field.name, value, encode<typename Value::value_type>);
  } else {
    out.field(field.name, value);
  }
}

template <Described Record, unsigned Parts>
void encode(JsonWriter& out, const Record& record) {
  static const Record defaults;
  const auto encode_one = [&](const Field& field, const auto& value, const auto& usual) {
    if (field.is_required || field.is_shown || value != usual) encode_field(out, field, value);
  };
  for_each_field<Parts>(encode_one, record, defaults);
}

void encode_node_state(JsonWriter& out, const NodeState& state);
void encode_quota_state(JsonWriter& out, const QuotaState& state);
void encode_budget_state(JsonWriter& out, const BudgetState& state);
void encode_pending(JsonWriter& out, const Pending& pending);
void encode_job_state(JsonWriter& out, const JobState& state);
void encode_queue_share(JsonWriter& out, const QueueShare& queue);
void encode_scheduled(JsonWriter& out, const Scheduled& scheduled);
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

}  // namespace berth::json
