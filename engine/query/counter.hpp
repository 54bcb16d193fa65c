#pragma once

// Where the containers that a target names are, by the cheapest of three ways:
//  - the table's column, if the target is one broad term;
//  - their slots, gathered from their classes, if they are few;
//  - otherwise a census, which is kept for the next time.

#include <cstddef>
#include <cstdint>
#include <memory>

#include "cache.hpp"
#include "census.hpp"
#include "count_range.hpp"

namespace berth::engine {

// One thread's, for one table.
class Counter {
 public:
  // Beyond either, gathering costs more than scanning a column of 100,000 nodes does.
  static constexpr std::size_t most_gathered_members = 512;
  static constexpr std::size_t most_searched_classes = 1024;

  explicit Counter(Cache& cache) : cache_(cache) {}

  // Puts them in `counts`, which is empty. It is true of the view until this is next called with
  // another.
  void count(const Snapshot& view, const table::Selection& selection, Scope scope, Counts& counts);
  // Takes the census now, if count() would, so that count() need allocate nothing.
  void reserve(const Snapshot& view, const table::Selection& selection, Scope scope);

  // How often a census has counted all its containers afresh, and how often it had no need to.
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
