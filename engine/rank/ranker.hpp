#pragma once

// A Ranker orders the nodes that pass by a tuple of keys. It scores a few tiles at a time, just
// after they are tested, and only the nodes that survive; a later key, only where the earlier ones
// tie. Only a node that would take the lead, or be chosen, is tested for room.

#include "evaluator.hpp"
#include "runner.hpp"
#include "scorer.hpp"

namespace berth::engine {

// Returns the one of `slots`, which it overwrites, with the least or the most room. It stands in
// for the last key of `pack` and `balance`: it compares whole numbers, so it is exact, and it reads
// only the amounts that the summaries leave in doubt. The filter must have a resource, and none
// that comes in devices. A node that lacks the room is never returned.
std::optional<Slot> best_by_room(Evaluator& evaluator, Binding& filter, Strategy strategy,
                                 Bitmap& slots, std::uint64_t seed);

struct Scored {
  float score;
  Slot slot;
};

// Only the runner's thread may use a ranker. Each `filter` must be bound, and pass no vacant slot.
class Ranker {
 public:
  // These are the keys to rank by, and the resources that the request needs.
  struct Keys {
    std::span<const RankKey> plans;
    const Resources& needs;
  };

  explicit Ranker(Runner& runner) : runner_(runner) {}

  // Sets `slots` to the best of the nodes that pass. Returns a window that has them all, so that
  // the rest need not be looked at again. It overwrites the filter's bounds.
  Window find_best(Binding& filter, Keys keys, Bitmap& slots);
  // Returns one of those nodes, by the seed. `slots` is working memory.
  std::optional<Slot> any_best(Binding& filter, Keys keys, Bitmap& slots, std::uint64_t seed);

  // Returns the best `most` nodes by one key, the best first and equals in order of slot. It sets
  // `slots` to all the nodes that pass.
  std::vector<Scored> top(Binding& filter, Keys key, std::size_t most, Bitmap& slots);

  // Returns a column for each key, with a row for each of `slots`.
  std::vector<std::vector<float>> keys_of(const Snapshot& view, Keys keys, const Bitmap& slots);

 private:
  // A lead is one thread's result. Its best nodes are in the tiles from `first_best` to `end_best`.
  struct Lead {
    std::size_t first_tile = 0;
    std::size_t end_tile = 0;
    std::size_t first_best = 0;
    std::size_t end_best = 0;
    std::vector<float> keys{};        // This is empty if no node passes.
    std::vector<Scored> shortlist{};  // Only top() fills this, and it sets nothing else.

    void take(std::span<const ScoreBinding> bound, std::size_t tile, Word* bits);
  };

  std::span<const ScoreBinding> bind(const Snapshot& view, Keys keys, const Bitmap& passing);
  // `slots` is working memory.
  std::span<const ScoreBinding> bind(Binding& filter, Keys keys, Bitmap& slots);
  Window find_leaders(Binding& filter, Keys keys, Bitmap& slots);
  void take_over_fitting(Binding& filter);
  [[nodiscard]] bool has_room(const Snapshot& view, Slot slot) const;
  void keep_fitting(const Snapshot& view, Window tiles, Bitmap& slots);
  void keep_fitting(Evaluator& evaluator, const Snapshot& view, std::size_t tile, Word* bits);
  template <class Visit>
  void share(Binding& filter, std::span<const ScoreBinding> keys, Bitmap& slots,
             const Visit& visit);
  Window drop_beaten(Bitmap& slots) const;

  Runner& runner_;
  // There is one binding for each key. The vector never shrinks.
  std::vector<ScoreBinding> bindings_;
  std::vector<Lead> leads_;
  std::vector<Operand> resources_;  // The filter's resources. This vector never shrinks either.
  std::size_t resource_count_ = 0;
};

}  // namespace berth::engine
