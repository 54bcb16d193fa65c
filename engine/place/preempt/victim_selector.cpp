#include "victim_selector.hpp"

#include <set>

namespace berth::engine {

// Among equals the oldest come first, and then the order depends only on the table.
template <class Key>
void VictimSelector::sort_by(std::vector<Candidate>& candidates, const Key& key) {
  ranked_.clear();
  for (const Candidate& candidate : candidates) {
    const auto [first, second] = key(candidate);
    ranked_.push_back(
        {{first, second, -filter_.age(candidate), candidate.container.word}, candidate});
  }
  std::ranges::sort(ranked_, {}, &Ranked::key);
  std::ranges::transform(ranked_, candidates.begin(), &Ranked::candidate);
}

namespace {

// Returns 2 if one of the budgets that `is_short` is strict, else 1 if there is any.
template <class Test>
std::int64_t shelter_of(const BudgetCheck::Standings& budgets, const Test& is_short) {
  std::int64_t shelter = 0;
  for (const auto* each : budgets) {
    if (is_short(each)) shelter = std::max<std::int64_t>(shelter, is_strict(each) ? 2 : 1);
  }
  return shelter;
}

// Returns a test that draws once more on a budget, and says whether that is beyond its slack.
auto overdraws(Draws& drawn) {
  return [&drawn](const BudgetCheck::Standing* each) { return ++drawn[each] > each->slack(); };
}

class FewestVictims final : public VictimSelector {
 public:
  using VictimSelector::VictimSelector;

  // Within a precedence the smallest come back first, which leaves the fewest victims. Only if
  // those break a budget are other orders tried.
  std::optional<Eviction> select(std::vector<Candidate>& candidates) override {
    filter_.complete_jobs(candidates);
    std::optional<Eviction> best;
    sort_by_size(candidates);
    if (auto by_device = sorted_by_device(candidates)) consider(*by_device, Company::kept, best);
    consider(candidates, Company::kept, best);
    if (broken_.empty()) return best;
    shelter_beyond_slack(candidates);
    consider(candidates, Company::kept, best);
    if (broken_.empty()) return best;
    shelter_smallest(candidates);
    consider(candidates, Company::kept, best);
    return best;
  }

  [[nodiscard]] Price limit_after(const Cost& best, Price /*cheapest*/) const override {
    // An equal number of victims could still win by being younger, unless these are the youngest.
    return {.top = best.top, .victims = best.victims + (best.age == -INT64_MAX ? 0 : 1)};
  }

  void drop_dearer(std::vector<Candidate>& candidates, Price limit) const override {
    std::erase_if(candidates, [&](const Candidate& each) { return each.precedence > limit.top; });
  }

  [[nodiscard]] bool tries_other_nodes() const override { return true; }

 private:
  // A job is as large as its average container, so one that frees little for its size comes early.
  void sort_by_size(std::vector<Candidate>& candidates) {
    std::unordered_map<const Candidate*, double> of_jobs;
    sort_by(candidates, [&](const Candidate& candidate) {
      const Unit unit = filter_.with_its_job(candidate);
      if (unit.size() == 1) return std::pair(candidate.rank(), trial_.weight(candidate));
      const auto [known, fresh] = of_jobs.try_emplace(unit.data());
      for (const Candidate& each : fresh ? unit : Unit()) known->second += trial_.weight(each);
      return std::pair(candidate.rank(), known->second / static_cast<double>(unit.size()));
    });
  }

  // The smallest share may be all that stands in the way on its device. So in this order, those on
  // the devices that are dearest to free come back first.
  std::optional<std::vector<Candidate>> sorted_by_device(std::span<const Candidate> by_size) {
    auto parts = trial_.room().parts_freed(by_size);
    if (parts.empty()) return std::nullopt;
    std::vector<Candidate> sorted(by_size.begin(), by_size.end());
    std::ranges::stable_sort(sorted, {}, [&](const Candidate& each) {
      return std::pair(each.rank(), parts[each.container.word]);
    });
    return sorted;
  }

  [[nodiscard]] std::size_t with_excess(std::size_t broken, std::size_t /*excess*/) const override {
    return broken + 1;
  }

  // The least important use up each budget's slack. The rest come back before all others, and those
  // of a strict budget first.
  void shelter_beyond_slack(std::vector<Candidate>& candidates) {
    Draws drawn;
    auto place = static_cast<double>(candidates.size());
    std::ranges::reverse(candidates);
    sort_by(candidates, [&](const Candidate& each) {
      return std::pair(-shelter_of(budgets_.over(each.of), overdraws(drawn)), place--);
    });
  }

