#include "gang_victims.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_set>

#include "names.hpp"
#include "place/sizing.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

// Every search but one that could prove the gang hopeless gets this fraction of the budget.
constexpr std::size_t probing_divisor = 64;

std::vector<Want> least_gang(std::span<const Want> wants) {
  std::vector<Want> least(wants.begin(), wants.end());
  for (Want& want : least) want.count -= std::exchange(want.spare, 0);
  return least;
}

// It leaves the trial as it was.
Finding search_on(Docket& docket, Trial& trial, std::span<const Want> wants, std::size_t budget) {
  if (!quota_check(trial, wants).passes()) return Failure{};
  const auto mark = trial.mark();
  Finding finding = find_gang(docket.memory.evaluator, docket.memory.chooser, trial, wants,
                              docket.plea.closeness, budget);
  trial.undo_to(mark);
  return finding;
}

std::optional<Eviction> sentence_for(Docket& docket, std::vector<Step> steps,
                                     std::vector<Tenant> candidates) {
  if (docket.plea.options.evict_on_node_only) {
    std::unordered_set<Slot> taken;
    for (const Step& step : steps) taken.insert(step.slot);
    std::erase_if(candidates, [&](const Tenant& each) { return !taken.contains(each.slot); });
  }
  docket.clearing.set_steps(steps, false);
  auto sentence = docket.reprieve->judge(candidates);
  if (!sentence) return std::nullopt;
  return Eviction{.steps = std::move(steps), .sentence = std::move(*sentence)};
}

class Siege {
 public:
  explicit Siege(Docket& docket)
      : docket_(docket),
        view_(docket.view),
        wants_(least_gang(docket.plea.wants)),
        quotas_(quota_check(view_, wants_)) {
    std::map<std::pair<std::string_view, std::string_view>, Sort*> known;
    for (const Want& want : wants_) {
      if (want.count == 0) continue;
      const table::OwnedDescription& description = want.query->description();
      Sort*& sort = known[{description.facts, description.rules.bytes}];
      if (sort == nullptr) sort = &sorts_.emplace_back(docket, *want.query);
      sort->count += static_cast<std::int64_t>(want.count);
      sort->is_free = sort->is_free || want.node.empty();
      if (!want.node.empty()) sort->pinned.push_back(pinned_slot(view_, want));
    }
  }

  std::optional<Eviction> run() {
    for (const Respect respect : {Respect::all_budgets, Respect::strict_budgets, Respect::none}) {
      held_back_ = false;
      for (const bool keeps_company : {true, false}) {
        kept_company_ = false;
        const auto all = tops();
        for (const std::int32_t top : all) {
          terms_ = {.top = top, .respect = respect, .keeps_company = keeps_company};
          if (auto eviction = attempt(top == all.back())) return eviction;
        }
        if (!kept_company_) break;
      }
      if (!held_back_) break;
    }
    return std::nullopt;
  }

 private:
  // Members that are alike.
  struct Sort {
    Sort(Docket& docket, const Query& query)
        : appraiser(docket.memory.evaluator, docket.view, docket.memory.tenancy, docket.licence,
                    query),
          nodes(appraiser.possible_nodes(true)) {}

    [[nodiscard]] bool may_take(Slot slot) const {
      return is_free || std::ranges::count(pinned, slot) > 0;
    }

    Appraiser appraiser;
    Bitmap nodes;
    std::int64_t count = 0;
    bool is_free = false;  // some may take any node
    std::vector<Slot> pinned;
  };

  enum class Respect : std::uint8_t { all_budgets, strict_budgets, none };

  // Who is taken off in one attempt.
  struct Terms {
    std::int32_t top = 0;
    Respect respect = Respect::all_budgets;
    bool keeps_company = true;
  };

  // A domain of `within`, or without that a node.
  struct Site {
    std::vector<Slot> slots{};
    Price price = Price::prohibitive();  // of its cheapest node
    std::int64_t fit_now = 0;
  };

