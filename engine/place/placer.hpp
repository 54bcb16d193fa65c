#pragma once

// A Placer finds nodes for a gang, and makes all its allocations or none.

#include "commit.hpp"
#include "held_room.hpp"
#include "preemptor.hpp"

namespace berth::engine {

// Returns the answer to an earlier call with the same ids, if there was one. That answer's
// evictions are those of `evict` that are gone or replaced, and the victims that it recorded.
// Throws ErrorCode::conflict if the ids are in use, and not by just this placement.
std::optional<Outcome> first_answer(Evaluator& evaluator, const Snapshot& view,
                                    std::span<const Member> members, const PlaceOptions& options);

// Throws for what can be refused without a table.
void check_placement(std::span<const Member> members, const PlaceOptions& options);
// The queries must be refreshed.
void check_size_of_answer(std::span<const Member> members);
std::size_t spares_of(std::size_t count, std::optional<std::size_t> min_count);
Closeness closeness_of(const Snapshot& view, const PlaceOptions& options);
// Builds the answer from a decision that has been committed or completed.
Outcome outcome_of(Decision decision);

// The queue sets these terms for a job whose turn has come.
struct TurnTerms {
  Instant now;
  std::span<const Reservation> held{};  // The job keeps off these, instead of the stored ones.
  VictimRule* rule = nullptr;
  bool may_evict = false;
};

// A placer belongs to one thread.
class Placer {
 public:
  Placer(Runner& runner, std::uint64_t seed, std::size_t budget)
      : memory_{runner.evaluator(), Chooser(runner, seed)}, budget_(budget) {}

  Outcome place(table::SharedTable& table, std::span<const Member> members,
                const PlaceOptions& options);

  // Decides the start of a submitted job, or returns nothing if it does not fit. Unless the table
  // is as it was, the decision holds only if it evicts nobody and takes no node with held room.
  std::optional<Decision> start(const Snapshot& view, std::span<const Member> members,
                                const PlaceOptions& options, const TurnTerms& turn);

  [[nodiscard]] std::size_t budget() const { return budget_; }
  [[nodiscard]] Chooser& chooser() { return memory_.chooser; }
  [[nodiscard]] const NodeOccupancy& occupancy() const { return memory_.occupancy; }

 private:
  PlacementMemory memory_;
  std::size_t budget_;
};

}  // namespace berth::engine
