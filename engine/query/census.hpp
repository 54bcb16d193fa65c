#pragma once

// A scheduler's own column for a target that has too many containers to gather for each query, and
// no column in the table. It is counted once, and then kept current from the ring of movements.
//
// What a batch or a draft adds is noted as it is counted, and taken back when another state is
// asked about. So nothing that was never committed outlasts its transaction.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "class_set.hpp"
#include "gatherer.hpp"
#include "private_column.hpp"
#include "table/selection.hpp"

namespace berth::engine {

class Census {
 public:
  // Working memory that censuses share.
  struct Scratch {
    table::ClassFinder finder;
    Gatherer gatherer;
    std::vector<Index> indexes;
    ClassSet unjudged;  // founded since the census last looked, and still there
    std::vector<ClassSet::Item> founded;
  };

  Census(table::Selection selection, Scope scope)
      : selection_(std::move(selection)), scope_(scope) {}

  // Makes column() true of this state of the table. Returns whether it counted all afresh.
  bool catch_up(const Snapshot& view, Scratch& scratch);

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

  bool follow(const Snapshot& view, Scratch& scratch);
  [[nodiscard]] bool is_worth_replaying(std::uint64_t end) const;
  bool replay(const Snapshot& view, std::uint64_t end, Scratch& scratch);
  void judge_founded(const Snapshot& view, Scratch& scratch);
  void recount(const Snapshot& view, Scratch& scratch);
  void admit(const Snapshot& view, std::span<const ClassSet::Item> classes, Scratch& scratch);
  void count(Index index, int sign);
  void toggle(ClassSet::Item of);
  void take_back();

  table::Selection selection_;
  Scope scope_;
  PrivateColumn column_;
  ClassSet classes_;
  std::uint64_t movements_ = 0;  // that it has counted
  bool is_valid_ = false;

  // While it is true of a state that is not committed.
  std::uint64_t lineage_ = 0;
  bool can_take_back_ = false;
  std::uint64_t committed_movements_ = 0;
  std::vector<Count> tentative_counts_;
  std::vector<ClassSet::Item> tentative_classes_;  // each was added or removed
};

}  // namespace berth::engine