  // Brings back first the smallest candidates that the broken budgets cover, of any precedence.
  void shelter_smallest(std::vector<Candidate>& candidates) {
    const auto is_broken = [&](const auto* each) { return std::ranges::count(broken_, each) > 0; };
    double place = 0;
    sort_by(candidates, [&](const Candidate& candidate) {
      const std::int64_t shelter = shelter_of(budgets_.over(candidate.of), is_broken);
      return std::pair(-shelter, shelter > 0 ? trial_.weight(candidate) : place++);
    });
  }
};

class KubernetesVictims final : public VictimSelector {
 public:
  using VictimSelector::VictimSelector;

  // The most important use up each budget's slack, whether or not they will be victims.
  std::optional<Eviction> select(std::vector<Candidate>& candidates) override {
    filter_.complete_jobs(candidates);
    // Of one precedence the larger jobs come back first, so lone containers go before them.
    sort_by(candidates, [&](const Candidate& each) {
      return std::pair(each.rank(), -static_cast<double>(filter_.with_its_job(each).size()));
    });
    Draws drawn;
    std::set<std::uint32_t> sheltered;  // by Ref::word
    for (const Candidate& each : candidates) {
      if (shelter_of(budgets_.over(each.of), overdraws(drawn)) > 0)
        sheltered.insert(each.container.word);
    }
    const auto is_sheltered = [&](const Candidate& each) {
      return sheltered.contains(each.container.word);
    };
    std::ranges::stable_partition(candidates, is_sheltered);

    std::optional<Eviction> choice;
    consider(candidates, Company::evicted, choice);
    if (!choice) return std::nullopt;
    Cost& cost = choice->cost;
    cost.budgets_broken = std::ranges::count_if(choice->victims, is_sheltered);
    cost.age = INT64_MIN;
    for (const Candidate& victim : choice->victims) {
      cost.weight += weight_of(victim.precedence);
      if (victim.precedence == cost.top) cost.age = std::max(cost.age, filter_.age(victim));
    }
    return choice;
  }

  // A node can still win with as many victims that are younger, or with more that weigh no more.
  [[nodiscard]] Price limit_after(const Cost& best, Price cheapest) const override {
    const std::int64_t lightest = weight_of(cheapest.top);
    return {.top = best.top,
            .victims =
                lightest == 0 ? INT64_MAX : ((best.weight - weight_of(best.top)) / lightest) + 2};
  }

  // Even candidates that will stay draw on the budgets.
  void drop_dearer(std::vector<Candidate>& /*candidates*/, Price /*limit*/) const override {}
  [[nodiscard]] bool tries_other_nodes() const override { return false; }

 private:
  [[nodiscard]] std::size_t with_excess(std::size_t broken, std::size_t excess) const override {
    return std::max(broken, excess);
  }

