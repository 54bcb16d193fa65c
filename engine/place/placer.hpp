#pragma once

// A Placer finds nodes for a gang, and makes all its allocations or none.

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "chooser.hpp"
#include "commit.hpp"
#include "domain_search.hpp"
#include "gang.hpp"
#include "held_room.hpp"
#include "preemptor.hpp"
#include "store/draft.hpp"
#include "table/shared_table.hpp"

namespace berth::engine {

// Returns the answer to an earlier call with the same ids, if there was one. That answer's
// evictions are those of `evict` that are gone or replaced, and the victims that it recorded.
// Throws ErrorCode::conflict if the ids are in use, and not by just this placement.
std::optional<Outcome> first_answer(Evaluator& evaluator, const Snapshot& view,
                                    std::span<const Member> members, const PlaceOptions& options);

// Throws for what can be refused without a table, and returns the number of containers.
std::size_t check_placement(std::span<const Member> members, const PlaceOptions& options);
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
      : evaluator_(runner.evaluator()),
        chooser_(runner, seed),
        preemptor_(evaluator_, chooser_),
        budget_(budget) {}

  Outcome place(table::SharedTable& table, std::span<const Member> members,
                const PlaceOptions& options);

  // Decides the start of a submitted job, or returns nothing if it does not fit. Unless the table
  // is as it was, the decision holds only if it evicts nobody and takes no node with held room.
  std::optional<Decision> start(const Snapshot& view, std::span<const Member> members,
                                const PlaceOptions& options, const TurnTerms& turn);

  [[nodiscard]] std::size_t budget() const { return budget_; }
  [[nodiscard]] Chooser& chooser() { return chooser_; }
  [[nodiscard]] const Preemptor& preemptor() const { return preemptor_; }

 private:
  struct Order {
    std::span<const Member> members;
    const PlaceOptions& options;
    std::size_t containers;
    std::size_t search_budget = 0;
    const TurnTerms* turn = nullptr;
    PlacementPlan plan{};  // The last decision chose this.
    bool repairs = false;  // The next decision keeps to that plan's nodes.

    [[nodiscard]] bool is_one_container() const {
      return members.size() == 1 && containers == 1 && members[0].spare == 0 &&
             options.within.empty() && options.compact.empty();
    }
    [[nodiscard]] bool may_preempt() const {
      return turn != nullptr ? turn->may_evict : options.preempt || !options.may_evict.empty();
    }
  };

  std::variant<Decision, Outcome> decide(const Snapshot& view, Order& order);
  std::variant<PlacementPlan, Failure> plan(const Snapshot& view, const Order& order,
                                            std::span<const std::string> listed);
  std::variant<PlacementPlan, std::optional<Failure>> find_idle_room(const Snapshot& view,
                                                                     const Order& order);
  static std::vector<Reservation> held_against(const Snapshot& view, const Order& order);
  static Decision decision_for(const Snapshot& view, const Order& order,
                               std::span<const std::string> listed, const PlacementPlan& plan);
  std::optional<Assignment> find_one_node(const Snapshot& view, const Member& member);
  Failure refusal(const Snapshot& view, const Order& order);
  bool still_stands(const Snapshot& view, const Order& order, std::span<const std::string> listed);
  std::optional<PlacementPlan> repair(const Snapshot& view, const Order& order);

  Evaluator& evaluator_;
  Chooser chooser_;
  Preemptor preemptor_;
  std::size_t budget_;
  store::Draft after_evict_;
  store::Draft draft_;
};

}  // namespace berth::engine
