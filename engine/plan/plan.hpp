#pragma once

// A plan is a program with each term turned into the keys of what answers it. It holds no address
// in the table, so it cannot go stale: the keys are looked up by their hashes on each run.

#include "constraint/bytecode.hpp"
#include "resolver.hpp"
#include "score/bytecode.hpp"
#include "store/hash_index.hpp"
#include "table/index/selection.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {

using constraint::Conjunct;
using store::HashedKey;
using store::Snapshot;
using table::Scope;

// These are the names of the levels, in the order of their scopes.
using Levels = std::span<const std::string>;

// The name must be in lower case.
Scope scope_named(const std::string& name, Levels levels);

// Selects the containers that a resolved tag term counts. For not-self, the asker's are included.
table::Selection selection_for(const Term& term);

// A compiled term takes about this much memory, with its clause.
inline constexpr std::size_t term_bytes = 1024;

class Probe {
  std::shared_ptr<const Term> copy_;

 public:
  // Copies the term, unless `kept` says that the term outlives the probe.
  Probe(const Term& resolved, Levels levels, bool kept = false);

  [[nodiscard]] store::Key resource() const { return {term.name, name_hash_}; }

  const Term& term;
  Scope scope;
  std::vector<HashedKey> keys;               // The keys of columns of nodes, or of racks.
  std::vector<table::Selection> selections;  // For not-self: everyone's, then the asker's own.
  bool required = false;                     // The term is a part of the top-level AND.

 private:
  std::uint32_t name_hash_ = 0;
};

struct SpreadPlan;
// There is one plan for each of a request's spread rules.
using SpreadPlans = std::shared_ptr<const std::vector<SpreadPlan>>;

// Copies of a plan share its probes.
class Plan {
 public:
  Plan() = default;
  // The tree must be resolved. `its_spreads` are needed if it has a spread.
  Plan(const Tree& tree, Levels levels, SpreadPlans its_spreads = {});
  // Compiles the AND of `first`, unless that is null, and the parts, in that order. `keeper` owns
  // the parts; without one, their terms are copied.
  Plan(std::shared_ptr<const Plan> first, std::span<const Conjunct> parts, Levels levels,
       SpreadPlans its_spreads = {}, std::shared_ptr<const void> keeper = {});

  // Returns the plan whose code and probes begin this one's, or null.
  [[nodiscard]] const std::shared_ptr<const Plan>& first() const { return first_; }

  std::vector<constraint::Instruction> code;
  std::uint16_t registers = 1;
  std::vector<std::reference_wrapper<const Probe>> probes;  // by the program's terms
  SpreadPlans spreads;

 private:
  // These own the probes and their terms.
  std::shared_ptr<const Plan> first_;
  std::shared_ptr<std::vector<Probe>> own_;
  std::shared_ptr<const void> keeper_;
};

struct SpreadPlan {
  std::shared_ptr<const Plan> eligible;
  std::optional<Probe> on_nodes;  // The target at node scope, if only eligible nodes are counted.
  std::int32_t min_domains = 1;
};

// A ScorePlan is a compiled score. Like a Plan, it holds no address in the table.
struct ScorePlan {
  // The formula must be resolved and simplified.
  ScorePlan(const score::Formula& formula, Levels levels, SpreadPlans its_spreads = {});

  [[nodiscard]] std::size_t bytes() const { return code.size() * term_bytes; }

  std::vector<score::Instruction> code;
  std::uint16_t registers = 1;
  bool compares_nodes = false;  // A node's score depends on which others pass.
  // The operands of the instructions are indexes into these.
  std::vector<HashedKey> resources;
  std::vector<Probe> counts;
  std::vector<Plan> tests;
  SpreadPlans spreads;
};

// A key is one of the scores by which a request ranks nodes.
using RankKey = std::shared_ptr<const ScorePlan>;

}  // namespace berth::engine
