#pragma once

// A constraint binds only its own container, so a valid move can still break another's. This finds
// those others: while moves are planned, and again when they are committed to a table that has
// changed since. It is asked before a move and after it, and the answers are compared.

#include <list>
#include <set>

#include "follower.hpp"
#include "violations.hpp"

namespace berth::engine {

using Container = store::Ref<table::AllocationRecord>;

// A container on that node has come into violation. It sees the one that moved in that scope.
struct Harm {
  Slot slot;
  Scope scope;
};

std::optional<Harm> new_violation(const Snapshot& view, const Containers& before,
                                  const Containers& after);

class ViolationChecker : public Follower {
  struct Watcher;

 public:
  // These are the nodes on which a rule that counts the mover beyond its own node holds.
  struct Verdicts {
    const Watcher* watcher;
    Bitmap passing;
  };

  explicit ViolationChecker(Evaluator& evaluator)
      : cache_(evaluator.cache()), inspector_(evaluator) {}

  bool is_in_violation(const Snapshot& view, Container container);

  // Returns the others on those nodes whose rules count the mover, and that are in violation.
  Containers violating_neighbours(const Snapshot& view, Container mover,
                                  std::span<const Slot> slots);

  std::vector<Verdicts> distant_verdicts(const Snapshot& view, Container mover);
  std::optional<Harm> distant_harm(const Snapshot& view, Container mover,
                                   std::span<const Verdicts> before);

 private:
  using Class = store::Ref<table::ClassRecord>;

  // Classes that differ only in what no rule asks about, as a StatefulSet's do, share these.
  struct Rules {
    std::optional<Obligations> obligations;
    bool looks_afar = false;
    // A class's record goes with its last member, so these are descriptions, by their facts.
    std::map<std::string, table::OwnedDescription> classes_looking_afar{};
  };

  // A watcher is a term of some obligations that counts containers beyond the node.
  struct Watcher {
    const Rules* rules;
    const Probe* probe;
  };

  // Traits are what a term may ask of the containers of a class.
  struct Traits {
    Traits(const Snapshot& view, Class of);
    [[nodiscard]] table::Newcomer newcomer() const {
      return {facts.app, app_tags, facts.tags, facts.labels};
    }

    std::string key;
    Allocation facts;
    std::vector<std::string> app_tags;
  };

  void rebuild(const Snapshot& view) override;
  bool replay(const Snapshot& view, News& news) override;
  void take_back(std::size_t /*kept*/, bool /*undoes*/) override { by_class_.clear(); }

  const Rules& rules_for(const Snapshot& view, Class of);
  void watch(Rules& rules);

  Cache& cache_;
  Inspector inspector_;
  // The key is the application, its tags, the container's tags and its own rules.
  std::unordered_map<std::string, std::list<Rules>> known_;
  std::unordered_map<std::uint32_t, const Rules*> by_class_;  // The key is a Ref::word.
  // Both are by an anchor that every container has which the term counts.
  std::multimap<std::string, Watcher, std::less<>> watchers_;
  std::set<std::string, std::less<>> counted_on_nodes_;
  std::uint64_t constraints_stamp_ = 0;
  bool has_no_execute_taint_ = false;
};

}  // namespace berth::engine
