#pragma once

// A program, with each term turned into the keys of the columns that answer it. It holds no address
// in the table, so it cannot go stale: columns are found by their hashes on each run.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bitmap.hpp"
#include "constraint/bytecode.hpp"
#include "merge.hpp"
#include "store/hash_index.hpp"

namespace berth::engine {

class HashedKey {
 public:
  explicit HashedKey(std::string text) : text_(std::move(text)), hash_(store::Key(text_).hash) {}

  [[nodiscard]] store::Key get() const { return {text_, hash_}; }

 private:
  std::string text_;
  std::uint32_t hash_;
};

struct Probe {
  Probe(Term resolved, std::span<const std::string> levels);

  Term term;
  Scope scope;
  std::vector<HashedKey> keys;  // of columns, or of racks or a resource. not-self: `all`, then self
  bool required = false;        // a part of the top-level AND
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
