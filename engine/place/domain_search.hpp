#pragma once

// Keeps a gang together. One domain is a loop over the domains, not a deeper backtrack: a survey
// drops those that cannot hold the gang, and the rest are searched in turn, each by itself.

#include <berth/answer.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "search.hpp"
#include "survey.hpp"

namespace berth::engine {

// How close together a placement wants its gang.
struct Closeness {
  std::optional<Scope> within{};
  std::vector<Scope> compact{};  // the narrowest first
};

class DomainSearch {
 public:
  // The queries are refreshed. The trial is as it was only after rewind().
  DomainSearch(Evaluator& evaluator, Chooser& chooser, Trial& trial, std::span<const Want> wants,
               Closeness closeness);

  // Once. `budget` is in steps.
  Ending run(std::size_t budget);
  // After a run that did not place it: why not. Nothing if, in finding out, it did.
  std::optional<Failure> explain(Ending ending);
  // Likewise: whether a gang with some of the spares might fit. None does if counting refuted it.
  [[nodiscard]] bool may_need_spares() const {
    return search_.has_backtracked() && search_.gang().may_need_spares();
  }
  [[nodiscard]] std::vector<Step>& steps() { return search_.steps(); }
  void rewind() { search_.rewind(); }

 private:
  // Searches among some nodes, or with null among all, with an allowance of work.
  using Attempt = std::function<Ending(const Region* region, std::size_t allowance)>;

  // A loop over the domains of one scope.
  struct Tour {
    Scope scope;
    const Region* outer;
    bool follows_ranking = false;
  };

  Survey survey(Scope scope, const Region* region);
  Region region_of(const Tour& tour, std::span<const Index> domains);

  Ending in_one_domain(const Tour& tour, std::size_t allowance, const Attempt& attempt);
  std::vector<Index> candidates(const Tour& tour, const Survey& rooms);
  Index take_next(const Tour& tour, const Survey& rooms, std::vector<Index>& candidates);
  std::optional<Index> domain_of_best_node(const Tour& tour, std::span<const Index> candidates);

  Ending tied(const Region* region, std::size_t allowance);
  Ending compact(const Region* region, std::size_t allowance);
  Ending in_few_domains(const Region* region, std::span<const Scope> scopes, std::size_t allowance);

  Evaluator& evaluator_;
  Chooser& chooser_;
  Trial& trial_;
  Search search_;
  Closeness closeness_;
  std::optional<Scope> tie_;
  std::optional<Survey> widest_;  // of the tour among all nodes, for a refusal
};

}  // namespace berth::engine
