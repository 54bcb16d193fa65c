#pragma once

// Requests differ in their names and sizes, but their selectors, preferences and scores recur. So a
// scheduler compiles each of those once and requests share it, unless it counts containers, which
// makes it depend on who asks.

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include "cache.hpp"
#include "constraint/printer.hpp"
#include "plan.hpp"
#include "resolver.hpp"
#include "score/formula.hpp"

namespace berth::engine {

// A clause is one part of the AND that a node must pass.
struct Clause {
  using Kind = ReasonKind;

  Kind kind = Kind::expression;
  ConstraintLevel level = ConstraintLevel::request;
  std::string source{};
  std::string text{};     // The text as written, or empty if it follows from the tree.
  Tree tree{};            // The tree has `self` and the newcomer worked in.
  bool is_limit = false;  // The clause is a `notin` or an `at-most` on a tag.
  constraint::Bounds bounds = constraint::Bounds::fixed;  // A lone term's bounds, as written.

  [[nodiscard]] std::string wording() const {
    if (!text.empty()) return text;
    return kind == Kind::guard ? guard_text(guard_in(tree)) : to_text(tree);
  }
};

// This says which slots may pass, before the selector is applied.
enum class Admitted : std::uint8_t { schedulable_nodes, all_nodes, all_slots };

struct SelectorPart {
  std::string canonical;
  std::vector<Clause> clauses;  // The clause for `Admitted`, if there is one, comes first.
  std::shared_ptr<const Plan> plan;

  [[nodiscard]] std::size_t bytes() const {
    return (plan->probes.size() * term_bytes) + (16 * canonical.size());
  }
};

struct PreferencePart {
  std::vector<Preference> canonical;
  std::vector<RankKey> keys;
  std::shared_ptr<const Plan> ideal;  // This passes the nodes that no other is preferred to.
  bool counts_containers = false;

  [[nodiscard]] std::size_t bytes() const {
    return 2 * (ideal->probes.size() + canonical.size()) * term_bytes;
  }
};

struct ScorePart {
  std::string canonical;
  std::vector<std::string> warnings;
  score::Formula formula;  // The formula is resolved.
  RankKey key;
  bool counts_containers = false;

  [[nodiscard]] std::size_t bytes() const { return key->bytes() + (16 * canonical.size()); }
};

// Each throws for text that does not parse. The last two are null if the request has none.
std::shared_ptr<const SelectorPart> selector_part(Cache& cache, std::string_view text,
                                                  Admitted admitted);
std::shared_ptr<const PreferencePart> preference_part(const Resolver& resolver);
std::shared_ptr<const ScorePart> score_part(const Resolver& resolver);

}  // namespace berth::engine
