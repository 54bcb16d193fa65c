#pragma once

// The nodes, usually of some domains, to which a search is confined.

#include <span>
#include <vector>

#include "bitmap.hpp"

namespace berth::engine {

Bitmap nodes_of_domains(const Snapshot& view, Scope scope, std::span<const Index> domains);

// Valid while no node changes.
class Region {
 public:
  // Unless `outer` is null, only the nodes that are in that too.
  Region(const Snapshot& view, Scope scope, std::span<const Index> domains, const Region* outer);
  explicit Region(Bitmap slots);

  void add(Slot slot);
  void remove(Slot slot);

  [[nodiscard]] bool has(Slot slot) const { return has_bit(bits_, slot); }
  [[nodiscard]] const Bitmap& bits() const { return bits_; }
  // In order.
  [[nodiscard]] std::span<const Slot> slots() const { return slots_; }

  // Every node of each domain of the scope in which it has one.
  [[nodiscard]] Bitmap widened_to(const Snapshot& view, Scope scope) const;

 private:
  Bitmap bits_;
  std::vector<Slot> slots_;
};

}  // namespace berth::engine
