#include "columns.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

#include "cells.hpp"
#include "guards.hpp"

namespace berth::table {
namespace {

static_assert(ColumnKind::label_key < ColumnKind::label &&
              ColumnKind::guard_family < ColumnKind::guard);

Ref<Column> open_column(Transaction& transaction, store::Key key) {
  const auto [kind, owner, name] = split_column_key(key.text);
  Column fresh;
  if (const auto parent = parent_key(key.text)) {
    fresh.parent = column_index().find(transaction, *parent);
    if (!fresh.parent) store::throw_damaged("a column has lost its family");
  }
  if (kind == ColumnKind::label) fresh.number = label_number(name).value_or(0);
  const auto column = column_index().insert(transaction, key, fresh);
  if (fresh.parent) children_of(fresh.parent).push(transaction, column);
  if (kind == ColumnKind::guard) advance_policy_epoch(transaction);
  return column;
}

void close_column(Transaction& transaction, Ref<Column> column) {
  const std::string key = key_of(transaction, column);
  if (const auto parent = transaction.get(column[&Column::parent])) {
    children_of(parent).remove(transaction, column);
  }
  column_index().erase(transaction, column);
  if (split_column_key(key).kind == ColumnKind::guard) advance_policy_epoch(transaction);
}

}  // namespace

void assign_column_key(std::string& key, ColumnKind kind, std::string_view owner,
                       std::string_view name) {
  key.resize(owner.size() + name.size() + 2);
  key[0] = static_cast<char>(kind);
  const auto separator = std::copy(owner.begin(), owner.end(), key.begin() + 1);
  *separator = '\0';
  std::copy(name.begin(), name.end(), separator + 1);
}

std::string column_key(ColumnKind kind, std::string_view owner, std::string_view name) {
  std::string key;
  assign_column_key(key, kind, owner, name);
  return key;
}

ColumnName split_column_key(std::string_view key) {
  const std::size_t separator = key.find('\0', 1);
  if (separator == std::string_view::npos) store::throw_damaged("a column has no name");
  return {.kind = static_cast<ColumnKind>(key[0]),
          .owner = key.substr(1, separator - 1),
          .name = key.substr(separator + 1)};
}

std::optional<std::int64_t> label_number(std::string_view value) {
  if (value.starts_with('+') && !value.starts_with("+-")) value.remove_prefix(1);
  std::int64_t number = 0;
  const auto [end, failure] = std::from_chars(value.begin(), value.end(), number);
  if (failure != std::errc() || end != value.end()) return std::nullopt;
  return number;
}

std::optional<std::string> parent_key(std::string_view key) {
  const auto [kind, owner, name] = split_column_key(key);
  if (kind == ColumnKind::guard) return family_key(guard_from_key(key));
  if (kind == ColumnKind::label && label_number(name)) {
    return column_key(ColumnKind::label_key, owner);
  }
  return std::nullopt;
}

void ColumnUpdate::include(std::string_view key_text) {
  if (count_ == pending_.size()) finish();
  const store::Key key(key_text);
  Ref<Column> column = column_index().find(transaction_, key);
  if (!column) column = open_column(transaction_, key);
  pending_[count_++] = column;
  for (Scope scope = 0; scope < scope_limit; ++scope) {
    if (location_[scope] == nowhere) continue;
    prefetch_count(transaction_, transaction_.get(column[&Column::cells][scope]), location_[scope]);
  }
}

void ColumnUpdate::finish() {
  for (const auto column : std::span(pending_.data(), std::exchange(count_, 0))) {
    const auto cells = column[&Column::cells];
    for (Scope scope = 0; scope < scope_limit; ++scope) {
      if (location_[scope] == nowhere) continue;
      add_count(transaction_, cells[scope], scope, location_[scope], delta_);
    }
    if (transaction_.get(cells[node_scope]).size == 0) close_column(transaction_, column);
  }
}

void add_to_column(Transaction& transaction, std::string_view key, const Location& location,
                   std::int64_t delta) {
  ColumnUpdate update(transaction, location, delta);
  update.include(key);
  update.finish();
}

void require_removable(const Transaction& transaction, std::size_t columns) {
  constexpr std::size_t stores_per_column = 8 * scope_limit;
  constexpr std::size_t always_allowed = 32;  // so that the smallest journals are of some use
  const std::size_t most = std::max(transaction.capacity() / stores_per_column, always_allowed);
  if (columns <= most) return;
  throw Error(
      ErrorCode::limit,
      "too many tags, application tags or labels: one container or node may be counted in " +
          std::to_string(most) + " columns. A table with a larger journal allows more");
}

void add_tally(Transaction& transaction, const Tally& tally, const Location& location) {
  for (const auto& [key, count] : tally) add_to_column(transaction, key, location, count);
}

void remove_tally(Transaction& transaction, const Tally& tally, const Location& location) {
  for (auto entry = tally.end(); entry != tally.begin();) {
    --entry;
    add_to_column(transaction, entry->first, location, -entry->second);
  }
}

}  // namespace berth::table
