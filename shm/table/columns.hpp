#pragma once

// Count columns: for one thing that can be counted, its count on every node, in every rack and in
// every domain of every level. A column exists while it counts anything.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "layout.hpp"

namespace berth::table {

// The first byte of a column's key. After it come `owner`, a NUL and `name`.
enum class ColumnKind : char {
  // Containers with the tag `name`; "*" counts every container.
  all_tag = 'a',
  app_tag = 's',         // of the application `owner`
  tagged_app_tag = 't',  // of the applications that carry `owner`
  // Nodes.
  label_key = 'k',  // that have the key `owner`
  label = 'l',      // whose key `owner` has the value `name`
  partition = 'p',  // in the partition `name`
  partitioned = 'q',
  schedulable = 'r',
  // Containers that hold a guard: see guards.hpp.
  guard_family = 'f',
  guard = 'g',
};

void assign_column_key(std::string& key, ColumnKind kind, std::string_view owner,
                       std::string_view name);
std::string column_key(ColumnKind kind, std::string_view owner = {}, std::string_view name = {});

struct ColumnName {
  ColumnKind kind;
  std::string_view owner;
  std::string_view name;
};
ColumnName split_column_key(std::string_view key);

// The value that Kubernetes' Gt and Lt see in a label: a decimal int64.
std::optional<std::int64_t> label_number(std::string_view value);

// The key of the column whose family this one belongs to. A parent counts whatever its children do,
// so it is added to first and taken from last.
std::optional<std::string> parent_key(std::string_view key);

// Adds one amount to several columns, in each scope where a location has an index. Nearly every
// count that it touches is a cache miss, so it finds a few columns and asks for their counts before
// it changes any: the misses then overlap.
class ColumnUpdate {
 public:
  ColumnUpdate(Transaction& transaction, const Location& location, std::int64_t delta)
      : transaction_(transaction), location_(location), delta_(delta) {}

  void include(std::string_view key);
  // Until this, some of the columns may be unchanged.
  void finish();

 private:
  Transaction& transaction_;
  const Location& location_;
  std::int64_t delta_;
  std::array<Ref<Column>, 8> pending_;
  std::size_t count_ = 0;
};

// The same for one column.
void add_to_column(Transaction& transaction, std::string_view key, const Location& location,
                   std::int64_t delta);

// ErrorCode::limit if a container or a node in this many columns might be too much to take away in
// one transaction. Adding it proves nothing: fresh memory costs no journal, and levels come later.
void require_removable(const Transaction& transaction, std::size_t columns);

// What a node adds to each column. In order of key, which has every parent before its children.
using Tally = std::map<std::string, std::int64_t>;

void add_tally(Transaction& transaction, const Tally& tally, const Location& location);
void remove_tally(Transaction& transaction, const Tally& tally, const Location& location);

}  // namespace berth::table
