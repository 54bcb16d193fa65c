#pragma once

// A constraint binds only its own container, so a valid move can still break another's. This finds
// those others: while moves are planned, and again when they are committed to a table that has
// changed since.

#include <berth/answer.hpp>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "follower.hpp"
#include "violations.hpp"

namespace berth::engine {

// It knows classes by their descriptions, since a class's record goes with its last member.
class ViolationChecker : public Follower {
 public:
  // A container that is in violation, and the scope in which it sees the one that moves.
  struct Violator {
    store::Ref<table::AllocationRecord> container;
    Scope scope;
  };
  using Violators = std::vector<Violator>;

  // It knows the rules of the state that it has caught up with, and so is right for that state and
  // for any that differs from it only by moves.
  explicit ViolationChecker(Evaluator& evaluator)
      : cache_(evaluator.cache()), inspector_(evaluator) {}

  bool is_in_violation(const Snapshot& view, store::Ref<table::AllocationRecord> container);

  // Of the containers to which the move makes a difference, those that are in violation. The view
  // may be of before the move or of after it.
  Violators violators_around(const Snapshot& view, const Move& move);

  // One that is in violation after a move, and was not before it.
  static std::optional<Violator> first_harmed(const Violators& before, const Violators& after);

 private:
  using Class = store::Ref<table::ClassRecord>;
  struct Rules {
    table::OwnedDescription description;
    std::optional<Obligations> obligations;
  };
  // A term of some class's obligations that counts containers beyond the node.
  struct Watcher {
    const Rules* rules;
    const Probe* probe;
  };
  struct Mover {
    store::Ref<table::AllocationRecord> container;
    table::Newcomer traits;
    Slot from;
    Slot to;
  };

  const Rules& rules_for(const Snapshot& view, Class of);
  void rebuild(const Snapshot& view) override;
  bool replay(const Snapshot& view, News& news) override;
  void add_neighbours(const Snapshot& view, const Mover& mover, Violators& found);
  void add_members(const Snapshot& view, const Mover& mover, Watcher watcher, Violators& found);

  Cache& cache_;
  Inspector inspector_;
  std::unordered_map<std::string, Rules> known_;  // by the description's bytes
  // Both are by an anchor that every container has which the term counts.
  std::multimap<std::string, Watcher, std::less<>> watchers_;
  std::set<std::string, std::less<>> counted_on_nodes_;

  std::uint64_t constraints_stamp_ = 0;
};

}  // namespace berth::engine
