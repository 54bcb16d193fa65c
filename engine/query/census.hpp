#pragma once

// A scheduler's own column for a target that has too many containers to gather for each query, and
// no column in the table. It is counted once, and then kept current from the ring of movements.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "class_set.hpp"
#include "follower.hpp"
#include "gatherer.hpp"
#include "private_column.hpp"
#include "table/selection.hpp"

namespace berth::engine {

class Census : public Follower {
 public:
  // The working memory that a thread's censuses share.
  struct Scratch {
    table::ClassFinder finder;
    Gatherer gatherer;
    std::vector<Index> indexes;
  };

  Census(table::Selection selection, Scope scope, Scratch& scratch)
      : Follower(selection.signature()),
        selection_(std::move(selection)),
        scope_(scope),
        scratch_(scratch) {}

  [[nodiscard]] bool is_of(const table::Selection& selection, Scope scope) const {
    return scope == scope_ && selection == selection_;
  }
  [[nodiscard]] const PrivateColumn& column() const { return column_; }
  [[nodiscard]] std::size_t bytes() const { return column_.bytes() + classes_.bytes(); }

 private:
  struct Count {
    Index index;
    int sign;
  };

  void rebuild(const Snapshot& view) override;
  bool replay(const Snapshot& view, News& news) override;
  void take_back(bool undoes) override;
  // A movement costs about what a member does, and clearing the column about a thousand.
  [[nodiscard]] std::size_t most_movements() const override {
    return 1024 + column_.total() + (8 * classes_.size());
  }
  void admit(const Snapshot& view, std::span<const ClassSet::Item> classes);
  void count(Index index, int sign);
  void toggle(ClassSet::Item of);

  table::Selection selection_;
  Scope scope_;
  Scratch& scratch_;
  PrivateColumn column_;
  ClassSet classes_;
  std::vector<Count> tentative_counts_;
  std::vector<ClassSet::Item> tentative_classes_;  // Each was added or removed.
};

}  // namespace berth::engine
