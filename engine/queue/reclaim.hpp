#pragma once

// These rules say whom a submitted job may evict. Each serves one snapshot.

#include "lists.hpp"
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
  bool admits(store::Ref<table::ClassRecord> of) override { return may_go(of, {}); }

  // Finds the order from its end. To put a unit last only helps the others, so no choice is wrong.
  bool allows(std::span<const Unit> units) override {
    Taken taken;
    for (const Unit unit : units) count(unit, 1, taken);
    const auto may_go_last = [&](Unit unit) {
      count(unit, -1, taken);
      const bool may = may_go(unit, taken);
      if (!may) count(unit, 1, taken);
      return may;
    };
    std::vector<Unit> left(units.begin(), units.end());
    while (std::erase_if(left, may_go_last) > 0) {
    }
    return left.empty();
  }

  void start_taking() override { taken_.clear(); }
  bool take(Unit unit) override {
    if (!may_go(unit, taken_)) return false;
    count(unit, 1, taken_);
    return true;
  }

 private:
  // A borrower is a queue, and how far it is over its guarantee in each resource of the job.
  struct Borrower {
    QueueRef queue;
    std::vector<std::pair<store::Ref<table::ResourceRecord>, table::Wide>> excess{};
  };
  // This is what victims held, by the Ref::word of a queue and of a resource.
  using Taken = std::map<std::pair<std::uint32_t, std::uint32_t>, table::Wide>;

  // Returns the queues that must be over their guarantees, or nothing inside the job's home.
  const std::optional<std::vector<Borrower>>& borrowers(store::Ref<table::ClassRecord> of) {
    const QueueRef own =
        view_.get(view_.get(of[&table::ClassRecord::app])[&table::AppRecord::queue]);
    const auto [known, fresh] = borrowers_.try_emplace(own.word);
    if (!fresh || shares_.is_at_or_below(own, shares_.home(queue_))) return known->second;
    auto& chain = known->second.emplace();
    for (QueueRef queue = own; shares_.parent(queue); queue = shares_.parent(queue)) {
      if (queue != own && shares_.is_at_or_below(queue_, queue)) break;
      if (shares_.bounds(queue).guaranteed.empty()) continue;
      chain.push_back({queue});
      for (const auto& [name, guaranteed] : shares_.bounds(queue).guaranteed) {
        if (!asked_.contains(name)) continue;
        chain.back().excess.emplace_back(table::resource_index().find(view_, name),
                                         table::used_by(view_, queue, name) - guaranteed);
      }
    }
    return known->second;
  }

  bool may_go(store::Ref<table::ClassRecord> of, const Taken& taken) {
    const auto is_still_over = [&](const Borrower& borrower) {
      return std::ranges::any_of(borrower.excess, [&](const auto& over) {
        return over.second > value_or_default(taken, {borrower.queue.word, over.first.word});
      });
    };
    const auto& chain = borrowers(of);
    return chain && std::ranges::all_of(*chain, is_still_over);
  }

  bool may_go(Unit unit, const Taken& taken) {
    return std::ranges::all_of(unit, [&](const Candidate& each) { return may_go(each.of, taken); });
  }

  void count(Unit unit, int sign, Taken& taken) {
    for (const Candidate& each : unit) {
      const auto& chain = borrowers(each.of);
      if (!chain) continue;
      for_each_resource(view_, each.of, [&](table::ResourceLink link) {
        for (const Borrower& borrower : *chain)
          taken[{borrower.queue.word, link.resource.word}] += table::Wide{link.thousandths} * sign;
      });
    }
  }

  const Snapshot& view_;
  const ShareOrder& shares_;
  QueueRef queue_;
  const table::Amounts& asked_;
  // The key is the Ref::word of a victim's own queue.
  std::unordered_map<std::uint32_t, std::optional<std::vector<Borrower>>> borrowers_;
  Taken taken_;
};

}  // namespace berth::engine
