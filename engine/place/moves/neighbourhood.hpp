#pragma once

// A constraint binds only its own container, so a valid move can still break another's. Nobody
// asked for a rebalance's moves one by one, and it makes none of that kind.

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "itinerary.hpp"
#include "query/violations.hpp"

namespace berth::engine {

// Every container of the table, and what each is obliged to.
class Neighbourhood {
 public:
  // Enrols them all.
  explicit Neighbourhood(Itinerary& itinerary);

  // Class by class.
  [[nodiscard]] std::span<Resident> residents() { return residents_; }
  // Those that were there at first.
  [[nodiscard]] std::span<Resident* const> natives_of(Slot slot) const { return natives_[slot]; }

  // As the table now is. Before any move, all of them can be asked for at once.
  bool is_in_violation(const Resident& resident);
  std::vector<Resident*> violators();

  // As Itinerary::move, but only to where it puts nobody else in violation.
  bool move(Resident& resident, const Region* region);

 private:
  // A term of a breed's obligations.
  struct Watcher {
    std::size_t breed;
    const Probe* probe;
  };

  // A container that fails, and the scope in which a move has changed what it sees.
  struct Complaint {
    const Resident* resident;
    Scope scope;
  };

  [[nodiscard]] std::span<Resident> of_breed(std::size_t breed);
  const std::vector<Watcher>& watchers_of(std::size_t breed);
  void add_witnesses(const Resident& mover, const Watcher& watcher,
                     std::vector<const Resident*>& found);
  std::vector<Complaint> complaints_about(const Resident& mover);

  Itinerary& itinerary_;
  Inspector inspector_;
  std::vector<Resident> residents_;
  std::vector<std::size_t> first_of_breed_;              // and last, the end
  std::vector<std::optional<Obligations>> obligations_;  // by breed
  std::vector<std::vector<std::string>> app_tags_;       // likewise
  std::multimap<std::string, Watcher> by_anchor_;
  std::vector<std::optional<std::vector<Watcher>>> watchers_;  // of each breed's containers
  std::vector<std::vector<Resident*>> natives_;                // by slot
  std::vector<std::vector<const Resident*>> arrivals_;         // some of which have gone back
};

}  // namespace berth::engine
