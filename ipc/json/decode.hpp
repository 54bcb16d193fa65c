#pragma once

// These functions decode JSON into the library's plain values, by their tables of fields. Only
// types are checked here: what a name or an expression may be is for the library to say.

#include <berth/error.hpp>

#include <algorithm>
#include <limits>

#include "fields.hpp"
#include "json_reader.hpp"

namespace berth::json {

// A Value gives typed access to JSON. The wrong type throws an Error that names the field.
using Value = JsonValue;

class Reader {
 public:
  // Throws unless the line is one JSON object.
  Value read(std::string_view line);

 private:
  simdjson::dom::parser parser_;
};

// This is an object whose fields have fixed names. A null field counts as absent, except to find().
class Fields {
 public:
  // Throws for a field that comes twice or is not `known`: lists of names, separated by spaces.
  Fields(const Value& object, std::initializer_list<std::string_view> known);

  [[nodiscard]] const Value* find(std::string_view name) const;
  [[nodiscard]] const Value* given(std::string_view name) const;
  [[nodiscard]] const Value& required(std::string_view name) const;
  // Returns the names of the fields that are given as false, 0, "", [] or {}.
  [[nodiscard]] std::vector<std::string> blank_names() const;

  // Throws if any of `names` is given, since `other` is.
  void forbid(std::string_view names, std::string_view other) const;

  // This returns an empty value if the field is absent.
  template <class Target>
  [[nodiscard]] Target get(std::string_view name) const;
  [[nodiscard]] std::string text(std::string_view name) const { return required(name).string(); }

 private:
  std::vector<Value> values_;
};

[[noreturn]] void reject_repeated(const Value& member);

// Returns the error with the item's position in front: "ops[2]: ...".
Error error_in(std::string_view list, std::size_t index, const Error& error);

// Returns what `decode_item` makes of each item of a list.
template <class Decoder>
auto decode_each(const Value& list, std::size_t limit, const Decoder& decode_item) {
  std::vector<decltype(decode_item(list))> results;
  for (const Value& item : list.items(limit)) {
    try {
      results.push_back(decode_item(item));
    } catch (const Error& error) {
      throw error_in(list.name(), results.size(), error);
    }
  }
  return results;
}

// The limit is some 270 years, so that every time is also a count of nanoseconds in 64 bits.
inline constexpr std::int64_t latest_ms = 8'500'000'000'000;

// The library takes both kinds of selector as text. In JSON one is a string and one an object.
bool is_json_selector(std::string_view selector);

// Returns the names of the record's fields that pass the test, separated by spaces.
template <class Record, class Test = bool (*)(const Field&)>
std::string names_of(Test test = [](const Field&) { return true; }) {
  std::string names;
  for_each_row<Record>([&](const auto& row) {
    const bool is_second_form =
        row.field.may_be_percent && names.find(row.field.name) != std::string::npos;
    if (!test(row.field) || is_second_form) return;
    const bool is_grant = row.field.form == Field::Form::flattened;
    names.append(names.empty() ? "" : " ").append(is_grant ? names_of<Grant>() : row.field.name);
  });
  // Kubernetes' times say when to evict, which a taint never does here. They are not kept.
  if (std::is_same_v<Record, Taint>) names += " timeAdded";
  if (std::is_same_v<Record, Toleration>) names += " tolerationSeconds";
  return names;
}

template <Described Record>
Record decode_fields(const Fields& given);

// Decodes an object that has no other fields.
template <Described Record>
Record decode_object(const Value& value) {
  static const std::string names = names_of<Record>();
  return decode_fields<Record>({value, {names}});
}

// Returns the place of the value among the spellings.
std::size_t decode_choice(const Value& value, std::span<const std::string_view> spellings);

// Reads "25%".
Quantity decode_percent(const Value& value);

void decode(const Value& value, bool& flag, const Field& field);
void decode(const Value& value, std::string& text, const Field& field);
void decode(const Value& value, Labels& labels, const Field& field);

template <class Target>
void decode(const Value& value, Target& target, const Field& field) {
  if constexpr (std::is_enum_v<Target>) {
    target = static_cast<Target>(decode_choice(value, spellings<Target>));
  } else if constexpr (std::is_integral_v<Target>) {
    using Limits = std::numeric_limits<Target>;
    const auto most = static_cast<std::int64_t>(std::min<std::uint64_t>(Limits::max(), INT64_MAX));
    target = static_cast<Target>(
        value.integer(std::max<std::int64_t>(Limits::min(), field.least), most));
  } else if constexpr (std::is_same_v<Target, Quantity>) {
    target = field.may_be_percent ? decode_percent(value) : value.quantity();
  } else if constexpr (Described<Target>) {
    target = decode_object<Target>(value);
  } else {
    target = Target(
        std::chrono::milliseconds(value.integer(std::max(field.least, -latest_ms), latest_ms)));
  }
}

template <class Item>
void decode(const Value& value, std::vector<Item>& items, const Field& field) {
  if constexpr (Described<Item>) {
    items = decode_each(value, field.limit, decode_object<Item>);
  } else {
    for (const Value& item : value.items(field.limit)) decode(item, items.emplace_back(), field);
  }
}

template <class Item>
void decode(const Value& value, std::map<std::string, Item, std::less<>>& items,
            const Field& field) {
  for (const Value& member : value.members(field.limit)) {
    const auto [entry, is_new] = items.try_emplace(std::string(member.name()));
    if (!is_new) reject_repeated(member);
    decode(member, entry->second, {.limit = field.limit});
  }
}

// As in Kubernetes, an empty string is no choice.
template <class Inner>
void decode(const Value& value, std::optional<Inner>& optional, const Field& field) {
  if (!std::is_enum_v<Inner> || !value.text().empty()) decode(value, optional.emplace(), field);
}

template <Described Record>
Record decode_fields(const Fields& given) {
  Record record;
  const auto decode_one = [&]<class Member>(const Field& field, Member& member) {
    if constexpr (std::is_same_v<Member, std::optional<Grant>>) {
      bool has_any = false;
      for_each_row<Grant>(
          [&](const auto& row) { has_any = has_any || given.given(row.field.name); });
      if (has_any) member = decode_fields<Grant>(given);
    } else if (field.is_required) {
      decode(given.required(field.name), member, field);
    } else if (const Value* value = given.given(field.name)) {
      // Of the two members that share a name, the percentage is the optional one.
      const bool is_percent = std::is_same_v<Member, std::optional<Quantity>>;
      if (!field.may_be_percent || value->is_text() == is_percent) decode(*value, member, field);
    }
  };
  for_each_field(decode_one, record);
  return record;
}

template <class Target>
Target Fields::get(std::string_view name) const {
  Target target{};
  if (const Value* value = given(name)) decode(*value, target, Field());
  return target;
}

// These add what a table of fields cannot say. An allocation's `node` may be absent.
Allocation decode_allocation(const Fields& fields);
NodeUpdate decode_node(const Fields& fields);
AllocationFilter decode_filter(const Fields& fields);

}  // namespace berth::json
