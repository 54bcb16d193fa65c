#pragma once

// A Counter finds where the containers that a target names are, by the cheapest of three ways:
// - the table's column, if the target is one broad term;
// - their slots, gathered from their classes, if they are few;
// - otherwise a census, which is kept for the next time.

#include "bitmap.hpp"
#include "cache.hpp"
#include "count_range.hpp"
#include "plan.hpp"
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

  // A counter and its censuses share these two as working memory.
  table::ClassFinder finder;
  std::vector<Index> found;

 private:
  std::vector<Slot> first_members_;
  std::vector<store::BagEnd> other_members_;
  std::size_t members_ = 0;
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
  Cache& cache_;
  Gatherer gatherer_;
  std::uint64_t recounts_ = 0;
  std::uint64_t replays_ = 0;
};

}  // namespace berth::engine
