#pragma once

// A program, with each term turned into the keys of what answers it. It holds no address
// in the table, so it cannot go stale: they are looked up by their hashes on each run.

#include <cstdint>
#include <memory>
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

// The containers that a resolved term counts; for not-self, before its own are taken away.
table::Selection selection_for(const Term& term);

struct Probe {
  Probe(Term resolved, std::span<const std::string> levels);

  Term term;
  Scope scope;
  std::vector<HashedKey> keys;               // of columns of nodes, or of racks or a resource
  std::vector<table::Selection> selections;  // of containers. not-self: everyone's, then its own
  bool required = false;                     // a part of the top-level AND
};

struct Plan {
  Plan() = default;
  // The tree is resolved. `spread_over` is needed if it has a spread.
  Plan(const Tree& tree, std::span<const std::string> levels,
       std::shared_ptr<const Plan> spread_over = {});

  constraint::Program program;
  std::vector<Probe> probes;  // for program.terms
  std::shared_ptr<const Plan> eligible;
};

}  // namespace berth::engine
