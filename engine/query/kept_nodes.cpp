#include "kept_nodes.hpp"

#include <algorithm>

#include "table/nodes.hpp"

namespace berth::engine {

const Bitmap& KeptNodes::passing(const Snapshot& view, const std::shared_ptr<const Plan>& plan) {
  auto* kept = std::ranges::find(kept_, plan, &Kept::plan);
  if (kept == kept_.end()) kept = std::ranges::min_element(kept_, {}, &Kept::last_used);
  kept->last_used = ++uses_;
  const std::uint64_t nodes_stamp = table::nodes_stamp(view);
  // Only in a damaged table can the size alone differ.
  const bool has_its_size = kept->nodes.size() == table::tile_count(view) * tile_words;
  if (kept->plan == plan && kept->nodes_stamp == nodes_stamp && has_its_size) return kept->nodes;

  ++scans_;
  kept->plan.reset();  // since any read may throw
  evaluator_.bind(binding_, view, *plan);
  evaluator_.scan(binding_, kept->nodes);
  kept->plan = plan;
  kept->nodes_stamp = nodes_stamp;
  return kept->nodes;
}

}  // namespace berth::engine
