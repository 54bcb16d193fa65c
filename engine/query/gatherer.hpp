#pragma once

// From classes to the nodes or domains that their members are in.

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bitmap.hpp"
#include "table/layout.hpp"

namespace berth::engine {

// It keeps its memory from one use to the next.
class Gatherer {
 public:
  // Returns how many members they have.
  std::size_t start(const Snapshot& view, std::span<const store::Ref<table::ClassRecord>> classes);
  // Makes `indexes` one for each of those members whose node has a domain in the scope.
  void finish(const Snapshot& view, Scope scope, std::vector<Index>& indexes);

 private:
  std::vector<Slot> first_members_;
  std::vector<store::BagEnd> other_members_;
  std::size_t members_ = 0;
};

}  // namespace berth::engine
