#pragma once

// A scheduler's own column for a target that has too many containers to gather for each query, and
// no column in the table. It is counted once, and then kept current from the ring of movements.
//
// What a batch or a draft adds is noted as it is counted, and taken back when another state is
// asked about. So nothing that was never committed outlasts its transaction.

#include <cstddef>
#include <cstdint>
#include <vector>

#include "class_set.hpp"
#include "private_column.hpp"
#include "table/selection.hpp"
#include "table/topology.hpp"

namespace berth::engine {

// Calls `visit(index)` for each member of the class, with `nowhere` if its node has no domain.
template <class Visit>
void for_each_member_index(const Snapshot& view, store::Ref<table::ClassRecord> of, Scope scope,
                           const Visit& visit) {
  const auto members = view.get(of[&table::ClassRecord::members]);
  if (scope == table::node_scope) {
    return store::bag::for_each(view, members, [&](table::Member member) { visit(member.slot); });
  }
  const auto domains = view.get(table::scope_record(scope)[&table::ScopeRecord::domain_of_slot]);
  store::bag::for_each(view, members,
                       [&](table::Member member) { visit(domains.get(view, member.slot) - 1); });
}

class Census {
 public:
  // Working memory that censuses share.
  struct Scratch {
    table::ClassFinder finder;
    ClassSet unjudged;  // founded since the census last looked, and still there
    std::vector<ClassSet::Item> founded;
  };

  Census(table::Selection selection, Scope scope)
      : selection_(std::move(selection)), scope_(scope) {}

  // Makes column() true of this state of the table. Returns whether it counted all afresh.
  bool catch_up(const Snapshot& view, Scratch& scratch);

  [[nodiscard]] const table::Selection& selection() const { return selection_; }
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
  void recount(const Snapshot& view, table::ClassFinder& finder);
  void admit(const Snapshot& view, ClassSet::Item of);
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
