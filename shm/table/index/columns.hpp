#pragma once

// Columns that count nodes: for one thing that a node can have, its count on every node, in every
// rack and in every domain of every level. A column exists while it counts anything.

#include <berth/cluster.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "table/layout.hpp"

namespace berth::table {

// The first byte of a column's key. After it come `owner`, a NUL and `name`.
enum class ColumnKind : char {
  cordoned = 'c',
  label_key = 'k',  // nodes that have the key `owner`
  label = 'l',      // whose key `owner` has the value `name`
  partition = 'p',  // in the partition `name`
  partitioned = 'q',
  schedulable = 'r',
  tainted = 's',  // that have a taint of the sort `owner`
  taint = 't',    // of the key `owner`. `name` is a digit for the effect, and the value
};

// The sorts of taint.
inline constexpr std::string_view barring = "barring";
inline constexpr std::string_view deterring = "deterring";  // PreferNoSchedule

std::string column_key(ColumnKind kind, std::string_view owner = {}, std::string_view name = {});

struct ColumnName {
  ColumnKind kind;
  std::string_view owner;
  std::string_view name;
};
ColumnName split_column_key(std::string_view key);

std::string taint_key(const Taint& taint);
// Of a column of a taint.
TaintEffect effect_in(const ColumnName& name);

// The key of the column whose family this one belongs to. A parent counts whatever its children do,
// so it is added to first and taken from last.
std::optional<std::string> parent_key(std::string_view key);

// ErrorCode::limit if a container with this many terms, or a node in this many columns, might be
// too much to take out of that many scopes in one transaction. Adding it proves nothing: fresh
// memory costs no journal, and levels come later.
void require_removable(const Transaction& transaction, std::size_t columns,
                       std::size_t scopes = first_level + limits::levels);

// What a node adds to each column. In order of key, which has every parent before its children.
using Tally = std::map<std::string, std::int64_t>;

void add_tally(Transaction& transaction, const Tally& tally, const Location& location);
void remove_tally(Transaction& transaction, const Tally& tally, const Location& location);

}  // namespace berth::table
