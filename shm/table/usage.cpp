#include "usage.hpp"

#include <algorithm>
#include <tuple>

#include "cells.hpp"
#include "slots.hpp"
#include "terms.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

std::vector<Usage::Tag> commonest_tags(const Snapshot& view, std::size_t most) {
  std::vector<Usage::Tag> tags;
  for (const auto term : term_index().all(view)) {
    const std::string key = key_of(view, term);
    if (kind_of_term(key) != TermKind::tag) continue;
    tags.push_back({.name = key.substr(1), .containers = view.get(term[&TermRecord::members])});
  }
  std::ranges::sort(tags, [](const Usage::Tag& left, const Usage::Tag& right) {
    return std::tie(right.containers, left.name) < std::tie(left.containers, right.name);
  });
  tags.resize(std::min(tags.size(), most));
  return tags;
}

std::uint64_t containers_in(const Snapshot& view, const DomainRecord& rack) {
  const auto any = term_index().find(view, term_key(TermKind::any));
  if (!any) return 0;
  if (const auto column = view.get(any[&TermRecord::column])) {
    return count_at(view, view.get(column[rack_scope]), rack.index);
  }
  std::uint64_t containers = 0;
  for_each_count(view, rack.members, [&](Slot slot, std::uint32_t) {
    containers += view.get(node_at(view, slot)[&NodeRecord::allocation_count]);
  });
  return containers;
}

std::vector<Usage::Rack> racks(const Snapshot& view) {
  std::vector<Usage::Rack> found;
  for (Index index = 0; index < extent_of(view, rack_scope); ++index) {
    const auto rack = domain_at(view, rack_scope, index);
    if (!rack) continue;
    found.push_back({.name = name_at(view, rack_scope, index),
                     .nodes = view.get(rack[&DomainRecord::members]).size,
                     .containers = containers_in(view, view.get(rack))});
  }
  std::ranges::sort(found, {}, &Usage::Rack::name);
  return found;
}

}  // namespace

Usage read_usage(const Snapshot& view, std::size_t most_tags) {
  return {.tags = commonest_tags(view, most_tags), .racks = racks(view)};
}

}  // namespace berth::table
