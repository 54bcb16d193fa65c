#pragma once

// The table has a ring of the latest movements: a container joined a class or left it. A follower
// keeps something of its own current from that ring, and starts afresh when the ring cannot help.
//
// A state may be a draft, on a batch, on a commit. What each of those layers adds is taken back
// when a state without it is asked about, so nothing that was never committed outlasts its
// transaction.

#include "table/layout.hpp"

namespace berth::engine {

// This set of classes allocates only when it outgrows its largest size so far. It uses linear
// probing, and is at most a quarter full, since most lookups miss.
class ClassSet {
 public:
  using Item = store::Ref<table::ClassRecord>;

  [[nodiscard]] bool contains(Item item) const { return places_[probe(item)] == item; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const { return places_.size() * sizeof(Item); }

  void clear() {
    if (std::exchange(size_, 0) != 0) std::ranges::fill(places_, Item{});
  }

  // The item must not be in the set.
  void insert(Item item) {
    if (++size_ * 4 > places_.size()) {
      for (const Item each : std::exchange(places_, std::vector<Item>(places_.size() * 2))) {
        if (each) places_[probe(each)] = each;
      }
    }
    places_[probe(item)] = item;
  }

  // Returns whether the item was there. Later items move back over the gap.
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

class Follower {
 public:
  virtual ~Follower() = default;

  // Brings the follower up to date with this state of the table. Returns whether it started afresh.
  bool catch_up(const store::Snapshot& view);

 protected:
  // A class that was founded since the last state may be gone again, and its block be anything. So
  // such a class is listed only if it is still there, and its own movements are left out.
  struct News {
    std::vector<table::Movement> movements;
    std::vector<ClassSet::Item> founded;
  };

  // The follower hears of a new class only if the class's signature has these bits.
  explicit Follower(std::uint32_t signature = 0) : signature_(signature) {}

  // Returns whether what `replay` now changes may have to be taken back.
  [[nodiscard]] bool is_tentative() const { return !layers_.empty() && layers_.back().start; }

 private:
  struct Layer {
    std::uint64_t lineage;
    std::optional<std::uint64_t> start;  // The position before the layer. A rebuild clears it.
    std::size_t earlier_changes;
  };

  virtual void rebuild(const store::Snapshot& view) = 0;
  // Returns false if the follower needs to be rebuilt instead.
  virtual bool replay(const store::Snapshot& view, News& news) = 0;
  // A follower lists its tentative changes. take_back forgets all but the first `kept`, and also
  // reverses them if `undoes` is set.
  [[nodiscard]] virtual std::size_t tentative_changes() const { return 0; }
  virtual void take_back(std::size_t kept, bool undoes) = 0;
  // A rebuild is cheaper than replaying more movements than this.
  [[nodiscard]] virtual std::size_t most_movements() const { return table::remembered_movements; }

  bool follow(const store::Snapshot& view);
  bool read_news(const store::Snapshot& view, std::uint64_t first, std::uint64_t end,
                 News& news) const;

  std::uint32_t signature_;
  std::optional<std::uint64_t> position_;  // The movements seen so far, or nothing if invalid.
  std::vector<Layer> layers_;
};

}  // namespace berth::engine
