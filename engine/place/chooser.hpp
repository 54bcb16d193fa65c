#pragma once

// Picks one of the nodes that pass: by the weight of the request's preferences, then unpartitioned
// before partitioned, then by its strategy. Ties are broken from a seed, so that schedulers differ.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "query/evaluator.hpp"
#include "query/query.hpp"

namespace berth::engine {

class Chooser {
 public:
  Chooser(Evaluator& evaluator, std::uint64_t seed);

  // `plan` is the query's, or a stricter one. `pinned`, unless nowhere, is the only candidate.
  std::optional<Slot> best(const Snapshot& view, const Query& query, const Plan& plan,
                           Slot pinned = table::nowhere);

  // Every node that passes, the best first. Far dearer than best().
  std::vector<Slot> ranked(const Snapshot& view, const Query& query, const Plan& plan,
                           Slot pinned = table::nowhere);

  // After a conflict: another scheduler is looking where this one is, so look elsewhere.
  void move_away();

  // How many times it has looked for the best node.
  [[nodiscard]] std::uint64_t searches() const { return searches_; }

 private:
  // How many times a request fits: free / need, of its scarcest resource.
  struct Room {
    std::int64_t free;
    std::int64_t need;
  };

  void bind(const Snapshot& view, const Query& query, const Plan& plan);
  std::optional<Slot> first_fit(bool unpartitioned_only);
  bool scan(Window window, bool unpartitioned_only, Word* bits);

  void keep_most_preferred(const Query& query);
  void keep_unpartitioned_if_any();
  void keep_extreme_count(Extreme extreme);
  std::optional<Slot> extreme_room(Extreme extreme);
  void keep_fitting(Window window, Word* bits);
  void keep_beating(Room room, Extreme extreme, Window window, Word* bits);
  [[nodiscard]] Room room_at(Slot slot) const;

  [[nodiscard]] Index any_of(std::span<const Word> bits, std::uint64_t turn = 0) const;

  Evaluator& evaluator_;
  std::uint64_t salt_;
  std::uint64_t searches_ = 0;
  Slot cursor_ = table::nowhere;  // first-fit goes on from its last choice

  const Probe unpartitioned_probe_;
  const Probe containers_probe_;
  Binding binding_;
  Binding preference_;
  Operand unpartitioned_;
  bool avoids_partitions_ = false;
  Operand containers_;
  std::vector<Operand*> resources_;  // of binding_

  Bitmap survivors_;
  Bitmap spare_;
  std::vector<Bitmap> score_planes_;
};

}  // namespace berth::engine
