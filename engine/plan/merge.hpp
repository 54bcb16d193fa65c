#pragma once

// Merging forms AND(global, application, request), and adds what the table itself demands: a
// schedulable node, an open partition, and respect for the guards of containers that are running.

#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include "policies.hpp"
#include "shared_parts.hpp"
#include "table/index/guards.hpp"
#include "table/records/description.hpp"

namespace berth::engine {

struct Merged {
  // These refer to the clauses of `selector` and `own_clauses`, in the order of an explanation.
  std::vector<std::reference_wrapper<const Clause>> clauses{};
  std::shared_ptr<std::vector<Clause>> own_clauses{};
  std::shared_ptr<const SelectorPart> selector{};
  std::shared_ptr<const PreferencePart> preferences{};  // null without `prefer`
  std::shared_ptr<const ScorePart> score{};             // null without `score`
  // These are the request's own, in a canonical form that means the same for an allocation.
  std::string expression{};
  std::vector<Spread> spread{};
  std::vector<Term> soft_spreads{};  // Soft spreads only rank nodes, so they are not clauses.
  // `limits` are the top-level `notin` and `at-most` terms. Those in `guard_keys` bind newcomers.
  std::vector<table::Guard> limits{};
  std::vector<std::string> guard_keys{};
  bool names_partition = false;
  std::vector<std::string> warnings{};

  // Returns the AND of the clauses that pass the test, not optimised.
  template <class Test>
  [[nodiscard]] Tree tree_where(const Test& test) const {
    Tree all;
    for (const Clause& clause : clauses) {
      if (test(clause)) all.children.push_back(clause.tree);
    }
    return all;
  }
};

// Checks what can be checked without a table, and makes the request's tags a set.
void normalise(Request& request);

// The request must be normalised. Throws for text that does not parse.
Merged merge(const Request& request, const Policies& policies, Cache& cache);

// Returns the description of a container that is placed for the request.
table::OwnedDescription describe(const Request& request, const Merged& merged,
                                 std::span<const std::string> guard_keys);

// Returns a term that forbids the taints of one sort that the request does not tolerate.
Term untolerated(const Request& request, std::string_view sort);

// Returns a clause that holds where the guard allows one more of the containers that it limits.
// For `asker`, see guard_tree.
Clause guard_clause(const table::Guard& guard, std::string holder, std::string_view asker = {});

}  // namespace berth::engine
