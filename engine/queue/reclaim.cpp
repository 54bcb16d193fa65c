#include "reclaim.hpp"

#include <algorithm>

namespace berth::engine {

const Reclaim::Excess& Reclaim::excess_of(QueueRef queue) {
  const auto [known, fresh] = excesses_.try_emplace(queue.word);
  if (!fresh) return known->second;
  for (const auto& [name, guaranteed] : shares_.bounds(queue).guaranteed) {
    if (!asked_.contains(name)) continue;
    known->second.emplace_back(table::resource_index().find(view_, name),
                               table::used_by(view_, queue, name) - guaranteed);
  }
  return known->second;
}

const std::optional<std::vector<const Reclaim::Excess*>>& Reclaim::borrowers(
    store::Ref<table::ClassRecord> of) {
  const QueueRef own = view_.get(view_.get(of[&table::ClassRecord::app])[&table::AppRecord::queue]);
  const auto [known, fresh] = borrowers_.try_emplace(own.word);
  if (!fresh || shares_.is_at_or_below(own, shares_.home(queue_))) return known->second;
  auto& chain = known->second.emplace();
  for (QueueRef queue = own; shares_.parent(queue); queue = shares_.parent(queue)) {
    if (queue != own && shares_.is_at_or_below(queue_, queue)) break;
    if (!shares_.bounds(queue).guaranteed.empty()) chain.push_back(&excess_of(queue));
  }
  return known->second;
}

bool Reclaim::may_go(Unit unit, const Taken& taken) {
  const auto is_still_over = [&](const Excess* excess) {
    return std::ranges::any_of(*excess, [&](const auto& over) {
      const auto gone = taken.find({excess, over.first.word});
      return over.second > (gone == taken.end() ? 0 : gone->second);
    });
  };
  return std::ranges::all_of(unit, [&](const Candidate& each) {
    const auto& chain = borrowers(each.of);
    return chain && std::ranges::all_of(*chain, is_still_over);
  });
}

void Reclaim::count(Unit unit, int sign, Taken& taken) {
  for (const Candidate& each : unit) {
    const auto& chain = borrowers(each.of);
    if (!chain) continue;
    for_each_resource(view_, each.of, [&](table::ResourceLink link) {
      for (const Excess* excess : *chain)
        taken[{excess, link.resource.word}] += table::Wide{link.thousandths} * sign;
    });
  }
}

bool Reclaim::admits(store::Ref<table::ClassRecord> of) {
  const Candidate any{.of = of, .container = {}};
  return may_go({&any, 1}, {});
}

bool Reclaim::take(Unit unit) {
  if (!may_go(unit, taken_)) return false;
  count(unit, 1, taken_);
  return true;
}

// Finds the order from its end. To put a unit last only helps the others, so no choice is wrong.
bool Reclaim::allows(std::span<const Unit> units) {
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

}  // namespace berth::engine
