#pragma once

// These rules say whom a submitted job may evict. Each serves one snapshot.

#include "share_order.hpp"
#include "victim_filter.hpp"

namespace berth::engine {

// A job's `preempt` reaches only its own queue.
class OwnQueueOnly final : public VictimRule {
 public:
  OwnQueueOnly(const Snapshot& view, QueueRef queue) : view_(view), queue_(queue) {}

  [[nodiscard]] bool ignores_precedence() const override { return false; }
  bool admits(store::Ref<table::ClassRecord> of) override {
    return view_.get(view_.get(of).app).queue == queue_;
  }

 private:
  const Snapshot& view_;
  QueueRef queue_;
};

// An entitled job takes back what queues outside its home have borrowed. No victim's queue is
// within its guarantee when the victim goes, so no victim is entitled to take the room back.
class Reclaim final : public VictimRule {
 public:
  Reclaim(const Snapshot& view, const ShareOrder& shares, QueueRef queue,
          const table::Amounts& asked)
      : view_(view), shares_(shares), queue_(queue), asked_(asked) {}

  [[nodiscard]] bool ignores_precedence() const override { return true; }
  bool admits(store::Ref<table::ClassRecord> of) override;
  bool allows(std::span<const Unit> units) override;
  void start_taking() override { taken_.clear(); }
  bool take(Unit unit) override;

 private:
  // An excess is how far a queue is over its guarantee, in each resource that the job asks for.
  using Excess = std::vector<std::pair<ResourceRef, table::Wide>>;
  using Taken = std::map<std::pair<const Excess*, std::uint32_t>, table::Wide>;

  // Returns the queues that must be over their guarantees, or nothing inside the job's home.
  const std::optional<std::vector<const Excess*>>& borrowers(store::Ref<table::ClassRecord> of);
  const Excess& excess_of(QueueRef queue);
  bool may_go(Unit unit, const Taken& taken);
  void count(Unit unit, int sign, Taken& taken);

  const Snapshot& view_;
  const ShareOrder& shares_;
  QueueRef queue_;
  const table::Amounts& asked_;
  // Both maps are keyed by a queue's Ref::word.
  std::unordered_map<std::uint32_t, Excess> excesses_;
  std::unordered_map<std::uint32_t, std::optional<std::vector<const Excess*>>> borrowers_;
  Taken taken_;
};

}  // namespace berth::engine
