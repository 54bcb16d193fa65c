#include "domain_search.hpp"

#include <numeric>

namespace berth::engine {
namespace {

// These bound the searches besides that for the least gang. Each has a fraction of the budget.
constexpr std::size_t most_trials = 48;
constexpr std::size_t most_blind_trials = 16;  // trials in a row with nothing to bisect
constexpr std::size_t trial_budget_divisor = 16;

struct Sizer {
  // A demand is the members again, with as many of their spares made compulsory as a trial needs.
  using Demand = std::vector<Member>;

  Finding run() {
    Demand all = least;
    for (Member& member : all) member.spare = 0;
    if (!fits(all)) {
      if (auto failure = place_some()) return {.failure = std::move(failure)};
      for (std::size_t member = 0; member < members.size(); ++member) grow(member);
    }
    if (!closeness.compact.empty()) make_compact();
    return {.assignments = std::move(largest)};
  }

  // Being compact never costs a container, so the counts are found without it.
  [[nodiscard]] Closeness loose() const { return {.within = closeness.within}; }

  // Keeps the gang as the largest so far, or returns why it does not fit.
  std::optional<Failure> try_gang(std::span<const Member> gang, const Closeness& how_close,
                                  std::size_t steps, Explain explain = Explain::never) {
    Search search(evaluator, chooser, trial, gang);
    Finding finding = search_domains(search, how_close, steps, explain);
    may_need_spares = search.may_need_spares();
    search.rewind();
    if (finding.failure) return std::move(finding.failure);
    largest = std::move(finding.assignments);
    placed.assign(members.size(), 0);
    for (const Assignment& assignment : largest) ++placed[assignment.member];
    return std::nullopt;
  }

  bool fits(const Demand& gang) {
    ++trials;
    may_need_spares = false;
    if (!quota_check(trial, gang).passes()) return false;
    const auto failure = try_gang(gang, loose(), budget / trial_budget_divisor);
    has_given_up = has_given_up || (failure && failure->why == Refusal::gave_up);
    return !failure;
  }

  std::optional<Failure> place_some() {
    auto failure = try_gang(least, loose(), budget, Explain::always);
    if (!failure || !may_need_spares) return failure;
    has_given_up = false;
    if (fits_above(least, 0)) return std::nullopt;
    if (has_given_up) failure->why = Refusal::gave_up;
    return failure;
  }

  // Tries every demand above `lowest` for the members from `first` on, like an odometer.
  bool fits_above(const Demand& lowest, std::size_t first) {
    const std::size_t last_trial = std::min(most_trials, trials + most_blind_trials);
    for (Demand gang = lowest;;) {
      std::size_t member = first;
      for (; member < gang.size() && gang[member].spare == 0; ++member)
        gang[member] = lowest[member];
      if (member == gang.size()) return false;
      if (trials >= last_trial) break;
      --gang[member].spare;
      if (fits(gang)) return true;
    }
    has_given_up = true;
    return false;
  }

  // A search adds what spares it can, so usually not even one more fits. If it does, this bisects.
  void grow(std::size_t member) {
    std::size_t most = members[member].count;
    for (bool first = true; placed[member] < most && trials < most_trials; first = false) {
      const std::size_t wanted = first ? placed[member] + 1 : std::midpoint(most, placed[member]);
      Demand gang = least;
      for (std::size_t i = 0; i < member; ++i) gang[i].spare = gang[i].count - placed[i];
      gang[member].spare = gang[member].count - wanted;
      if (!fits(gang) && !(may_need_spares && fits_above(gang, member + 1))) most = wanted - 1;
    }
  }

  void make_compact() {
    Demand gang = least;
    for (std::size_t i = 0; i < gang.size(); ++i) {
      gang[i].count = placed[i];
      gang[i].spare = 0;
    }
    try_gang(gang, closeness, budget);
  }

  Evaluator& evaluator;
  Chooser& chooser;
  Trial& trial;
  std::span<const Member> members;
  const Closeness& closeness;
  std::size_t budget;
  const Demand least{members.begin(), members.end()};
  std::size_t trials = 0;
  bool may_need_spares = false;  // The last trial sets this.
  bool has_given_up = false;
  std::vector<Assignment> largest{};
  std::vector<std::size_t> placed{};  // by member
};

}  // namespace

Finding find_gang(Evaluator& evaluator, Chooser& chooser, Trial& trial,
                  std::span<const Member> members, const Closeness& closeness, std::size_t budget) {
  if (std::ranges::any_of(members, [](const Member& member) { return member.spare > 0; }))
    return Sizer{evaluator, chooser, trial, members, closeness, budget}.run();
  Search search(evaluator, chooser, trial, members);
  return search_domains(search, closeness, budget, Explain::always);
}

}  // namespace berth::engine
