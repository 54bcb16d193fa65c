#pragma once

// A struct's fields are described once, in a table of fields.hpp. JSON in both directions, the
// stored form, copies between structs, cache keys and Python's keywords are all loops over it.
//
// A row's accessor fits any struct that has a member of that name. So one table serves a Request
// and an Allocation, or a Node and a NodeUpdate, and a loop passes over the rows that one lacks.

#include <berth/limits.hpp>

#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace berth {

// Where a field is stored. Within a part, fields are stored in the order of their rows, and one
// that is missing at the end has its default. So a new field's row is the last of its part.
namespace part {
inline constexpr unsigned key = 1;
inline constexpr unsigned value = 2;
inline constexpr unsigned facts = 4;   // A container's class has these,
inline constexpr unsigned rules = 8;   // and classes share these.
inline constexpr unsigned own = 16;    // Each allocation has these to itself.
inline constexpr unsigned other = 32;  // The record's own code keeps it, or nothing does.
inline constexpr unsigned any = ~0U;
}  // namespace part

struct Field {
  enum class Form : std::uint8_t {
    plain,
    selector,   // It is a string or an object in JSON, and text in the library.
    exists,     // It is a toleration's operator in JSON, and a flag in the library.
    flattened,  // Its own fields stand among its owner's in JSON.
  };

  std::string_view name{};  // In JSON and in Python. By default it is the member's.
  unsigned part = part::value;
  bool is_required = false;  // JSON must give it, and always shows it.
  bool is_shown = false;     // JSON shows it even if it has its default.
  Form form = Form::plain;
  std::size_t limit = limits::gang_members;  // The most items that JSON may give.
  std::int64_t least = INT64_MIN;            // The least number that JSON may give.
  bool is_for_placing = false;               // A query does not take it.
  bool admits_nodes = false;    // It opens nodes to a container, so a repeat cannot leave it out.
  bool may_be_percent = false;  // Two members share its name: amounts, and a percentage.
};

template <class Accessor>
struct Row {
  constexpr Row(Accessor accessor, std::string_view member, Field its_field)
      : of(accessor), field(its_field) {
    if (field.name.empty()) field.name = member;
  }
  template <class Record>
  static constexpr bool is_of = std::is_invocable_v<Accessor, Record&>;

  Accessor of;
  Field field;
};

#define BERTH_FIELD(member, ...)                                                        \
  Row([](auto& record) -> decltype((record.member)) { return record.member; }, #member, \
      Field{__VA_ARGS__})

// A tuple of rows, for each struct that has a table.
template <class Record>
inline constexpr auto field_table = nullptr;
template <class Record>
concept Described = !std::is_null_pointer_v<decltype(field_table<std::remove_const_t<Record>>)>;

// Calls `visit(row)` for each of the record's fields that is stored in one of those parts.
template <class Record, unsigned Parts = part::any, class Visit>
constexpr void for_each_row(const Visit& visit) {
  using Plain = std::remove_const_t<Record>;
  const auto visit_row = [&]<std::size_t Number>(std::integral_constant<std::size_t, Number>) {
    constexpr const auto& row = std::get<Number>(field_table<Plain>);
    if constexpr ((row.field.part & Parts) != 0 && row.template is_of<Plain>) visit(row);
  };
  [&]<std::size_t... Numbers>(std::index_sequence<Numbers...>) {
    (visit_row(std::integral_constant<std::size_t, Numbers>()), ...);
  }(std::make_index_sequence<std::tuple_size_v<decltype(field_table<Plain>)>>());
}

// Calls `visit(field, members...)` for each field of those parts that all the records have.
template <unsigned Parts = part::any, class Visit, class First, class... Others>
constexpr void for_each_field(const Visit& visit, First& first, Others&... others) {
  for_each_row<First, Parts>([&]<class Accessor>(const Row<Accessor>& row) {
    if constexpr ((std::is_invocable_v<Accessor, Others&> && ...))
      visit(row.field, row.of(first), row.of(others)...);
  });
}

// Converts to any member's type, so the most of them that initialise a struct count its members.
struct AnyMember {
  template <class Type>
  operator Type&() const&&;
};
template <class Record, class... Members>
consteval std::size_t count_members() {
  if constexpr (requires { Record{Members()..., AnyMember()}; }) {
    return count_members<Record, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

template <class Record, unsigned Parts = part::any>
consteval std::size_t count_rows() {
  std::size_t rows = 0;
  for_each_row<Record, Parts>([&](const auto&) { ++rows; });
  return rows;
}

// Whether each member has a row, but for so many that are not fields.
template <class Record>
consteval bool has_every_row(std::size_t others = 0) {
  return count_rows<Record>() + others == count_members<Record>();
}

// Gives a struct its table, and fails the build if one of its members has no row.
#define BERTH_FIELDS(Record, ...)                                      \
  template <>                                                          \
  inline constexpr auto field_table<Record> = std::tuple{__VA_ARGS__}; \
  static_assert(has_every_row<Record>(), "a member of " #Record " has no row")

}  // namespace berth
