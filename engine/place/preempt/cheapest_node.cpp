#include "cheapest_node.hpp"

#include <algorithm>
#include <array>

namespace berth::engine {
namespace {

class NodeAuction {
 public:
  explicit NodeAuction(Docket& docket)
      : docket_(docket),
        appraiser_(docket.memory.evaluator, docket.view, docket.memory.tenancy, docket.licence,
                   *docket.plea.wants[0].query),
        clear_(appraiser_.clear_nodes()),
        crowded_(appraiser_.possible_nodes(false)),
        tiles_(clear_.size() / tile_words) {
    if (const Slot pinned = pinned_slot(docket.view, docket.plea.wants[0]);
        pinned != table::nowhere) {
      keep_only(clear_, pinned);
      keep_only(crowded_, pinned);
    }
    kernels::combine(crowded_.data(), clear_.data(), tiles_, Combine::intersect, true);
    const auto& precedences = docket.memory.tenancy.precedences();
    if (!precedences.empty()) unbeatable_ = {.top = precedences.begin()->first, .victims = 1};
  }

  std::optional<Eviction> run() {
    for_each_promising(clear_, [&](Slot slot) {
      if (appraiser_.price_of_room(slot) < limit()) try_node(slot);
    });
    // These are dear to try, and may share their victims: so the cheapest go first.
    std::vector<Bid> bids;
    for_each_promising(crowded_, [&](Slot slot) {
      if (appraiser_.price_of_room(slot) >= limit()) return;
      bids.push_back({std::max(appraiser_.price_of_all(slot), unbeatable_), slot});
    });
    std::ranges::stable_sort(bids, {}, &Bid::price);
    for (const auto [price, slot] : bids) {
      if (price < limit()) try_node(slot);
    }
    return std::move(best_);
  }

 private:
  struct Bid {
    Price price;
    Slot slot;
  };

  static void keep_only(Bitmap& nodes, Slot slot) {
    const bool has_it = has_bit(nodes, slot);
    std::ranges::fill(nodes, 0);
    assign_bit(nodes.data(), slot, has_it);
  }

  // What a node must cost less than. An appraisal knows nothing of budgets.
  [[nodiscard]] Price limit() const {
    if (!best_ || best_->sentence.cost.budgets_broken != 0) return Price::prohibitive();
    return docket_.reprieve->limit_after(best_->sentence.cost, unbeatable_);
  }

  // Each scheduler starts at a tile of its own, so that they seldom want the same victims.
  template <class Visit>
  void for_each_promising(Bitmap& nodes, const Visit& visit) {
    for (std::size_t i = 0; i < tiles_ && limit() > unbeatable_; ++i) {
      const std::size_t tile = ((docket_.memory.chooser.salt() % tiles_) + i) % tiles_;
      const std::span bits(&nodes[tile * tile_words], tile_words);
      std::optional<Price> applied;
      for (Index place = 0; limit() > unbeatable_; ++place) {
        if (applied != limit() && any_bit(bits))
          appraiser_.keep_promising(tile, *(applied = limit()), bits.data());
        place = next_bit(bits, place);
        if (place == table::nowhere) break;
        visit(static_cast<Slot>((tile * tile_slots) + place));
      }
    }
  }

  void try_node(Slot slot) {
    const std::array steps{Step{.slot = slot}};
    const bool only_room = has_bit(clear_, slot) && !docket_.clearing.needs_company();
    candidates_.clear();
    appraiser_.add_neighbours(slot, candidates_);
    if (!only_room && !docket_.plea.options.evict_on_node_only)
      appraiser_.add_distant(slot, candidates_);
    docket_.reprieve->drop_dearer(candidates_, limit());
    docket_.clearing.set_steps(steps, only_room);
    auto sentence = docket_.reprieve->judge(candidates_);
    if (sentence && (!best_ || sentence->cost < best_->sentence.cost)) {
      best_ = {.steps = {steps[0]}, .sentence = std::move(*sentence)};
    }
  }

  Docket& docket_;
  Appraiser appraiser_;
  Bitmap clear_;    // the nodes that lack only room
  Bitmap crowded_;  // the others that might do
  std::size_t tiles_;
  Price unbeatable_ = Price::prohibitive();
  std::vector<Tenant> candidates_;
  std::optional<Eviction> best_;
};

}  // namespace

std::optional<Eviction> find_cheapest_node(Docket& docket) {
  return NodeAuction(docket).run();
}

}  // namespace berth::engine
