#pragma once

// A region is the set of nodes, usually those of some domains, to which a search is confined.

#include "bitmap.hpp"

namespace berth::engine {

Bitmap nodes_of_domains(const Snapshot& view, Scope scope, std::span<const Index> domains);

// A region is valid for as long as no node changes.
class Region {
 public:
  // Takes the nodes of the domains; if `outer` is not null, only those that are also in it.
  Region(const Snapshot& view, Scope scope, std::span<const Index> domains, const Region* outer);
  explicit Region(Bitmap slots) : bits_(std::move(slots)), slots_(indexes_in(bits_)) {}

  void add(Slot slot);
  void remove(Slot slot);

  [[nodiscard]] bool has(Slot slot) const { return has_bit(bits_, slot); }
  [[nodiscard]] const Bitmap& bits() const { return bits_; }
  // The slots are in ascending order.
  [[nodiscard]] std::span<const Slot> slots() const { return slots_; }

  // Returns every node of each domain of the scope in which the region has a node.
  [[nodiscard]] Bitmap widened_to(const Snapshot& view, Scope scope) const;

 private:
  Bitmap bits_;
  std::vector<Slot> slots_;
};

}  // namespace berth::engine
