#pragma once

// Small algorithms on whole vectors.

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

template <class Item>
void sort_unique(std::vector<Item>& items) {
  if (items.size() < 2) return;
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace berth
