#pragma once

// Orders the nodes that pass by a tuple of keys. It scores a few tiles at a time, just after they
// are tested, and only the nodes that survive; a later key, only where the earlier ones tie. Only a
// node that would take the lead, or be chosen, is tested for room.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "evaluator.hpp"
#include "runner.hpp"
#include "scorer.hpp"

namespace berth::engine {

// The node with the least or the most room, where no resource comes in devices. It stands in for
// the last key of `pack` and `balance`: it compares whole numbers, so it is exact, and it reads
// only the amounts that the summaries leave in doubt.

class RoomSearch {
 public:
  explicit RoomSearch(Evaluator& evaluator) : evaluator_(evaluator) {}

  // False if it cannot serve that binding, which outlives this use.
  bool bind(Binding& binding);
  // Has the binding pass nodes whatever they have free: find() tests that in the same pass.
  void take_over_fitting();
  // Of `slots`, which it uses up.
  std::optional<Slot> find(Strategy strategy, Bitmap& slots, std::uint64_t seed);

 private:
  // How many times a request fits: free / need, of its scarcest resource.
  struct Room {
    std::int64_t free;
    std::int64_t need;
  };

  void keep_fitting(Window window, Word* bits);
  void keep_beating(Room room, Strategy strategy, Window window, Word* bits);
  [[nodiscard]] Room room_at(Slot slot) const;

  Evaluator& evaluator_;
  const Snapshot* view_ = nullptr;
  std::vector<Operand*> resources_;
};

struct Scored {
  float score;
  Slot slot;
};

// For the thread that owns the runner. In each call `filter` is bound, and has no vacant slot pass.
class Ranker {
 public:
  // What to rank by, for a request that needs those resources.
  struct Keys {
    std::span<const RankKey> plans;
    const Resources& needs;
  };

  explicit Ranker(Runner& runner) : runner_(runner) {}

  // Makes `slots` the nodes that pass, and that no other which passes beats. Returns tiles that
  // have them all, so that the rest need not be looked at again. It uses up the filter's bounds.
  Window find_best(Binding& filter, Keys keys, Bitmap& slots);
  // Returns one of those nodes, by the seed. `slots` is working memory.
  std::optional<Slot> any_best(Binding& filter, Keys keys, Bitmap& slots, std::uint64_t seed);

  // The best `most` by one key, the best first and equals in order of slot. `slots` becomes all
  // that pass.
  std::vector<Scored> top(Binding& filter, Keys key, std::size_t most, Bitmap& slots);

  // For each of `slots`, in order, its keys.
  std::vector<float> keys_of(const Snapshot& view, Keys keys, const Bitmap& slots);

 private:
  // The best of some tiles are those left in the tiles from `first_best` up to `end_best`.
  struct Lead {
    std::size_t first_tile = 0;
    std::size_t end_tile = 0;
    std::size_t first_best = 0;
    std::size_t end_best = 0;
    std::vector<float> keys{};  // empty if none passes
  };

  std::span<const ScoreBinding> bind(const Snapshot& view, Keys keys, const Bitmap& passing);
  // `slots` is working memory.
  std::span<const ScoreBinding> bind(Binding& filter, Keys keys, Bitmap& slots);
  Window find_leaders(Binding& filter, Keys keys, Bitmap& slots);
  void take_over_fitting(Binding& filter);
  [[nodiscard]] bool has_room(const Snapshot& view, Slot slot) const;
  void keep_fitting(const Snapshot& view, Window tiles, Bitmap& slots);
  void keep_fitting(Evaluator& evaluator, const Snapshot& view, std::size_t tile, Word* bits);
  template <class Work>
  void share(Binding& filter, std::span<const ScoreBinding> keys, Bitmap& slots, const Work& work);
  static void take_lead(std::span<const ScoreBinding> keys, std::size_t tile, Word* bits,
                        Lead& lead);
  Window drop_beaten(Bitmap& slots) const;

  Runner& runner_;
  // There is one for each key. It never shrinks.
  std::vector<ScoreBinding> bindings_;

  std::vector<Lead> leads_;
  std::vector<Operand> resources_;  // They are the filter's, and the vector never shrinks either.
  std::size_t resource_count_ = 0;
};

}  // namespace berth::engine