  // The precedences up to which to try, the last being everyone's.
  [[nodiscard]] std::vector<std::int32_t> tops() const {
    constexpr std::size_t most_tops = 8;
    std::vector<std::int32_t> all;
    for (const auto& entry : docket_.memory.tenancy.precedences()) {
      if (entry.first < docket_.licence.below() || docket_.licence.has_list())
        all.push_back(entry.first);
    }
    std::vector<std::int32_t> some(std::min(all.size(), most_tops));
    for (std::size_t i = 0; i < some.size(); ++i)
      some[i] = all[((i + 1) * all.size() / some.size()) - 1];
    return some;
  }

  // Those that could help, the cheapest first. None if counting shows that the gang will not fit.
  std::vector<Site> sites() {
    const std::optional<Scope> within = docket_.plea.closeness.within;
    std::map<Index, Site> by_domain;
    std::map<Index, std::size_t> sorts_held;
    for (Sort& sort : sorts_) {
      std::map<Index, std::int64_t> copies;
      for_each_bit(sort.nodes, [&](Slot slot) {
        const Index domain = table::index_in(view_, within.value_or(table::node_scope), slot);
        if (domain == table::nowhere || !sort.may_take(slot)) return;
        const Price price = sort.appraiser.price_of_room(slot);
        if (price == Price::prohibitive() || price.top > terms_.top) return;
        Site& site = by_domain[domain];
        site.slots.push_back(slot);
        site.price = std::min(site.price, price);
        site.fit_now += within && price.victims == 0 ? 1 : 0;
        copies[within ? domain : 0] += sort.appraiser.copies(slot, terms_.top);
      });
      for (const auto& [domain, held] : copies) sorts_held[domain] += held >= sort.count ? 1 : 0;
    }
    std::vector<Site> found;
    for (auto& [domain, site] : by_domain) {
      sort_unique(site.slots);
      if (sorts_held[within ? domain : 0] == sorts_.size()) found.push_back(std::move(site));
    }
    std::ranges::stable_sort(found, {},
                             [](const Site& site) { return std::pair(-site.fit_now, site.price); });
    return found;
  }

  std::optional<Eviction> attempt(bool is_for_everyone) {
    const std::vector<Site> all = sites();
    if (all.empty()) return std::nullopt;
    Trial trial(docket_.memory.for_search, view_);
    gone_.clear();
    seen_.clear();
    drawn_.clear();
    std::size_t searched_without = 0;
    if (!quotas_.passes()) free_quota(trial);
    for (std::size_t done = 0; done < all.size();) {
      for (const std::size_t end = std::min(all.size(), (2 * done) + 1); done < end; ++done) {
        for (const Slot slot : all[done].slots) clear(trial, slot);
      }
      const bool is_last = is_for_everyone && done == all.size();
      if (std::exchange(searched_without, gone_.size()) == gone_.size() && !is_last) continue;
      if (auto eviction = search(trial, is_last)) return eviction;
    }
    return std::nullopt;
  }

  std::optional<Eviction> search(Trial& trial, bool is_last) {
    const std::size_t budget = docket_.plea.search_budget / (is_last ? 1 : probing_divisor);
    Finding finding = search_on(docket_, trial, wants_, budget);
    if (auto* steps = std::get_if<std::vector<Step>>(&finding)) {
      docket_.is_in_doubt = true;  // other nodes might have had victims that a strict budget allows
      return sentence_for(docket_, std::move(*steps), gone_);
    }
    if (is_last && (std::get<Failure>(finding).why == Refusal::gave_up || kept_company_ ||
                    (!gone_.empty() && !docket_.clearing.is_monotone()))) {
      docket_.is_in_doubt = true;
    }
    return std::nullopt;
  }

