#include <algorithm>
#include <map>

#include "preemptor.hpp"

namespace berth::engine {
namespace {

// A domain with up to this many units is searched to the end.
constexpr std::size_t few_units = 12;
constexpr std::size_t most_units = 64;
constexpr std::size_t searches_among_many = 128;
constexpr std::size_t most_searches = 16'384;

// Starts with every unit of one domain gone, and decides for each in turn whether it stays.
class LegalSetSearch {
 public:
  LegalSetSearch(PreemptionContext& context, std::vector<Candidate> candidates,
                 std::size_t& searches)
      : context_(context), candidates_(std::move(candidates)), searches_(searches) {}

  std::optional<Eviction> run() {
    for (const Candidate& each : candidates_) trial_.take_off(each.container);
    return explore(0);
  }

 private:
  // Returns the candidates that go, among the first so many units.
  [[nodiscard]] std::vector<Candidate> gone_of(std::size_t units) const {
    std::vector<Candidate> gone;
    for (std::size_t i = 0; i < units; ++i) {
      if (!stays_[i]) gone.insert(gone.end(), units_[i].begin(), units_[i].end());
    }
    context_.filter.complete_jobs(gone);
    return gone;
  }

  // The units before `next` are decided, and the rest are gone.
  std::optional<Eviction> explore(std::size_t next) {
    if (searches_ >= last_search_) {
      context_.is_in_doubt = true;
      return std::nullopt;
    }
    ++searches_;
    Finding finding = search_on(context_, trial_, context_.search_budget / probing_divisor);
    if (finding.failure) return std::nullopt;
    if (auto eviction =
            choice_for(context_, std::move(finding.assignments), gone_of(units_.size())))
      return eviction;

    // Each round supposes that this unit is the next to stay, and that those before it go.
    for (; next < std::min(units_.size(), most_units) && context_.filter.allows(gone_of(next));
         ++next) {
      const auto mark = trial_.mark();
      for (const Candidate& each : units_[next]) trial_.put_back(each.container);
      stays_[next] = true;
      auto eviction = explore(next + 1);
      stays_[next] = false;
      trial_.undo_to(mark);
      if (eviction || searches_ >= last_search_) return eviction;
    }
    return std::nullopt;
  }

  PreemptionContext& context_;
  std::vector<Candidate> candidates_;
  const std::vector<Unit> units_ = context_.filter.group(candidates_);
  std::vector<bool> stays_ = std::vector<bool>(units_.size());
  std::size_t& searches_;
  const std::size_t last_search_ = units_.size() <= few_units
                                       ? most_searches
                                       : std::min(most_searches, searches_ + searches_among_many);
  Trial trial_{context_.memory.for_search, context_.view};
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
    if (auto eviction = LegalSetSearch(context, std::move(candidates), searches).run())
      return eviction;
  }
  return std::nullopt;
}

}  // namespace berth::engine
