#pragma once

// The table has a ring of the latest movements: a container joined a class or left it. A follower
// keeps something of its own current from that ring, and starts afresh when the ring cannot help.
//
// What a batch or a draft adds is taken back when another state is asked about, so nothing that was
// never committed outlasts its transaction.

#include <optional>
#include <span>
#include <vector>

#include "class_set.hpp"
#include "table/layout.hpp"

namespace berth::engine {

class Follower {
 public:
  virtual ~Follower() = default;

  // Makes what is kept true of this state of the table. Returns whether it started afresh.
  bool catch_up(const store::Snapshot& view);

 protected:
  // A class that was founded since the last state may be gone again, and its block be anything. So
  // such a class is listed only if it is still there, and its own movements are left out.
  struct News {
    std::vector<table::Movement> movements;
    std::vector<ClassSet::Item> founded;
  };

  // It hears of the founding only of classes whose signature has these bits.
  explicit Follower(std::uint32_t signature = 0) : signature_(signature) {}

  // Whether what `replay` now changes may have to be taken back.
  [[nodiscard]] bool is_tentative() const { return committed_position_.has_value(); }

 private:
  virtual void rebuild(const store::Snapshot& view) = 0;
  // Returns false if it wants to be rebuilt instead.
  virtual bool replay(const store::Snapshot& view, News& news) = 0;
  // Forgets the tentative changes, and undoes them if what is kept is still of use.
  virtual void take_back(bool /*undoes*/) {}
  // A rebuild is cheaper than replaying more movements than this.
  [[nodiscard]] virtual std::size_t most_movements() const { return table::remembered_movements; }

  bool follow(const store::Snapshot& view);
  bool read_news(const store::Snapshot& view, std::uint64_t first, std::uint64_t end,
                 News& news) const;

  std::uint32_t signature_;
  std::optional<std::uint64_t> position_;  // The movements that it has seen, while it is valid.
  std::optional<std::uint64_t> committed_position_;
  std::uint64_t lineage_ = 0;
};

}  // namespace berth::engine
