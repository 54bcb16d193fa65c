#pragma once

// These write the library's plain values as JSON. A record is written as its operation reads it.

#include <berth/role_plan.hpp>
#include <berth/scheduler.hpp>

#include "decode.hpp"
#include "json_writer.hpp"

namespace berth::json {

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
    encode_field(out, field, value.time_since_epoch());
  } else if constexpr (std::is_same_v<Value, std::chrono::milliseconds>) {
    // C++ can store a time that JSON would refuse, such as Instant::max(), and a dump must restore.
    out.field(field.name, std::clamp(value.count(), std::max(field.least, -latest_ms), latest_ms));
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

// A record's state is its fields, and what the table knows beside them.
void encode(JsonWriter& out, const NodeState& state);
void encode(JsonWriter& out, const QuotaState& state);
void encode(JsonWriter& out, const BudgetState& state);
void encode(JsonWriter& out, const JobState& state);
void encode(JsonWriter& out, const Pending& pending);
void encode(JsonWriter& out, const QueueShare& queue);
void encode(JsonWriter& out, const Reason& reason);
void encode(JsonWriter& out, const Violation& violation);

// This lets JsonWriter::objects choose among the overloads above.
inline constexpr auto encode_item = [](JsonWriter& out, const auto& item) { encode(out, item); };

// This is what an operation answers when it succeeds. In a batch, it takes the batch's version.
struct Result {
  Version version = 0;
  JsonWriter fields{};
  bool aborts_batch = false;

  // Returns the whole reply, which starts with `ok` and `version`.
  [[nodiscard]] std::string line() const;
};

template <class Item>
Result result_of(std::string_view name, const Listing<Item>& listing) {
  Result result{listing.version};
  result.fields.objects(name, listing.items, encode_item);
  return result;
}

Result result_of(const NodeSet& nodes);
Result result_of(const TopNodes& top);
Result result_of(const Columns& columns, std::size_t counts);
Result result_of(const Explanation& explanation);
Result result_of(const Outcome& outcome);
Result result_of(const Moves& moves);
Result result_of(const Scheduled& scheduled);
Result result_of(const RolePlan& plan, bool is_applied);
Result result_of(const Stats& stats);

}  // namespace berth::json