  void free_quota(Trial& trial) {
    std::vector<Tenant> tenants;
    for (const auto of : table::class_index().all(view_)) {
      Tenant tenant = docket_.memory.tenancy.tenant_of(view_, of);
      if (tenant.precedence > terms_.top || !quotas_.is_relieved_by(of)) continue;
      for_each_member(view_, of, [&](table::Member member) {
        tenant.slot = member.slot;
        tenant.container = member.container;
        if (docket_.licence.covers(tenant)) tenants.push_back(tenant);
      });
    }
    std::ranges::stable_sort(tenants, {}, &Tenant::precedence);
    for (const Tenant& tenant : tenants) {
      if (quota_check(trial, wants_).passes()) return;
      take_off(trial, tenant);
    }
  }

  void clear(Trial& trial, Slot slot) {
    std::vector<Tenant> tenants;
    sorts_[0].appraiser.add_neighbours(slot, tenants);
    for (Sort& sort : sorts_) {
      if (has_bit(sort.nodes, slot) && !docket_.plea.options.evict_on_node_only)
        sort.appraiser.add_distant(slot, tenants);
    }
    for (const Tenant& tenant : tenants) take_off(trial, tenant);
  }

  void take_off(Trial& trial, const Tenant& tenant) {
    if (tenant.precedence > terms_.top || !seen_.insert(tenant.container.word).second) return;
    if (terms_.keeps_company && docket_.clearing.is_company(tenant)) {
      kept_company_ = true;
      return;
    }
    if (!draw_on_budgets(tenant)) return;
    leave_class(trial, tenant.container);
    gone_.push_back(tenant);
  }

  bool draw_on_budgets(const Tenant& tenant) {
    if (const auto* forbidding = docket_.budgets.forbidding(tenant.of)) {
      docket_.reprieve->note_obstacle(forbidding);
      return false;
    }
    const auto& standings = docket_.budgets.over(tenant.of);
    const auto is_spent = [&](const BudgetCheck::Standing* each) {
      return terms_.respect <= (is_strict(each) ? Respect::strict_budgets : Respect::all_budgets) &&
             drawn_[each] >= each->slack();
    };
    if (std::ranges::any_of(standings, is_spent)) {
      held_back_ = true;
      return false;
    }
    for (const auto* each : standings) ++drawn_[each];
    return true;
  }

  Docket& docket_;
  const Snapshot& view_;
  const std::vector<Want> wants_;
  const QuotaCheck quotas_;
  std::deque<Sort> sorts_;
  bool held_back_ = false;  // somebody, for a budget's sake
  bool kept_company_ = false;

  // Of one attempt.
  Terms terms_;
  std::vector<Tenant> gone_;
  std::unordered_set<std::uint32_t> seen_;  // by Ref::word
  std::map<const BudgetCheck::Standing*, std::int64_t> drawn_;
};

}  // namespace

std::optional<Eviction> find_gang_victims(Docket& docket) {
  return Siege(docket).run();
}

// A search costs at least a step for each container, and the budget is for all of them together.
void spare_by_searching(Docket& docket, Eviction& eviction) {
  const std::vector<Want> wants = least_gang(docket.plea.wants);
  std::size_t searches = (docket.plea.search_budget / eviction.steps.size()) + 1;
  const auto spare_one = [&] {
    const std::vector<Tenant>& victims = eviction.sentence.victims;
    const std::size_t budget =
        docket.plea.search_budget / std::max(probing_divisor, victims.size());
    Trial trial(docket.memory.for_search, docket.view);
    for (const Tenant& victim : victims) leave_class(trial, victim.container);
    const auto mark = trial.mark();
    for (std::size_t i = 0; i < victims.size() && searches > 0; ++i, --searches) {
      trial.put_back(victims[i].container);
      Finding finding = search_on(docket, trial, wants, budget);
      trial.undo_to(mark);
      auto* steps = std::get_if<std::vector<Step>>(&finding);
      if (steps == nullptr) continue;
      std::vector<Tenant> fewer = victims;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
      if (auto better = sentence_for(docket, std::move(*steps), std::move(fewer))) {
        eviction = std::move(*better);
        return true;
      }
    }
    return false;
  };
  while (spare_one()) {
  }
}

}  // namespace berth::engine
