#include "domain_search.hpp"

#include <fmt/core.h>

#include "domain_capacity.hpp"

namespace berth::engine {
namespace {

// A search that has others to try after it gets this fraction of the allowance.
constexpr std::size_t slices = 64;

// Returns the narrowest scope in which every kind has the same `in`, under `bootstrap`, on a target
// that is nowhere yet. The first container then decides the domain of them all.
std::optional<Scope> tie_of(const SearchState& state) {
  const auto& [evaluator, view, gang, region, work] = state;
  if (gang.size() == 0 || (gang.size() == 1 && !gang.has_spares())) return std::nullopt;
  std::optional<Scope> narrowest;
  Operand count;
  for (const Probe& probe : gang.kinds()[0].plan().probes) {
    if (probe.term.bounds != constraint::Bounds::bootstrap) continue;
    const auto is_it = [&](const Probe& each) { return each.required && each.term == probe.term; };
    const auto has_it = [&](const Kind& kind) {
      return std::ranges::any_of(kind.plan().probes, is_it);
    };
    if (!std::ranges::all_of(gang.kinds(), has_it)) continue;
    evaluator.bind(count, view, probe);
    if (count.min() == 0 &&
        (!narrowest || table::extent_of(view, probe.scope) > table::extent_of(view, *narrowest))) {
      narrowest = probe.scope;
    }
  }
  return narrowest;
}

// Orders a heap so that the least room is on top. The scheduler's salt breaks ties.
auto roomier_first(const DomainCapacity& rooms, std::uint64_t salt) {
  return [&rooms, salt](Index left, Index right) {
    if (rooms.room(left) != rooms.room(right)) return rooms.room(left) > rooms.room(right);
    return mix(salt + left) > mix(salt + right);
  };
}

std::string name_of_scope(const Snapshot& view, Scope scope) {
  if (scope == table::node_scope) return std::string(constraint::node_scope);
  return scope == table::rack_scope ? std::string(constraint::rack_scope)
                                    : table::level_at(view, scope).name;
}

// A loop goes over the domains of one scope, within a region unless that is null.
struct DomainLoop {
  Scope scope;
  const Region* outer;
  bool follows_ranking = false;
};

class DomainSearch {
 public:
  DomainSearch(Search& search, const Closeness& closeness)
      : search_(search), closeness_(closeness) {
    if (tie_ == closeness.within) tie_.reset();
  }

  Ending run(std::size_t allowance) {
    if (state_.gang.size() == 0)
      return closeness_.within ? Ending::placed : search_.run(nullptr, allowance);
    if (!closeness_.within) return tied(nullptr, allowance);
    return in_one_domain({.scope = *closeness_.within, .outer = nullptr}, allowance,
                         std::bind_front(&DomainSearch::tied, this));
  }

  // Says why run() failed. Returns nothing if the search for the reason placed the gang after all.
  std::optional<Failure> explain(Refusal why) {
    const std::optional<Scope> scope = closeness_.within ? closeness_.within : tie_;
    if (!scope) return search_.failure(why);

    const Index roomiest = widest_->roomiest();
    const Region region(state_.view, *scope, {&roomiest, roomiest == table::nowhere ? 0U : 1U},
                        nullptr);
    if (search_.approach(&region)) return std::nullopt;
    Failure failure = search_.failure(why);
    Explanation& explanation = failure.explanation;
    const std::string scope_name = name_of_scope(state_.view, *scope);
    if (explanation.count > 0 && explanation.node.empty()) {
      explanation.count = 0;
      explanation.reasons.push_back({.constraint = "within one " + scope_name,
                                     .rejected = explanation.total - region.slots().size()});
    }
    if (failure.fitted > 0) {
      const std::string name = table::name_at(state_.view, *scope, roomiest);
      add_search_hint(failure, fmt::format("the roomiest {}, {}, holds {} of {}", scope_name, name,
                                           failure.fitted, failure.wanted));
    }
    return failure;
  }

 private:
  // An attempt searches the region, or all nodes if that is null, with an allowance of work.
  using Attempt = std::function<Ending(const Region* region, std::size_t allowance)>;

  DomainCapacity capacity_of(const DomainLoop& loop) {
    search_.rewind();
    return {search_.state_in(loop.outer), loop.scope};
  }

  Region region_of(const DomainLoop& loop, std::span<const Index> domains) {
    Region region(state_.view, loop.scope, domains, loop.outer);
    state_.work += work_per_step + region.slots().size();
    return region;
  }

  // The tightest domains are also the hardest to search. So they get half the allowance, a slice
  // each, and those that are then undecided get the rest, the roomiest first.
  Ending in_one_domain(const DomainLoop& loop, std::size_t allowance, const Attempt& attempt) {
    DomainCapacity rooms = capacity_of(loop);
    const std::size_t start = state_.work;
    const auto spent = [&] { return state_.work - start; };
    const auto search_in = [&](Index domain, std::size_t its_allowance) {
      const Region region = region_of(loop, {&domain, 1});
      return attempt(&region, its_allowance);
    };
    std::vector<Index> untried = candidates(loop, rooms);
    std::vector<Index> undecided;
    while (!untried.empty() && spent() <= allowance / 2) {
      const Index domain = take_next(loop, rooms, untried);
      const Ending ending = search_in(domain, allowance / slices);
      if (ending == Ending::placed) return ending;
      if (ending == Ending::gave_up) undecided.push_back(domain);
    }
    undecided.insert(undecided.end(), untried.begin(), untried.end());
    std::ranges::sort(undecided, {}, [&](Index domain) { return rooms.room(domain); });
    Ending ending = Ending::impossible;
    for (; !undecided.empty() && ending == Ending::impossible; undecided.pop_back()) {
      ending = search_in(undecided.back(), allowance - std::min(allowance, spent()));
      if (ending == Ending::impossible && undecided.size() > 1 && spent() > allowance) {
        ending = Ending::gave_up;
      }
    }
    if (loop.outer == nullptr) widest_ = std::move(rooms);
    return ending;
  }