  static std::int64_t weight_of(std::int32_t precedence) {
    return std::int64_t{precedence} - Price().top;
  }
};

}  // namespace

std::unique_ptr<VictimSelector> VictimSelector::of(VictimOrder order, const VictimFilter& filter,
                                                   EvictionTrial& trial, BudgetCheck& budgets) {
  if (order == VictimOrder::kubernetes)
    return std::make_unique<KubernetesVictims>(filter, trial, budgets);
  return std::make_unique<FewestVictims>(filter, trial, budgets);
}

// Even if every candidate outside a budget is a victim, the rest must come from inside it.
std::size_t VictimSelector::least_broken(std::span<const Candidate> candidates,
                                         std::int64_t victims) {
  Draws covered;
  for (const Candidate& candidate : candidates) {
    for (const auto* each : budgets_.over(candidate.of)) ++covered[each];
  }
  std::size_t broken = 0;
  for (const auto& [standing, count] : covered) {
    const std::int64_t excess =
        victims - (std::ssize(candidates) - count) - std::max<std::int64_t>(standing->slack(), 0);
    if (excess > 0) broken = with_excess(broken, excess);
  }
  return broken;
}

void VictimSelector::note_obstacle(const BudgetCheck::Standing* standing) {
  if (std::ranges::count(obstacles_, standing) == 0) obstacles_.push_back(standing);
}

void VictimSelector::consider(std::span<const Candidate> candidates, Company company,
                              std::optional<Eviction>& best) {
  broken_.clear();
  if (!find_victims(candidates, company, false)) return;
  // A rule may let a job go as one victim, and not let so many of its spares go one by one.
  if (!filter_.allows(victims_) &&
      !(find_victims(candidates, company, true) && filter_.allows(victims_)))
    return;
  Cost cost{.victims = std::ssize(victims_), .age = -INT64_MAX};
  for (const Candidate& victim : victims_) {
    cost.top = std::max(cost.top, victim.precedence);
    cost.age = std::max(cost.age, filter_.age(victim));
  }
  if (budgets_.has_budgets()) broken_ = budgets_.broken_by(transformed(victims_, &Candidate::of));
  cost.budgets_broken = broken_.size();
  if (const auto strict = std::ranges::find_if(broken_, is_strict); strict != broken_.end()) {
    return note_obstacle(*strict);
  }
  if (!best || cost < best->cost) best = {.victims = victims_, .cost = cost};
}

// Where company counts, one candidate's return may allow another's, so this repeats until stable.
bool VictimSelector::find_victims(std::span<const Candidate> candidates, Company company,
                                  bool binds_spares) {
  constexpr std::size_t most_tries = 256;
  gone_.assign(candidates.begin(), candidates.end());
  trial_.take_off(gone_);
  if (!trial_.passes()) {
    if (!trial_.needs_company() || !trial_.has_room() || company == Company::evicted) return false;
    std::size_t tries = most_tries;
    if (!bring_company(tries) && !bring_all_company()) return false;
  }
  for (;; gone_.swap(victims_)) {
    victims_.clear();
    stopped_jobs_.clear();
    put_back(filter_.group(gone_, binds_spares));
    if (victims_.size() != gone_.size() && !trial_.is_monotone()) continue;
    // A job whose container was brought back as company cannot lose the others.
    gone_ = victims_;
    filter_.complete_jobs(gone_);
    return gone_.size() == victims_.size();
  }
}

// Tries the ways of bringing back just enough of the candidates that the `in` terms need.
bool VictimSelector::bring_company(std::size_t& tries) {
  std::set<std::pair<std::uint32_t, Slot>> tried;
  for (std::size_t i = 0; i < gone_.size() && tries > 0; ++i) {
    const Candidate candidate = gone_[i];
    if (!tried.emplace(candidate.of.word, candidate.slot).second || !trial_.is_missed(candidate))
      continue;
    --tries;
    const auto place = static_cast<std::ptrdiff_t>(i);
    gone_.erase(gone_.begin() + place);
    const auto is_enough = [&] { return trial_.passes() || bring_company(tries); };
    if (trial_.put_back_if({&candidate, 1}, is_enough)) return true;
    gone_.insert(gone_.begin() + place, candidate);
  }
  return false;
}

bool VictimSelector::bring_all_company() {
  const auto company = std::ranges::stable_partition(
      gone_, [&](const Candidate& candidate) { return !trial_.is_company(candidate); });
  if (!trial_.put_back_if(company, [&] { return trial_.passes(); })) return false;
  gone_.erase(company.begin(), company.end());
  return true;
}

// This acts as if units came back one by one, but a run that can all come back costs only one test.
void VictimSelector::put_back(std::span<const Unit> units) {
  const auto has_lost_its_core = [&](Unit unit) {
    return !stopped_jobs_.empty() && stopped_jobs_.contains(filter_.tenure(unit[0]).job.word);
  };
  const auto come_back = [&](std::span<const Unit> some) {
    const Unit all(some.front().data(), some.back().data() + some.back().size());
    return std::ranges::none_of(some, has_lost_its_core) &&
           trial_.put_back_if(all, [&] { return trial_.passes(); });
  };
  if (units.size() <= 1 || !trial_.has_draft()) {
    for (const Unit& unit : units) {
      if (!come_back({&unit, 1})) keep_out(unit);
    }
  } else if (!come_back(units)) {
    put_back(units.first(units.size() / 2));
    put_back(units.subspan(units.size() / 2));
  }
}

void VictimSelector::keep_out(Unit unit) {
  victims_.insert(victims_.end(), unit.begin(), unit.end());
  if (!filter_.has_jobs()) return;
  const table::TenureRecord own = filter_.tenure(unit[0]);
  if (own.job && (own.is_spare == 0 || unit.size() > 1)) stopped_jobs_.insert(own.job.word);
}

}  // namespace berth::engine
