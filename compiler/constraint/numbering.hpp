#pragma once

// Numbers the distinct operands of a program, in the order of their first use.

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

namespace berth::constraint {

// An item stays where it is until all are taken.
template <class Item, class Less = std::less<>>
class Numbering {
 public:
  std::uint32_t number_of(Item& item) {
    return numbers_.try_emplace(&item, numbers_.size()).first->second;
  }

  std::vector<Item> take() && {
    std::vector<Item*> ordered(numbers_.size());
    for (const auto& [item, number] : numbers_) ordered[number] = item;
    std::vector<Item> items;
    items.reserve(ordered.size());
    for (Item* item : ordered) items.push_back(std::move(*item));
    return items;
  }

 private:
  struct ByValue {
    bool operator()(const Item* left, const Item* right) const { return Less()(*left, *right); }
  };

  std::map<Item*, std::uint32_t, ByValue> numbers_;
};

}  // namespace berth::constraint
