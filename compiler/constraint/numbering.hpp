#pragma once

// Numbers the distinct operands of a program, in the order of their first use.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace berth::constraint {

// It only refers to its items.
template <class Item, class Less = std::less<>>
class Numbering {
 public:
  using Items = std::vector<std::reference_wrapper<const Item>>;

  // New items go at the end of `items`. Those that it has already are not looked at.
  Numbering(Items& items, std::size_t expected) : items_(items) {
    items_.reserve(items_.size() + expected);
    by_value_.reserve(expected);
  }

  std::uint32_t number_of(const Item& item) {
    const auto item_at = [&](std::uint32_t number) -> const Item& { return items_[number]; };
    const auto place = std::ranges::lower_bound(by_value_, item, Less(), item_at);
    if (place != by_value_.end() && !Less()(item, item_at(*place))) return *place;
    items_.emplace_back(item);
    return *by_value_.insert(place, static_cast<std::uint32_t>(items_.size() - 1));
  }

 private:
  Items& items_;
  std::vector<std::uint32_t> by_value_;
};

}  // namespace berth::constraint
