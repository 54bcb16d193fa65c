#pragma once

// A program, with each term turned into the keys of what answers it. It holds no address
// in the table, so it cannot go stale: they are looked up by their hashes on each run.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bitmap.hpp"
#include "constraint/bytecode.hpp"
#include "merge.hpp"
#include "store/hash_index.hpp"
#include "table/selection.hpp"

namespace berth::engine {

using store::HashedKey;

// The name is in lower case.
Scope scope_named(const std::string& name, std::span<const std::string> levels);

// The containers that a resolved term counts; for not-self, before its own are taken away.
table::Selection selection_for(const Term& term);

struct Probe {
  Probe(Term&& resolved, std::span<const std::string> levels);

  Term term;
  Scope scope;
  std::vector<HashedKey> keys;               // of columns of nodes, or of racks or a resource
  std::vector<table::Selection> selections;  // of containers. not-self: everyone's, then its own
  bool required = false;                     // a part of the top-level AND
};

struct SpreadPlan;
// One for each of a request's spread rules.
using SpreadPlans = std::shared_ptr<const std::vector<SpreadPlan>>;

struct Plan {
  Plan() = default;
  // The tree is resolved. `its_spreads` are needed if it has a spread.
  Plan(Tree tree, std::span<const std::string> levels, SpreadPlans its_spreads = {});

  std::vector<constraint::Instruction> code;
  std::uint16_t registers = 1;
  std::vector<Probe> probes;  // for the program's terms
  SpreadPlans spreads;
};

struct SpreadPlan {
  Plan eligible;
  std::optional<Probe> on_nodes;  // its target at node scope, if only eligible nodes are counted
  std::int32_t min_domains = 1;
};

// Null if the request has no spread.
SpreadPlans plan_spreads(const Merged& merged, std::span<const std::string> levels);

}  // namespace berth::engine
