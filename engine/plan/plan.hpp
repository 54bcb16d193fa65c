#pragma once

// A program, with each term turned into the keys of what answers it. It holds no address
// in the table, so it cannot go stale: they are looked up by their hashes on each run.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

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

// The names of the declared levels.
using Levels = std::span<const std::string>;

// The name is in lower case.
Scope scope_named(const std::string& name, Levels levels);

// The containers that a resolved tag term counts; for not-self, before its own are taken away.
table::Selection selection_for(const Term& term);

// A compiled term takes about this much memory, with its clause.
inline constexpr std::size_t term_bytes = 1024;

class Probe {
  std::shared_ptr<const Term> copy_;

 public:
  // It copies the term, unless that is `kept` for as long as the probe is.
  Probe(const Term& resolved, Levels levels, bool kept = false);

  [[nodiscard]] store::Key resource() const { return {term.name, name_hash_}; }

  const Term& term;
  Scope scope;
  std::vector<HashedKey> keys;               // of columns of nodes, or of racks
  std::vector<table::Selection> selections;  // of containers. not-self: everyone's, then its own
  bool required = false;                     // a part of the top-level AND

 private:
  std::uint32_t name_hash_ = 0;
};

struct SpreadPlan;
// One for each of a request's spread rules.
using SpreadPlans = std::shared_ptr<const std::vector<SpreadPlan>>;

// Copies share their probes.
class Plan {
 public:
  Plan() = default;
  // The trees are resolved. `its_spreads` are needed if they have a spread.
  Plan(const Tree& tree, Levels levels, SpreadPlans its_spreads = {});
  // The AND of another plan, unless that is null, and the parts, in that order. `keeper` owns the
  // parts; without one, their terms are copied.
  Plan(std::shared_ptr<const Plan> first, std::span<const Conjunct> parts, Levels levels,
       SpreadPlans its_spreads = {}, std::shared_ptr<const void> keeper = {});

  // Its code and its probes begin this plan's. It may be null.
  [[nodiscard]] const std::shared_ptr<const Plan>& first() const { return first_; }

  std::vector<constraint::Instruction> code;
  std::uint16_t registers = 1;
  std::vector<std::reference_wrapper<const Probe>> probes;  // for the program's terms
  SpreadPlans spreads;

 private:
  // These have the probes.
  std::shared_ptr<const Plan> first_;
  std::shared_ptr<std::vector<Probe>> own_;
  std::shared_ptr<const void> keeper_;
};

struct SpreadPlan {
  std::shared_ptr<const Plan> eligible;
  std::optional<Probe> on_nodes;  // its target at node scope, if only eligible nodes are counted
  std::int32_t min_domains = 1;
};

// A compiled score. Like a Plan, it holds no address in the table.

struct ScorePlan {
  // The formula is resolved and simplified.
  ScorePlan(const score::Formula& formula, Levels levels, SpreadPlans its_spreads = {});

  [[nodiscard]] std::size_t bytes() const { return code.size() * term_bytes; }

  std::vector<score::Instruction> code;
  std::uint16_t registers = 1;
  bool compares_nodes = false;  // A node's score depends on which others pass.
  // For the program's.
  std::vector<HashedKey> resources;
  std::vector<Probe> counts;
  std::vector<Plan> tests;
  SpreadPlans spreads;
};

// One of those by which a request ranks nodes.
using RankKey = std::shared_ptr<const ScorePlan>;

}  // namespace berth::engine
