#include "columns.hpp"

#include <ranges>
#include "cells.hpp"
#include "names.hpp"
#include "table/log/signals.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

static_assert(ColumnKind::label_key < ColumnKind::label && ColumnKind::tainted < ColumnKind::taint);

// A request looks for taints and partitions only while some node has one.
void announce_column(Transaction& transaction, store::Key key) {
  const auto kind = static_cast<ColumnKind>(key.text[0]);
  if (kind == ColumnKind::tainted || kind == ColumnKind::partitioned) {
    note_policy_change(transaction, every_request);
  }
}

Ref<Column> open_column(Transaction& transaction, store::Key key) {
  const auto [kind, owner, name] = split_column_key(key.text);
  Column fresh;
  if (const auto parent = parent_key(key.text)) {
    fresh.parent = column_index().find(transaction, *parent);
    if (!fresh.parent) store::throw_damaged("a column has lost its family");
  }
  if (kind == ColumnKind::label) fresh.number = number_in_label(name).value_or(0);
  const auto column = column_index().insert(transaction, key, fresh);
  if (fresh.parent) children_of(fresh.parent).push(transaction, column);
  announce_column(transaction, key);
  return column;
}

void add_to_column(Transaction& transaction, store::Key key, const Location& location,
                   std::int64_t delta) {
  Ref<Column> column = column_index().find(transaction, key);
  if (!column) column = open_column(transaction, key);
  const auto cells = column[&Column::cells];
  add_everywhere(transaction, cells, location, delta);
  if (transaction.get(cells[node_scope]).size != 0) return;
  announce_column(transaction, key);
  if (const auto parent = transaction.get(column[&Column::parent]))
    children_of(parent).remove(transaction, column);
  column_index().erase(transaction, column);
}

}  // namespace

std::string column_key(ColumnKind kind, std::string_view owner, std::string_view name) {
  return std::string(1, static_cast<char>(kind)).append(owner).append(1, '\0').append(name);
}

ColumnName split_column_key(std::string_view key) {
  const std::size_t separator = key.find('\0', 1);
  if (separator == std::string_view::npos) store::throw_damaged("a column has no name");
  return {.kind = static_cast<ColumnKind>(key[0]),
          .owner = key.substr(1, separator - 1),
          .name = key.substr(separator + 1)};
}

std::string taint_key(const Taint& taint) {
  return column_key(ColumnKind::taint, taint.key,
                    std::to_string(static_cast<int>(taint.effect)) + taint.value);
}

TaintEffect effect_in(const ColumnName& name) {
  if (name.name.empty()) store::throw_damaged("a taint has no effect");
  return static_cast<TaintEffect>(name.name[0] - '0');
}

std::optional<std::string> parent_key(std::string_view key) {
  const auto [kind, owner, name] = split_column_key(key);
  if (kind == ColumnKind::taint) {
    const bool deters = effect_in({kind, owner, name}) == TaintEffect::prefer_no_schedule;
    return column_key(ColumnKind::tainted, deters ? deterring : barring);
  }
  if (kind == ColumnKind::label && number_in_label(name)) {
    return column_key(ColumnKind::label_key, owner);
  }
  return std::nullopt;
}

void require_removable(const Transaction& transaction, std::size_t columns, std::size_t scopes) {
  constexpr std::size_t stores_per_count = 8;
  // This keeps the smallest journals usable.
  const std::size_t always_allowed = std::min<std::size_t>(32, 32 * usual_scopes / scopes);
  const std::size_t most =
      std::max(transaction.capacity() / (stores_per_count * scopes), always_allowed);
  if (columns <= most) return;
  throw Error(ErrorCode::limit,
              "too many tags, labels or guards: one container or node may be counted in " +
                  std::to_string(most) + " columns. A table with a larger journal allows more");
}

void add_tally(Transaction& transaction, const Tally& tally, const Location& location) {
  for (const auto& key : tally) add_to_column(transaction, key, location, 1);
}

void remove_tally(Transaction& transaction, const Tally& tally, const Location& location) {
  for (const auto& key : std::views::reverse(tally)) add_to_column(transaction, key, location, -1);
}

}  // namespace berth::table
