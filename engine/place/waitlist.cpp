#include "waitlist.hpp"

namespace berth::engine {
namespace {

// A required affinity for containers of which there is none yet; null if the plan has no such term.
const Term* absent_affinity(Evaluator& evaluator, const Snapshot& view, const Plan& plan) {
  Operand count;
  for (const Probe& probe : plan.probes) {
    if (!probe.required || !gains_from_a_rise(probe.term)) continue;
    evaluator.bind(count, view, probe);
    if (count.min() > 0 && count.is_zero_everywhere()) return &probe.term;
  }
  return nullptr;
}

}  // namespace

std::optional<std::size_t> Waitlist::next() {
  const auto kinds = gang_.kinds();
  for (; !woken_.empty(); woken_.erase(woken_.begin())) {
    if (kinds[*woken_.begin()].left() != 0) return *woken_.begin();
  }
  for (; first_untried_ < kinds.size(); ++first_untried_) {
    if (kinds[first_untried_].left() != 0) return first_untried_;
  }
  return std::nullopt;
}

void Waitlist::put_to_sleep(Evaluator& evaluator, const Snapshot& view, std::size_t kind) {
  if (woken_.erase(kind) == 0) ++first_untried_;
  const Plan& plan = gang_.kinds()[kind].plan();
  // Its other terms may count every member, and would wake it in vain for each.
  if (const Term* absent = absent_affinity(evaluator, view, plan)) return wait_for(*absent, kind);
  for (const Probe& probe : plan.probes) {
    if (gains_from_a_rise(probe.term)) wait_for(probe.term, kind);
  }
}

void Waitlist::note_placed(std::size_t kind) {
  const auto [first, last] = sleepers_by_counted_kind_.equal_range(kind);
  for (auto each = first; each != last; ++each) {
    woken_.merge(*each->second);
    each->second->clear();
  }
}

void Waitlist::wait_for(const Term& term, std::size_t kind) {
  const auto [found, fresh] = sleepers_.try_emplace(term);
  Kinds& sleepers = found->second;
  sleepers.insert(kind);
  if (!fresh) return;
  gang_.for_each_counted(
      term, [&](std::size_t counted) { sleepers_by_counted_kind_.emplace(counted, &sleepers); });
}

}  // namespace berth::engine
