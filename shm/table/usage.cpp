#include "usage.hpp"

#include <algorithm>
#include <tuple>

#include "cells.hpp"
#include "columns.hpp"
#include "names.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

Cells by_rack(const Snapshot& view, Ref<Column> column) {
  return column ? view.get(column[&Column::cells][rack_scope]) : Cells{};
}

std::vector<Usage::Tag> commonest_tags(const Snapshot& view, std::size_t most) {
  std::vector<Usage::Tag> tags;
  for (const auto column : column_index().all(view)) {
    const std::string key = key_of(view, column);
    const auto [kind, owner, name] = split_column_key(key);
    if (kind != ColumnKind::all_tag || name == any_tag) continue;
    Usage::Tag& tag = tags.emplace_back(Usage::Tag{.name = std::string(name)});
    for_each_count(view, by_rack(view, column),
                   [&](Index, std::uint32_t count) { tag.containers += count; });
  }
  std::ranges::sort(tags, [](const Usage::Tag& left, const Usage::Tag& right) {
    return std::tie(right.containers, left.name) < std::tie(left.containers, right.name);
  });
  tags.resize(std::min(tags.size(), most));
  return tags;
}

std::vector<Usage::Rack> racks(const Snapshot& view) {
  const Cells containers =
      by_rack(view, column_index().find(view, column_key(ColumnKind::all_tag, {}, any_tag)));
  std::vector<Usage::Rack> found;
  for (Index index = 0; index < extent_of(view, rack_scope); ++index) {
    const auto rack = domain_at(view, rack_scope, index);
    if (!rack) continue;
    found.push_back({.name = name_at(view, rack_scope, index),
                     .nodes = view.get(rack[&DomainRecord::members]).size,
                     .containers = count_at(view, containers, index)});
  }
  std::ranges::sort(found, {}, &Usage::Rack::name);
  return found;
}

}  // namespace

Usage read_usage(const Snapshot& view, std::size_t most_tags) {
  return {.tags = commonest_tags(view, most_tags), .racks = racks(view)};
}

}  // namespace berth::table
