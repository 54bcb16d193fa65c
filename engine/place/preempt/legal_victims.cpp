
#include "preemptor.hpp"

namespace berth::engine {
namespace {

// A domain with up to this many units is searched to the end.
constexpr std::size_t few_units = 12;
constexpr std::size_t most_units = 64;
constexpr std::size_t searches_among_many = 128;
constexpr std::size_t most_searches = 16'384;

// Starts with every unit of one domain gone, and decides for each in turn whether it stays.
struct LegalSetSearch {
  // Returns the candidates that go, among the first so many units.
  [[nodiscard]] std::vector<Candidate> gone_of(std::size_t count) const {
    std::vector<Candidate> gone;
    for (std::size_t i = 0; i < count; ++i) {
      if (!stays[i]) gone.insert(gone.end(), units[i].begin(), units[i].end());
    }
    context.filter.complete_jobs(gone);
    return gone;
  }

  // The units before `next` are decided, and the rest are gone.
  std::optional<Eviction> explore(std::size_t next) {
    if (searches >= last_search) {
      context.is_in_doubt = true;
      return std::nullopt;
    }
    ++searches;
    Finding finding = search_on(context, trial, context.search_budget / probing_divisor);
    if (finding.failure) return std::nullopt;
    auto eviction = choice_for(context, std::move(finding.assignments), gone_of(units.size()));
    if (eviction) return eviction;

    // Each round supposes that this unit is the next to stay, and that those before it go.
    const std::size_t end = std::min(units.size(), most_units);
    for (; next < end && context.filter.allows(gone_of(next)); ++next) {
      const auto mark = trial.mark();
      for (const Candidate& each : units[next]) trial.put_back(each.container);
      stays[next] = true;
      eviction = explore(next + 1);
      stays[next] = false;
      trial.undo_to(mark);
      if (eviction || searches >= last_search) return eviction;
    }
    return std::nullopt;
  }

  PreemptionContext& context;
  Trial& trial;
  std::span<const Unit> units;
  std::size_t& searches;
  const std::size_t last_search = units.size() <= few_units
                                      ? most_searches
                                      : std::min(most_searches, searches + searches_among_many);
  std::vector<bool> stays = std::vector<bool>(units.size());
};

// Returns the candidates of each set of nodes that could hold the gang by itself.
std::map<Index, std::vector<Candidate>> candidates_by_domain(PreemptionContext& context) {
  const auto& members = context.members;
  std::optional<Scope> scope = context.closeness.within;
  if (members.size() == 1 && members[0].least() == 1) scope = table::node_scope;
  std::map<Index, std::vector<Candidate>> by_domain;
  for (const Member& member : members) {
    CostEstimator estimator(context.memory.evaluator, context.filter, *member.query);
    for_each_bit(estimator.possible_nodes(true), [&](Slot slot) {
      if (estimator.price_of_room(slot) == Price::prohibitive()) return;
      auto& candidates = by_domain[scope ? table::index_in(context.view, *scope, slot) : 0];
      estimator.add_neighbours(slot, candidates);
      estimator.add_distant(slot, candidates);
    });
  }
  return by_domain;
}

}  // namespace

std::optional<Eviction> find_legal_victims(PreemptionContext& context) {
  std::size_t searches = 0;
  for (auto& [domain, candidates] : candidates_by_domain(context)) {
    const auto word = [](const Candidate& each) { return each.container.word; };
    std::ranges::sort(candidates, {}, word);
    candidates.erase(std::ranges::unique(candidates, {}, word).begin(), candidates.end());
    context.filter.complete_jobs(candidates);
    // The oldest are the first to stay.
    std::ranges::sort(candidates, {}, [&](const Candidate& each) {
      return std::pair(context.filter.tenure(each).started_ms, word(each));
    });
    const std::vector<Unit> units = context.filter.group(candidates);
    Trial trial(context.memory.for_search, context.view);
    for (const Candidate& each : candidates) trial.take_off(each.container);
    if (auto eviction = LegalSetSearch{context, trial, units, searches}.explore(0)) return eviction;
  }
  return std::nullopt;
}

}  // namespace berth::engine
