#pragma once

// These columns count nodes. For one thing that a node can have, a column holds its count on every
// node, in every rack and in every domain of every level. It exists while it counts anything.

#include <berth/cluster.hpp>

#include <set>

#include "table/layout.hpp"

namespace berth::table {

// A column's key is its kind, `owner`, a NUL and `name`. The kind says which nodes it counts.
enum class ColumnKind : char {
  cordoned = 'c',
  label_key = 'k',  // nodes that have the key `owner`
  label = 'l',      // nodes whose key `owner` has the value `name`
  partition = 'p',  // nodes in the partition `name`
  partitioned = 'q',
  schedulable = 'r',
  tainted = 's',  // nodes that have a taint of the sort `owner`
  taint = 't',    // nodes with a taint of the key `owner`; `name` is the effect's digit and value
};

// A taint is of one of these two sorts.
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
// The column must be of the kind `taint`.
TaintEffect effect_in(const ColumnName& name);

// Returns the key of the column's parent, if it has one. A parent counts whatever its children do,
// so it is added to first and taken from last.
std::optional<std::string> parent_key(std::string_view key);

// Throws ErrorCode::limit if a container with this many terms, or a node in this many columns,
// might be too much to take out of that many scopes in one transaction. That it could be added
// proves nothing: fresh memory costs no journal, and levels come later.
void require_removable(const Transaction& transaction, std::size_t columns, std::size_t scopes);

// A tally has the keys of the columns that count a node. A parent sorts before its children.
using Tally = std::set<std::string>;

void add_tally(Transaction& transaction, const Tally& tally, const Location& location);
void remove_tally(Transaction& transaction, const Tally& tally, const Location& location);

}  // namespace berth::table
