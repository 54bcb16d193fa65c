#pragma once

// A set of classes that allocates only when it outgrows its largest size so far.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "table/layout.hpp"

namespace berth::engine {

// Open addressing with linear probing; at most a quarter full, since most lookups miss.
class ClassSet {
 public:
  using Item = store::Ref<table::ClassRecord>;

  [[nodiscard]] bool contains(Item item) const { return places_[probe(item)] == item; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return places_.size() * sizeof(Item); }

  void clear() {
    if (std::exchange(size_, 0) != 0) std::ranges::fill(places_, Item{});
  }

  // It is not there.
  void insert(Item item) {
    if (++size_ * 4 > places_.size()) {
      for (const Item each : std::exchange(places_, std::vector<Item>(places_.size() * 2))) {
        if (each) places_[probe(each)] = each;
      }
    }
    places_[probe(item)] = item;
  }

  // Returns whether it was there. Later items move back over the gap.
  bool erase(Item item) {
    std::size_t gap = probe(item);
    if (!places_[gap]) return false;
    for (std::size_t place = wrap(gap + 1); places_[place]; place = wrap(place + 1)) {
      if (wrap(place - home(places_[place])) < wrap(place - gap)) continue;
      places_[std::exchange(gap, place)] = places_[place];
    }
    places_[gap] = {};
    --size_;
    return true;
  }

 private:
  [[nodiscard]] std::size_t wrap(std::size_t place) const { return place & (places_.size() - 1); }
  [[nodiscard]] std::size_t home(Item item) const {
    return wrap((item.word * 0x9e37'79b9'7f4a'7c15) >> 32);
  }

  [[nodiscard]] std::size_t probe(Item item) const {
    std::size_t place = home(item);
    while (places_[place] && places_[place] != item) place = wrap(place + 1);
    return place;
  }

  std::vector<Item> places_ = std::vector<Item>(64);
  std::size_t size_ = 0;
};

}  // namespace berth::engine
