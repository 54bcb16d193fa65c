#pragma once

// A Counter finds where the containers that a target names are, by the cheapest of three ways:
// - the table's column, if the target is one broad term;
// - their slots, gathered from their classes, if they are few;
// - otherwise a census, which is kept for the next time.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bitmap.hpp"
#include "cache.hpp"
#include "count_range.hpp"
#include "follower.hpp"
#include "plan.hpp"
#include "plane.hpp"
#include "table/index/selection.hpp"
#include "table/layout.hpp"

namespace berth::engine {

// Finds the nodes or domains that some classes' members are in, and reuses its memory to do so.
class Gatherer {
 public:
  // Returns how many members the classes have.
  std::size_t start(const Snapshot& view, std::span<const store::Ref<table::ClassRecord>> classes);
  // Fills `indexes` with the domain of each of those members whose node has one in the scope.
  void finish(const Snapshot& view, Scope scope, std::vector<Index>& indexes);

 private:
  std::vector<Slot> first_members_;
  std::vector<store::BagEnd> other_members_;
  std::size_t members_ = 0;
};

// A census is a scheduler's own column for a target that has too many containers to gather for each
// query, and no column in the table. It is counted once, and then follows the ring of movements.
class Census : public Follower {
 public:
  // A thread's censuses share this working memory.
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
  // A change is a count that rose or fell, or else a class that was added or removed.
  struct Change {
    Index index = 0;
    int sign = 0;
    ClassSet::Item toggled{};
  };

  void rebuild(const Snapshot& view) override;
  bool replay(const Snapshot& view, News& news) override;
  [[nodiscard]] std::size_t tentative_changes() const override { return tentative_.size(); }
  void take_back(std::size_t kept, bool undoes) override;
  // Replaying a movement costs about as much as counting a member, and clearing the column 1,000.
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
  std::vector<Change> tentative_;
};

// Lists the classes of the containers that one term counts.
class Counted {
 public:
  using Class = store::Ref<table::ClassRecord>;

  // The probe must count containers. It and the snapshot must outlive this object.
  Counted(const Snapshot& view, const Probe& probe)
      : leaves_some_out_(probe.selections.size() > 1) {
    all_.bind(view, probe.selections[0]);
    if (leaves_some_out_) left_out_.bind(view, probe.selections[1]);
  }

  bool has(Class of) { return all_.matches(of) && !is_left_out(of); }

  std::vector<Class> classes() {
    const auto found = all_.find();
    std::vector<Class> kept(found.begin(), found.end());
    std::erase_if(kept, [&](Class of) { return is_left_out(of); });
    return kept;
  }

  // Returns an upper bound on size(), without reading any class.
  [[nodiscard]] std::uint64_t most() const { return all_.most_members(); }
  std::uint64_t size() { return all_.count() - (leaves_some_out_ ? left_out_.count() : 0); }

 private:
  bool is_left_out(Class of) { return leaves_some_out_ && left_out_.matches(of); }

  table::ClassFinder all_;
  table::ClassFinder left_out_;
  bool leaves_some_out_;
};

// A counter belongs to one thread, and serves one table.
class Counter {
 public:
  // Beyond either limit, gathering costs more than scanning a column of 100,000 nodes does.
  static constexpr std::size_t most_gathered_members = 512;
  static constexpr std::size_t most_searched_classes = 1024;

  explicit Counter(Cache& cache) : cache_(cache) {}

  // Puts the selection's counts in `counts`, which must be empty. They are valid for this view
  // until count() is next called with another.
  void count(const Snapshot& view, const table::Selection& selection, Scope scope, Counts& counts);
  // Takes the census now, if count() would, so that count() need allocate nothing.
  void reserve(const Snapshot& view, const table::Selection& selection, Scope scope);

  // These say how often a census was counted afresh, and how often it only replayed movements.
  [[nodiscard]] std::uint64_t recounts() const { return recounts_; }
  [[nodiscard]] std::uint64_t replays() const { return replays_; }

 private:
  [[nodiscard]] store::Ref<table::TermColumn> stored_column(const Snapshot& view) const;
  bool gather(const Snapshot& view, Scope scope, Counts& counts);

  Cache& cache_;
  Census::Scratch scratch_;
  std::uint64_t recounts_ = 0;
  std::uint64_t replays_ = 0;
};

}  // namespace berth::engine
