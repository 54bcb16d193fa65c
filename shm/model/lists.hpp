#pragma once

// Small algorithms on whole vectors and maps.

#include <algorithm>
#include <functional>
#include <vector>

namespace berth {

// Returns what `convert`, which may be a pointer to a member, makes of each item, in order.
template <class Items, class Convert>
auto transformed(const Items& items, const Convert& convert) {
  std::vector<std::decay_t<decltype(std::invoke(convert, *std::begin(items)))>> results;
  if constexpr (requires { items.size(); }) results.reserve(items.size());
  for (const auto& item : items) results.push_back(std::invoke(convert, item));
  return results;
}

// Returns a copy of the key's value, or zero, null or the like if the map has none.
template <class Map, class Key = typename Map::key_type>
typename Map::mapped_type value_or_default(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

template <class Item>
void sort_unique(std::vector<Item>& items) {
  if (items.size() < 2) return;
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace berth
