#pragma once

// AND(global, application, request), and what the table itself demands: a schedulable node, an open
// partition, and respect for the guards of containers that are running.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/request.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "constraint/tree.hpp"
#include "guard_terms.hpp"
#include "policies.hpp"
#include "score/formula.hpp"
#include "table/description.hpp"
#include "table/guards.hpp"

namespace berth::engine {

// One part of the merged AND.
struct Clause {
  enum class Kind : std::uint8_t {
    expression,
    selector,
    partition,
    resource,
    spread,
    cordon,
    taint,
    exclusive,
    guard,
  };

  Kind kind = Kind::expression;
  ConstraintLevel level = ConstraintLevel::request;
  std::string source{};
  std::string text{};                          // as written; empty if that is how the tree prints
  Tree tree{};                                 // with `self` and the newcomer worked in
  bool is_limit = false;                       // a `notin` or an `at-most` on a tag
  std::optional<table::Guard> shared_guard{};  // if it stands for that guard of every other holder

  [[nodiscard]] std::string wording() const;
};

struct Merged {
  std::vector<Clause> clauses;
  std::vector<Tree> preferences;
  std::vector<Term> spread_terms;         // one for each of `spread`
  std::optional<score::Formula> formula;  // of the score, with `self` and the newcomer worked in
  // The top-level `notin` and `at-most` terms of every level; and those that bind newcomers.
  std::vector<table::Guard> limits;
  std::vector<table::Guard> guards;
  bool names_partition = false;
  // The request's, canonical, and in words that mean the same to its allocation.
  std::string expression;
  std::vector<Spread> spread;
  std::vector<Preference> prefer;
  std::string score;
  std::vector<std::string> warnings;
};

// Checks what can be checked without a table, and makes its tags a set.
void normalise(Request& request);

// The request is normalised. Throws for text that does not parse.
Merged merge(const Request& request, const Policies& policies);

// The clauses that say which nodes the request may ever use, whatever runs on them.
Tree usable_nodes(const Merged& merged);
// The nodes whose domains a spread compares.
Tree eligible_nodes(const Merged& merged, const Spread& spread);
inline bool counts_only_eligible(const Spread& spread) {
  return spread.node_affinity_policy || spread.node_taints_policy;
}

// Holds where the node has a domain in the scope.
Term has_domain_in(const std::string& scope);

// Counts a node's taints of one sort that the request does not tolerate, and allows none.
Term untolerated(const Request& request, std::string_view sort);

// Gives a tag term's namespace its owner: the application that asks, if any.
void resolve_namespace(Term& term, std::string_view app);

// What a container placed for the request is, but for its id and its node.
Allocation pattern_of(const Request& request, const Merged& merged);

// Holds where the guard has nothing against one more of them.
Clause guard_clause(const table::Guard& guard, std::string holder);

}  // namespace berth::engine
