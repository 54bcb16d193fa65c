#pragma once

// The node with the least or the most room, where no resource comes in devices. It stands in for
// the last key of `pack` and `balance`: it compares whole numbers, so it is exact, and it reads
// only the amounts that the summaries leave in doubt.

#include <cstdint>
#include <optional>
#include <vector>

#include "query/evaluator.hpp"

namespace berth::engine {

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

}  // namespace berth::engine
