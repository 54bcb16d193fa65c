#pragma once

#include <unordered_map>

#include "bitmap.hpp"
#include "follower.hpp"
#include "table/index/classes.hpp"

namespace berth::engine {

// NodeOccupancy is a scheduler's own list of each node's containers, the lowest precedence first.
// Writers keep nothing for it. It is made from the classes when the scheduler first preempts, and
// from then on only the nodes that the ring of movements names are read again.

using ResourceRef = store::Ref<table::ResourceRecord>;

// Neither amount may be negative.
inline std::int64_t saturating_sum(std::int64_t left, std::int64_t right) {
  return left + std::min(right, INT64_MAX - left);
}

struct Candidate {
  std::int32_t precedence = 0;
  std::uint32_t size = 0;  // NodeOccupancy::amount finds the resources by this index.
  Slot slot = 0;
  store::Ref<table::ClassRecord> of;
  store::Ref<table::AllocationRecord> container;

  // Sorting by rank puts the highest precedence first.
  [[nodiscard]] std::int64_t rank() const { return -std::int64_t{precedence}; }
};

// Calls `visit` for each container of a class. `candidate` has what they have in common.
template <class Visit>
void for_each_candidate(const Snapshot& view, Candidate candidate, const Visit& visit) {
  for_each_member(view, candidate.of, [&](table::Member member) {
    candidate.slot = member.slot;
    candidate.container = member.container;
    visit(candidate);
  });
}

// An occupancy belongs to one thread, and serves one table.
class NodeOccupancy : public Follower {
 public:
  static constexpr std::int32_t highest = INT32_MAX;

  // A front is the thousandths of a resource that a node's lowest-precedence candidates hold.
  struct Front {
    std::int64_t total = 0;
    std::int64_t largest = 0;
  };

  // Returns how often all the lists have been made afresh.
  [[nodiscard]] std::uint64_t rebuilds() const { return rebuilds_; }

  [[nodiscard]] std::span<const Candidate> on(Slot slot) const { return candidates_[slot]; }
  // Returns each slot's lowest precedence. An empty node has `highest`.
  [[nodiscard]] std::span<const std::int32_t> lowest() const { return lowest_; }
  std::span<const Front> fronts(ResourceRef resource);
  // Returns how many candidates have each precedence.
  [[nodiscard]] const auto& precedences() const { return precedences_; }

  // These three work without catch_up(). A candidate's `size` is valid until the next catch_up().
  Candidate candidate_of(const Snapshot& view, store::Ref<table::ClassRecord> of);
  Candidate candidate_of(const Snapshot& view, store::Ref<table::AllocationRecord> container);
  [[nodiscard]] std::int64_t amount(const Candidate& candidate, ResourceRef resource) const {
    for (const auto* link = &links_[candidate.size]; link->resource; ++link) {
      if (link->resource == resource) return link->thousandths;
    }
    return 0;
  }

 private:
  void rebuild(const Snapshot& view) override;
  bool replay(const Snapshot& view, News& news) override;
  [[nodiscard]] std::size_t tentative_changes() const override { return tentative_.size(); }
  void take_back(std::size_t kept, bool undoes) override;
  void reread(const Snapshot& view, Slot slot);
  void cover(const Snapshot& view);
  [[nodiscard]] Front front_of(Slot slot, ResourceRef resource) const;

  std::vector<std::vector<Candidate>> candidates_;  // by slot
  std::vector<std::int32_t> lowest_;
  std::unordered_map<std::uint32_t, std::vector<Front>> fronts_;  // by Ref::word
  std::map<std::int32_t, std::size_t> precedences_;

  // Each distinct size is stored once, as a run of links that ends with a null one.
  std::vector<table::ResourceLink> links_;
  std::unordered_map<std::string, std::uint32_t> sizes_;
  std::string size_key_;
  std::size_t most_sizes_ = 0;  // Beyond this many sizes, a rebuild drops the unused ones.

  std::uint64_t rebuilds_ = 0;
  std::vector<Slot> stale_;      // These nodes are to be read again.
  std::vector<Slot> tentative_;  // These have been read in a state that is not committed.
};

}  // namespace berth::engine