  // Returns the domains that may hold the gang, as a heap with the tightest on top.
  std::vector<Index> candidates(const DomainLoop& loop, const DomainCapacity& rooms) {
    std::vector<Index> found;
    for (Index domain = 0; domain < rooms.domains(); ++domain) {
      if (rooms.may_hold(domain)) found.push_back(domain);
    }
    for (const Kind& kind : state_.gang.kinds()) {
      if (kind.pinned == table::nowhere || kind.left() == 0) continue;
      const Index own = table::index_in(state_.view, loop.scope, kind.pinned);
      std::erase_if(found, [&](Index domain) { return domain != own; });
    }
    std::ranges::make_heap(found, roomier_first(rooms, search_.chooser().salt()));
    return found;
  }

  Index take_next(const DomainLoop& loop, const DomainCapacity& rooms,
                  std::vector<Index>& candidates) {
    const auto order = roomier_first(rooms, search_.chooser().salt());
    if (const auto slot = loop.follows_ranking ? best_node(loop, candidates) : std::nullopt) {
      const Index best = table::index_in(state_.view, loop.scope, *slot);
      std::erase(candidates, best);
      std::ranges::make_heap(candidates, order);
      return best;
    }
    std::ranges::pop_heap(candidates, order);
    const Index tightest = candidates.back();
    candidates.pop_back();
    return tightest;
  }

  std::optional<Slot> best_node(const DomainLoop& loop, std::span<const Index> candidates) {
    search_.rewind();
    const Kind& first = state_.gang.kinds()[0];
    const Region region = region_of(loop, candidates);
    return search_.chooser().best(state_.view, *first.query, first.plan(), {first.pinned, &region});
  }

  // A tie asks for no particular domain, so the request's ranking, if it has one, decides.
  Ending tied(const Region* region, std::size_t allowance) {
    if (!tie_) return compact(region, allowance);
    const Query& query = *state_.gang.kinds()[0].query;
    const bool ranks =
        !query.ranking().keys.empty() || query.request().strategy != Strategy::first_fit;
    return in_one_domain({.scope = *tie_, .outer = region, .follows_ranking = ranks}, allowance,
                         std::bind_front(&DomainSearch::compact, this));
  }

  Ending compact(const Region* region, std::size_t allowance) {
    const std::span<const Scope> scopes = closeness_.compact;
    for (std::size_t i = 0; i < scopes.size(); ++i) {
      const auto in_domain = [&](const Region* domain, std::size_t its_allowance) {
        return in_few_domains(domain, scopes.first(i), its_allowance);
      };
      const Ending ending =
          in_one_domain({scopes[i], region}, allowance / scopes.size(), in_domain);
      if (ending == Ending::placed) return ending;
    }
    return in_few_domains(region, scopes, allowance);
  }

  // Places the gang in few domains of the widest scope, and within them in few of each narrower
  // one. It fails only where a search of the whole region does.
  Ending in_few_domains(const Region* region, std::span<const Scope> scopes,
                        std::size_t allowance) {
    if (scopes.empty()) return search_.run(region, allowance);
    const DomainLoop loop{.scope = scopes.back(), .outer = region};
    const auto narrower = scopes.first(scopes.size() - 1);
    const Cover cover = capacity_of(loop).cover();
    const auto fits_in = [&](std::size_t domains) {
      const Region part = region_of(loop, std::span(cover.domains).first(domains));
      return in_few_domains(&part, narrower, allowance / slices) == Ending::placed;
    };
    if (cover.fewest > 0 && fits_in(cover.fewest)) return Ending::placed;
    // The whole region is searched first, so that there are assignments to fall back on.
    if (const Ending whole = search_.run(region, allowance); whole != Ending::placed) return whole;
    for (std::size_t more = 1; cover.fewest + more < cover.domains.size(); more *= 2) {
      if (fits_in(cover.fewest + more)) return Ending::placed;
    }
    if (!narrower.empty()) in_few_domains(region, narrower, allowance / slices);
    return Ending::placed;
  }

  Search& search_;
  const Closeness& closeness_;
  SearchState state_ = search_.state_in(nullptr);
  std::optional<Scope> tie_ = tie_of(state_);
  std::optional<DomainCapacity> widest_;  // The outermost loop's counts, for a refusal.
};

}  // namespace

Finding search_domains(Search& search, const Closeness& closeness, std::size_t budget,
                       Explain explain) {
  DomainSearch domains(search, closeness);
  if (const Ending ending = domains.run(budget * work_per_step); ending != Ending::placed) {
    const Refusal why = ending == Ending::impossible ? Refusal::impossible : Refusal::gave_up;
    if (explain == Explain::never ||
        (explain == Explain::after_giving_up && why != Refusal::gave_up))
      return {.failure = Failure{.why = why}};
    if (auto failure = domains.explain(why)) return {.failure = std::move(failure)};
  }
  return {.assignments = std::move(search.assignments())};
}

}  // namespace berth::engine
