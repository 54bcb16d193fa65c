#pragma once

// DomainSearch keeps a gang together. It finds one domain by a loop, not by deeper backtracking: a
// count drops the domains that cannot hold the gang, and the rest are searched in turn.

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

// This says how close together a placement wants its gang.
struct Closeness {
  std::optional<Scope> within{};
  std::vector<Scope> compact{};  // the narrowest first
};

class DomainSearch {
 public:
  // The queries must be refreshed. The trial keeps the search's containers until rewind().
  DomainSearch(Evaluator& evaluator, Chooser& chooser, Trial& trial,
               std::span<const Member> members, Closeness closeness);

  // Returns whether counting shows that all the nodes cannot hold the gang. Call it before run().
  bool is_hopeless() { return search_.is_rest_hopeless(); }
  // Call this only once. `budget` is in steps, each of work_per_step.
  Ending run(std::size_t budget);
  // Says why run() failed. Returns nothing if the search for the reason placed the gang after all.
  std::optional<Failure> explain(Ending ending);
  // After a failed run, says whether spares might help. They cannot if counting refuted the run.
  [[nodiscard]] bool may_need_spares() const {
    return search_.has_backtracked() && search_.gang().may_need_spares();
  }
  [[nodiscard]] std::vector<Assignment>& assignments() { return search_.assignments(); }
  void rewind() { search_.rewind(); }

 private:
  // An attempt searches the region, or all nodes if that is null, with an allowance of work.
  using Attempt = std::function<Ending(const Region* region, std::size_t allowance)>;

  // This describes a loop over the domains of one scope.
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
  std::optional<DomainCapacity> widest_;  // The outermost loop's counts, for a refusal.
};

// A finding is the containers in an order in which each passes, or the reason for a failure.
using Finding = std::variant<std::vector<Assignment>, Failure>;

// Places a gang. Where members have a `min_count`, a few searches find how many of each fit, and
// the first members grow first. The queries must be refreshed, and the least gang within the
// quotas. `budget` is in steps. Afterwards the trial has some of the gang on it.
Finding find_gang(Evaluator& evaluator, Chooser& chooser, Trial& trial,
                  std::span<const Member> members, const Closeness& closeness, std::size_t budget);

}  // namespace berth::engine
