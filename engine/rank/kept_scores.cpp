#include "kept_scores.hpp"

#include <algorithm>
#include <bit>

#include "table/nodes.hpp"

namespace berth::engine {

void KeptScores::bind(const ScoreBinding& binding) {
  const ScorePlan& plan = binding.plan();
  const Snapshot& view = binding.view();
  binding_ = nullptr;
  if (!view.is_commit() || !plan.counts.empty() || !plan.tests.empty()) return;
  const std::uint64_t nodes_stamp = table::nodes_stamp(view);
  if (nodes_stamp != nodes_stamp_ || plan.code != code_ || plan.resources != resources_) {
    scored_at_.clear();
    nodes_stamp_ = nodes_stamp;
    code_ = plan.code;
    resources_ = plan.resources;
  }
  scored_at_.resize(table::tile_count(view));
  scores_.resize(scored_at_.size() * tile_slots);
  binding_ = &binding;
}

// While no node changes, capacities do not, and whatever changes a total that is free writes to
// `free`. A chunk that is new, and so has no stamps, is of nodes that have none to give.
unsigned KeptScores::stale_words(std::size_t tile) const {
  static_assert(store::page_bytes == 64 * sizeof(std::int64_t));
  if (scored_at_[tile] == 0) return (1U << tile_words) - 1;
  const Snapshot& view = binding_->view();
  unsigned stale = 0;
  for (const table::ResourceRecord& resource : binding_->resources()) {
    const auto chunk = resource.free.chunk_of(view, tile * tile_slots);
    if (chunk) stale |= view.pages_stamped_after(chunk.offset(), scored_at_[tile]);
  }
  return stale;
}

std::span<const float> KeptScores::of_tile(Scorer& scorer, std::size_t tile) {
  float* scores = &scores_[tile * tile_slots];
  if (const unsigned stale = stale_words(tile)) [[unlikely]] {
    const std::size_t first = std::countr_zero(stale);
    const std::size_t words = std::bit_width(stale) - first;
    std::copy_n(scorer.run(*binding_, tile, first, words).data(), words * 64,
                scores + (first * 64));
    scored_at_[tile] = binding_->view().position();
  }
  return {scores, tile_slots};
}

}  // namespace berth::engine
