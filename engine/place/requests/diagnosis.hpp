#pragma once

// Finds the barrier that a resource request stands behind.

#include <optional>
#include <string>
#include <vector>

#include "barrier.hpp"
#include "locality.hpp"

namespace berth::engine {

// The size and partition of a request, which is all that is known to matter before it is tried.
Tree first_barrier(const RequestCopy& demand);

// A request that holds out for its hosts, or bars some racks, may go further after its wait or
// after a grant. A barrier drawn from where it may go binds it only until then.
struct Confinement {
  std::optional<Instant> end_of_wait;
  Locality holds_out_for = Locality::off_switch;
};

struct Diagnosis {
  Tree barrier;
  std::vector<std::string> levels;
  Watch watch;
  std::optional<Confinement> confinement;
};

// For a request that has found no node. Of the barriers that explain it, this prefers one that
// other requests are likely to share.
std::optional<Diagnosis> diagnose(Evaluator& evaluator, const Locator& locator,
                                  const Snapshot& view, const RequestCopy& demand);

}  // namespace berth::engine
