#pragma once

// Keeps a gang together. One domain is a loop over the domains, not a deeper backtrack: a survey
// drops those that cannot hold the gang, and the rest are searched in turn, each by itself.

#include <berth/answer.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "domain_capacity.hpp"
#include "search.hpp"

namespace berth::engine {

// How close together a placement wants its gang.
struct Closeness {
  std::optional<Scope> within{};
  std::vector<Scope> compact{};  // the narrowest first
};

class DomainSearch {
 public:
  // The queries are refreshed. The trial is as it was only after rewind().
  DomainSearch(Evaluator& evaluator, Chooser& chooser, Trial& trial,
               std::span<const Member> members, Closeness closeness);

  // Whether counting shows that all the nodes together cannot hold the gang. It precedes `run`.
  bool is_hopeless() { return search_.is_rest_hopeless(); }
  // Once. `budget` is in steps.
  Ending run(std::size_t budget);
  // After a run that did not place it: why not. Nothing if, in finding out, it did.
  std::optional<Failure> explain(Ending ending);
  // Likewise: whether a gang with some of the spares might fit. None does if counting refuted it.
  [[nodiscard]] bool may_need_spares() const {
    return search_.has_backtracked() && search_.gang().may_need_spares();
  }
  [[nodiscard]] std::vector<Assignment>& assignments() { return search_.assignments(); }
  void rewind() { search_.rewind(); }

 private:
  // Searches among some nodes, or with null among all, with an allowance of work.
  using Attempt = std::function<Ending(const Region* region, std::size_t allowance)>;

  // A loop over the domains of one scope.
  struct DomainLoop {
    Scope scope;
    const Region* outer;
    bool follows_ranking = false;
  };

  DomainCapacity capacity_of(Scope scope, const Region* region);
  Region region_of(const DomainLoop& loop, std::span<const Index> domains);

  Ending in_one_domain(const DomainLoop& loop, std::size_t allowance, const Attempt& attempt);
  std::vector<Index> candidates(const DomainLoop& loop, const DomainCapacity& rooms);
  Index take_next(const DomainLoop& loop, const DomainCapacity& rooms,
                  std::vector<Index>& candidates);
  std::optional<Index> domain_of_best_node(const DomainLoop& loop,
                                           std::span<const Index> candidates);

  Ending tied(const Region* region, std::size_t allowance);
  Ending compact(const Region* region, std::size_t allowance);
  Ending in_few_domains(const Region* region, std::span<const Scope> scopes, std::size_t allowance);

  Evaluator& evaluator_;
  Chooser& chooser_;
  Trial& trial_;
  Search search_;
  Closeness closeness_;
  std::optional<Scope> tie_;
  std::optional<DomainCapacity> widest_;  // of the tour among all nodes, for a refusal
};

// How many of each member to place, where some have a `min_count`: a few searches, each for given
// counts. The members that are listed first grow first.

// The containers in an order in which each passes, or why there is none.
using Finding = std::variant<std::vector<Assignment>, Failure>;

// The queries are refreshed, and the least gang is within the quotas. `budget` is in steps.
// Afterwards the trial has some of the gang on it.
Finding find_gang(Evaluator& evaluator, Chooser& chooser, Trial& trial,
                  std::span<const Member> members, const Closeness& closeness, std::size_t budget);

}  // namespace berth::engine
