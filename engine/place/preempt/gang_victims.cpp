#include "preemptor.hpp"

#include <deque>
#include <numeric>

namespace berth::engine {

std::vector<Member> least_gang(std::span<const Member> members) {
  std::vector<Member> least(members.begin(), members.end());
  for (Member& member : least) {
    member.count -= std::exchange(member.spare, 0);
    member.ids = member.ids.first(std::min(member.count, member.ids.size()));
  }
  return least;
}

Finding search_on(PreemptionContext& context, Trial& trial, std::size_t budget) {
  if (!quota_check(trial, context.members).passes()) return {.failure = Failure()};
  const std::vector<Member> members = least_gang(context.members);
  Search search(context.memory.evaluator, context.memory.chooser, trial, members);
  // Most of these searches fail, which counting shows far sooner, and nobody asks why.
  if (search.is_rest_hopeless()) return {.failure = Failure()};
  Finding finding = search_domains(search, context.closeness, budget, Explain::after_giving_up);
  search.rewind();
  return finding;
}

std::optional<Eviction> choice_for(PreemptionContext& context, std::vector<Assignment> assignments,
                                   std::vector<Candidate> candidates) {
  if (context.options.evict_on_node_only) {
    std::unordered_set<Slot> taken;
    for (const Assignment& assignment : assignments) taken.insert(assignment.slot);
    std::erase_if(candidates, [&](const Candidate& each) { return !taken.contains(each.slot); });
  }
  context.eviction_trial.set_assignments(assignments, false);
  auto eviction = context.selector->select(candidates);
  if (eviction) eviction->assignments = std::move(assignments);
  return eviction;
}

namespace {

class GangVictimSearch {
 public:
  explicit GangVictimSearch(PreemptionContext& context) : context_(context) {
    std::map<std::pair<std::string_view, std::string_view>, MemberClass*> known;
    for (const Member& member : context.members) {
      if (member.least() == 0) continue;
      const table::OwnedDescription& description = member.query->description();
      MemberClass*& same = known[{description.facts, description.rules.bytes}];
      if (same == nullptr) same = &classes_.emplace_back(context, *member.query);
      same->count += static_cast<std::int64_t>(member.least());
      same->pinned.insert(pinned_slot(view_, member));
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
  // A class groups the members that have the same description.
  struct MemberClass {
    MemberClass(PreemptionContext& context, const Query& query)
        : estimator(context.memory.evaluator, context.filter, query) {}

    CostEstimator estimator;
    Bitmap nodes = estimator.possible_nodes(true);
    std::int64_t count = 0;
    std::unordered_set<Slot> pinned;  // This has `nowhere` if some member may take any node.
  };

  enum class Respect : std::uint8_t { all_budgets, strict_budgets, none };

  // The terms say which candidates are taken off in one attempt.
  struct Terms {
    std::int32_t top = 0;
    Respect respect = Respect::all_budgets;
    bool keeps_company = true;
  };

  // This is the cost of clearing a node: first its estimated price, then whole jobs and lost work.
  struct NodeCost {
    bool is_needless = false;  // The node has room for a container as it is.
    Price price;
    std::int64_t age = -INT64_MAX;
    Slot slot = 0;

    friend auto operator<=>(const NodeCost&, const NodeCost&) = default;
  };

  // A site is a domain of `within`, or without that a node. Its cheapest node is first.
  using Site = std::vector<NodeCost>;

  [[nodiscard]] NodeCost cost_of(Slot slot, Price price) const {
    NodeCost cost{.is_needless = context_.closeness.within && price.victims == 0,
                  .price = price,
                  .slot = slot};
    if (price.victims == 0 || table::tenure_index().size(view_) == 0) return cost;
    std::int64_t least_unit = INT64_MAX;
    for (const Candidate& candidate : context_.memory.occupancy.on(slot)) {
      if (candidate.precedence > price.top || !filter_.covers(candidate)) continue;
      least_unit = std::min(least_unit, std::ssize(filter_.with_its_job(candidate)));
      cost.age = std::max(cost.age, filter_.age(candidate));
    }
    cost.price.victims = std::max(price.victims, least_unit);
    return cost;
  }

  // Returns the precedences up to which to try. The last includes every candidate.
  [[nodiscard]] std::vector<std::int32_t> tops() const {
    constexpr std::size_t most_tops = 8;
    std::vector<std::int32_t> all;
    for (const auto& entry : context_.memory.occupancy.precedences()) {
      if (entry.first < filter_.below() || filter_.has_list()) all.push_back(entry.first);
    }
    std::vector<std::int32_t> some(std::min(all.size(), most_tops));
    for (std::size_t i = 0; i < some.size(); ++i)
      some[i] = all[((i + 1) * all.size() / some.size()) - 1];
    return some;
  }

  // Returns the sites that could help, the cheapest first, or none if the gang cannot fit.
  std::vector<Site> sites() {
    const std::optional<Scope> within = context_.closeness.within;
    std::map<Index, Site> by_domain;
    std::map<Index, std::size_t> classes_held;
    for (MemberClass& each : classes_) {
      const bool is_free = each.pinned.contains(table::nowhere);
      std::map<Index, std::int64_t> copies;
      for_each_bit(each.nodes, [&](Slot slot) {
        const Index domain = table::index_in(view_, within.value_or(table::node_scope), slot);
        if (domain == table::nowhere || !(is_free || each.pinned.contains(slot))) return;
        const Price price = each.estimator.price_of_room(slot);
        if (price == Price::prohibitive() || price.top > terms_.top) return;
        by_domain[domain].push_back(cost_of(slot, price));
        copies[within ? domain : 0] += each.estimator.copies(slot, terms_.top);
      });
      for (const auto& [domain, held] : copies) classes_held[domain] += held >= each.count ? 1 : 0;
    }
    std::vector<Site> found;
    for (auto& [domain, site] : by_domain) {
      std::ranges::sort(site);
      if (classes_held[within ? domain : 0] == classes_.size()) found.push_back(std::move(site));
    }
    std::ranges::stable_sort(found, {}, [](const Site& site) {
      const auto fit_now = std::ranges::count_if(site, &NodeCost::is_needless);
      return std::tuple(-fit_now, site[0].price, site[0].age);
    });
    return found;
  }

  std::optional<Eviction> attempt(bool is_for_everyone) {
    std::vector<NodeCost> nodes;
    for (const Site& site : sites()) nodes.insert(nodes.end(), site.begin(), site.end());
    if (nodes.empty()) return std::nullopt;
    clear_only({});
    std::size_t searched_without = 0;
    for (std::size_t done = 0; done < nodes.size();) {
      const std::size_t too_few = done;
      for (const std::size_t end = std::min(nodes.size(), (2 * done) + 1); done < end; ++done)
        clear(nodes[done].slot);
      const bool is_last = is_for_everyone && done == nodes.size();
      if (std::exchange(searched_without, gone_.size()) == gone_.size() && !is_last) continue;
      auto assignments = search(is_last);
      if (!assignments) continue;
      const auto cleared = std::span(nodes).first(done);
      if (auto eviction = narrow(cleared, too_few, std::move(*assignments))) return eviction;
      clear_only(cleared);
    }
    return std::nullopt;
  }

  void clear_only(std::span<const NodeCost> nodes) {
    trial_.emplace(context_.memory.for_search, view_);
    gone_.clear();
    seen_.clear();
    drawn_.clear();
    filter_.start_taking();
    if (!is_within_quotas()) free_quota();
    for (const NodeCost& node : nodes) clear(node.slot);
  }

  // The search takes any of the nodes that are clear. So where the last of them are dearer than
  // they need be, this bisects for the fewest that will do.
  std::optional<Eviction> narrow(std::span<const NodeCost> enough, std::size_t too_few,
                                 std::vector<Assignment> assignments) {
    const auto cost = [](const NodeCost& node) { return std::pair(node.price, node.age); };
    std::vector<Candidate> gone = gone_;
    while (enough.size() - too_few > 1 && cost(enough[too_few]) != cost(enough.back())) {
      const auto fewer = enough.first(std::midpoint(too_few, enough.size()));
      clear_only(fewer);
      if (auto found = search(false)) {
        enough = fewer;
        assignments = std::move(*found);
        gone = gone_;
      } else {
        too_few = fewer.size();
      }
    }
    return choice_for(context_, std::move(assignments), std::move(gone));
  }

  std::optional<std::vector<Assignment>> search(bool is_last) {
    const std::size_t budget = context_.search_budget / (is_last ? 1 : probing_divisor);
    Finding finding = search_on(context_, *trial_, budget);
    // Where the gang fits, other nodes might have had victims that a strict budget allows.
    context_.is_in_doubt = context_.is_in_doubt || !finding.failure;
    if (!finding.failure) return std::move(finding.assignments);
    if (is_last && (finding.failure->why == Refusal::gave_up || kept_company_ ||
                    (!gone_.empty() && !context_.eviction_trial.is_monotone())))
      context_.is_in_doubt = true;
    return std::nullopt;
  }

  bool is_within_quotas() { return quota_check(*trial_, context_.members).passes(); }

  // Takes off candidates until the quotas pass: the lowest precedence, largest and newest first.
  void free_quota() {
    std::vector<Candidate> candidates;
    for (const auto of : table::class_index().all(view_)) {
      const Candidate common = context_.memory.occupancy.candidate_of(view_, of);
      if (common.precedence > terms_.top || context_.eviction_trial.quota_relief(of) == 0) continue;
      for_each_candidate(view_, common, [&](const Candidate& each) {
        if (filter_.covers(each)) candidates.push_back(each);
      });
    }
    std::ranges::stable_sort(candidates, std::greater(), [&](const Candidate& each) {
      return std::tuple(each.rank(), context_.eviction_trial.quota_relief(each.of),
                        filter_.tenure(each).started_ms);
    });
    for (const Candidate& candidate : candidates) {
      if (is_within_quotas()) return;
      take_off(candidate);
    }
  }

  void clear(Slot slot) {
    std::vector<Candidate> candidates;
    classes_[0].estimator.add_neighbours(slot, candidates);
    for (MemberClass& each : classes_) {
      if (has_bit(each.nodes, slot) && !context_.options.evict_on_node_only)
        each.estimator.add_distant(slot, candidates);
    }
    for (const Candidate& candidate : candidates) take_off(candidate);
  }

  void take_off(const Candidate& candidate) {
    if (candidate.precedence > terms_.top || seen_.contains(candidate.container.word)) return;
    std::vector<Candidate> unit;
    // A spare may have been taken off before its job's core.
    std::ranges::copy_if(
        filter_.with_its_job(candidate), std::back_inserter(unit),
        [&](const Candidate& each) { return seen_.insert(each.container.word).second; });
    const auto is_company = std::bind_front(&EvictionTrial::is_company, &context_.eviction_trial);
    if (terms_.keeps_company && std::ranges::any_of(unit, is_company)) {
      kept_company_ = true;
      return;
    }
    const auto draws = draws_of(unit);
    if (!draws || !filter_.take(unit)) return;
    for (const auto& [standing, count] : *draws) drawn_[standing] += count;
    for (const Candidate& each : unit) trial_->take_off(each.container);
    gone_.insert(gone_.end(), unit.begin(), unit.end());
  }

  // Returns what the unit would draw on the budgets, or nothing if one of them holds it back.
  std::optional<Draws> draws_of(Unit unit) {
    Draws draws;
    for (const Candidate& candidate : unit) {
      if (const auto* forbidding = context_.budgets.forbidding(candidate.of)) {
        context_.selector->note_obstacle(forbidding);
        return std::nullopt;
      }
      for (const auto* each : context_.budgets.over(candidate.of)) {
        const Respect needed = is_strict(each) ? Respect::strict_budgets : Respect::all_budgets;
        if (drawn_[each] + ++draws[each] <= each->slack() || terms_.respect > needed) continue;
        held_back_ = true;
        return std::nullopt;
      }
    }
    return draws;
  }

  PreemptionContext& context_;
  const Snapshot& view_ = context_.view;
  const VictimFilter& filter_ = context_.filter;
  std::deque<MemberClass> classes_;
  bool held_back_ = false;  // Some candidate was kept for a budget's sake.
  bool kept_company_ = false;

  // These members hold the state of one attempt.
  Terms terms_;
  std::optional<Trial> trial_;
  std::vector<Candidate> gone_;
  std::unordered_set<std::uint32_t> seen_;  // by Ref::word
  Draws drawn_;
};

// Finds an eviction that does without one unit of the victims. It uses up some of the searches.
std::optional<Eviction> spare_one(PreemptionContext& context, std::vector<Candidate> victims,
                                  std::size_t& searches) {
  const std::size_t budget = context.search_budget / std::max(probing_divisor, victims.size());
  Trial trial(context.memory.for_search, context.view);
  for (const Candidate& victim : victims) trial.take_off(victim.container);
  const auto mark = trial.mark();
  for (const Unit unit : context.filter.group(victims)) {
    if (searches == 0) break;
    std::vector<Candidate> fewer = victims;
    const auto first = fewer.begin() + (unit.data() - victims.data());
    fewer.erase(first, first + std::ssize(unit));
    context.filter.complete_jobs(fewer);
    if (fewer.size() == victims.size()) continue;
    --searches;
    for (const Candidate& each : unit) trial.put_back(each.container);
    Finding finding = search_on(context, trial, budget);
    trial.undo_to(mark);
    if (finding.failure) continue;
    if (auto better = choice_for(context, std::move(finding.assignments), std::move(fewer)))
      return better;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Eviction> find_gang_victims(PreemptionContext& context) {
  return GangVictimSearch(context).run();
}

// A search costs at least a step for each container, and the budget is for all of them together.
void spare_by_searching(PreemptionContext& context, Eviction& eviction) {
  std::size_t searches = (context.search_budget / eviction.assignments.size()) + 1;
  while (auto better = spare_one(context, eviction.victims, searches))
    eviction = std::move(*better);
}

}  // namespace berth::engine
