#pragma once

// AND(global, application, request), and what the table itself demands: a schedulable node, an open
// partition, and respect for the guards of containers that are running.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "policies.hpp"
#include "shared_parts.hpp"
#include "table/index/guards.hpp"
#include "table/records/description.hpp"

namespace berth::engine {

struct Merged {
  // Those of `selector` and of `own_clauses`, in the order in which they are explained.
  std::vector<std::reference_wrapper<const Clause>> clauses{};
  std::shared_ptr<std::vector<Clause>> own_clauses{};
  std::shared_ptr<const SelectorPart> selector{};
  std::shared_ptr<const PreferencePart> preferences{};  // may be null
  std::shared_ptr<const ScorePart> score{};             // likewise
  // The request's, canonical, and in words that mean the same to an allocation.
  std::string expression{};
  std::vector<Spread> spread{};
  std::vector<Term> soft_spreads{};  // the terms of those that are no clause
  // The top-level `notin` and `at-most` terms of every level; and those that bind newcomers.
  std::vector<table::Guard> limits{};
  std::vector<std::string> guard_keys{};
  bool names_partition = false;
  std::vector<std::string> warnings{};

  // The AND of the clauses that pass the test, not optimised.
  template <class Test>
  [[nodiscard]] Tree tree_where(const Test& test) const {
    Tree all;
    for (const Clause& clause : clauses) {
      if (test(clause)) all.children.push_back(clause.tree);
    }
    return all;
  }
};

// Checks what can be checked without a table, and makes its tags a set.
void normalise(Request& request);

// The request is normalised. Throws for text that does not parse.
Merged merge(const Request& request, const Policies& policies, Cache& cache);

// What a container placed for the request is, but for its id and its node.
table::OwnedDescription describe(const Request& request, const Merged& merged,
                                 std::span<const std::string> guard_keys);

// Counts a node's taints of one sort that the request does not tolerate, and allows none.
Term untolerated(const Request& request, std::string_view sort);

// Holds where the guard has nothing against one more of them.
Clause guard_clause(const table::Guard& guard, std::string holder);

}  // namespace berth::engine
