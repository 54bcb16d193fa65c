#pragma once

// GangBounds gives what the rest of a gang could ever use, and what it is sure to need. Any valid
// placement, with spares or without, is within those bounds.

#include "evaluator.hpp"
#include "gang.hpp"

namespace berth::engine {

// This is how far a search has got. Whatever is made from it is valid until the view changes.
struct SearchState {
  Evaluator& evaluator;
  const Snapshot& view;
  const Gang& gang;
  const Region* region;  // Null stands for all nodes.
  std::size_t& work;     // Each look-up is added to this.
};

// A pool is the sorted indexes of some kinds that have containers left.
using Pool = std::vector<std::size_t>;

// A need is what a pool wants of one resource.
struct Need {
  Operand free;
  std::size_t kinds = 0;              // How many of the pool want it.
  std::int64_t smallest = INT64_MAX;  // The least that one container needs, which may be zero.
  Wide total = 0;
};

using Needs = std::map<std::string_view, Need>;

class GangBounds {
 public:
  explicit GangBounds(const SearchState& state);

  // Tries to prove by counting that the rest of the gang cannot be placed: the nodes that some
  // kinds could ever use have too little of a resource, or too few domains with room under a shared
  // limit. False only means that no proof was found.
  bool is_hopeless();

  [[nodiscard]] const Pool& everyone() const { return everyone_; }
  [[nodiscard]] std::size_t containers_left(const Pool& pool) const;
  // Returns the nodes on which some kind of the pool might ever pass.
  Bitmap possible_nodes(const Pool& pool);
  // Returns the counts that each of the pool's containers raises, and must keep within a bound.
  [[nodiscard]] std::vector<Operand> shared_caps(const Pool& pool) const;
  [[nodiscard]] Needs needs(const Pool& pool) const;

 private:
  void bind_at_loosest(std::size_t kind);
  bool could_fit(const Pool& pool);
  bool has_too_many_rivals();
  bool has_a_domain_each(const Pool& pool, const table::Guard& ban);

  SearchState state_;
  std::span<const Kind> kinds_ = state_.gang.kinds();
  Pool everyone_;
  std::map<Term, Pool> capped_;  // For each cap, the kinds that must pass it and that use it up.
  Binding binding_;
  Bitmap passing_;
};

// Returns how many more the cap admits in the slot's domain. It admits one while the count before
// that one is at most `max`.
inline std::int64_t room_under(const Snapshot& view, const Operand& cap, Slot slot) {
  return cap.max() + 1 - cap.observe(view, slot).value_or(cap.max() + 1);
}

}  // namespace berth::engine
