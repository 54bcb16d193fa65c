#include "domain_search.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

namespace berth::engine {
namespace {

// These bound the searches besides that for the least gang. Each has a fraction of the budget.
constexpr std::size_t most_trials = 48;
constexpr std::size_t most_blind_trials = 16;  // trials in a row with nothing to bisect
constexpr std::size_t trial_budget_divisor = 16;

Finding finding_of(DomainSearch& search, std::size_t budget) {
  if (const Ending ending = search.run(budget); ending != Ending::placed) {
    if (auto failure = search.explain(ending)) return std::move(*failure);
  }
  return std::move(search.assignments());
}

class Sizer {
 public:
  Sizer(Evaluator& evaluator, Chooser& chooser, Trial& trial, std::span<const Member> members,
        const Closeness& closeness, std::size_t budget)
      : evaluator_(evaluator),
        chooser_(chooser),
        trial_(trial),
        members_(members),
        closeness_(closeness),
        budget_(budget) {}

  Finding run() {
    if (try_counts(counts_of(&Member::count)) != Ending::placed) {
      if (auto failure = place_some()) return std::move(*failure);
      for (std::size_t member = 0; member < members_.size(); ++member) grow(member);
    }
    if (!closeness_.compact.empty()) make_compact();
    return std::move(assignments_);
  }

 private:
  using Counts = std::vector<std::size_t>;  // by member

  template <class Count>
  [[nodiscard]] Counts counts_of(const Count& count) const {
    Counts counts(members_.size());
    std::ranges::transform(members_, counts.begin(), count);
    return counts;
  }

  // Being compact never costs a container, so the counts are found without it.
  DomainSearch search_for(std::span<const Member> members) {
    return {evaluator_, chooser_, trial_, members, {.within = closeness_.within}};
  }

  void keep(std::vector<Assignment> assignments) {
    assignments_ = std::move(assignments);
    placed_.assign(members_.size(), 0);
    for (const Assignment& assignment : assignments_) ++placed_[assignment.member];
  }

  // Looks for a gang with at least these counts.
  Ending try_counts(const Counts& counts) {
    ++trials_;
    std::vector<Member> members(members_.begin(), members_.end());
    for (std::size_t i = 0; i < members.size(); ++i)
      members[i].spare = members[i].count - counts[i];
    if (!quota_check(trial_, members).passes()) return Ending::impossible;
    DomainSearch search = search_for(members);
    const Ending ending = search.run(budget_ / trial_budget_divisor);
    if (ending == Ending::placed) keep(std::move(search.assignments()));
    may_need_spares_ = search.may_need_spares();
    search.rewind();
    return ending;
  }

  std::optional<Failure> place_some() {
    DomainSearch search = search_for(members_);
    Finding least = finding_of(search, budget_);
    search.rewind();
    auto* failure = std::get_if<Failure>(&least);
    if (failure == nullptr) {
      keep(std::get<std::vector<Assignment>>(std::move(least)));
      return std::nullopt;
    }
    if (search.may_need_spares()) {
      const Ending ending = try_above(counts_of(&Member::least), 0);
      if (ending == Ending::placed) return std::nullopt;
      if (ending == Ending::gave_up) failure->why = Refusal::gave_up;
    }
    return std::move(*failure);
  }

  // Tries every choice of counts above `least` for the members from `first` on, like an odometer.
  Ending try_above(const Counts& least, std::size_t first) {
    const std::size_t last_trial = std::min(most_trials, trials_ + most_blind_trials);
    Ending so_far = Ending::impossible;
    for (Counts counts = least;;) {
      std::size_t member = first;
      for (; member < counts.size() && counts[member] == members_[member].count; ++member) {
        counts[member] = least[member];
      }
      if (member == counts.size()) return so_far;
      if (trials_ >= last_trial) return Ending::gave_up;
      ++counts[member];
      const Ending ending = try_counts(counts);
      if (ending == Ending::placed) return ending;
      if (ending == Ending::gave_up) so_far = ending;
    }
  }

  // A search adds what spares it can, so usually not even one more fits. If it does, this bisects.
  void grow(std::size_t member) {
    std::size_t most = members_[member].count;
    for (bool first = true; placed_[member] < most && trials_ < most_trials; first = false) {
      Counts counts = counts_of(&Member::least);
      std::copy_n(placed_.begin(), member, counts.begin());
      counts[member] = first ? placed_[member] + 1 : std::midpoint(most, placed_[member]);
      const bool fits = try_counts(counts) == Ending::placed ||
                        (may_need_spares_ && try_above(counts, member + 1) == Ending::placed);
      if (!fits) most = counts[member] - 1;
    }
  }

  void make_compact() {
    std::vector<Member> members(members_.begin(), members_.end());
    for (std::size_t i = 0; i < members.size(); ++i) {
      members[i].count = placed_[i];
      members[i].spare = 0;
    }
    DomainSearch search(evaluator_, chooser_, trial_, members, closeness_);
    if (search.run(budget_) == Ending::placed) assignments_ = std::move(search.assignments());
  }

  Evaluator& evaluator_;
  Chooser& chooser_;
  Trial& trial_;
  std::span<const Member> members_;
  const Closeness& closeness_;
  std::size_t budget_;
  std::size_t trials_ = 0;
  bool may_need_spares_ = false;         // The last trial sets this.
  std::vector<Assignment> assignments_;  // The largest gang that has been found so far.
  Counts placed_;
};

}  // namespace

Finding find_gang(Evaluator& evaluator, Chooser& chooser, Trial& trial,
                  std::span<const Member> members, const Closeness& closeness, std::size_t budget) {
  if (std::ranges::any_of(members, [](const Member& member) { return member.spare > 0; })) {
    return Sizer(evaluator, chooser, trial, members, closeness, budget).run();
  }
  DomainSearch search(evaluator, chooser, trial, members, closeness);
  return finding_of(search, budget);
}

}  // namespace berth::engine
