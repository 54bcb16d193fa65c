#pragma once

// A Chooser picks one of the nodes that pass, by the request's ranking, whose last key is the
// strategy. Ties are broken from a seed, so that schedulers differ.

#include "query.hpp"
#include "ranker.hpp"
#include "runner.hpp"
#include "waste.hpp"

namespace berth::engine {

// These limit a search to one node, or to a region.
struct Confines {
  Slot pinned = table::nowhere;
  const Region* region = nullptr;
};

class Chooser {
 public:
  Chooser(Runner& runner, std::uint64_t seed)
      : evaluator_(runner.evaluator()), ranker_(runner), salt_(mix(seed)) {}

  // `plan` is the query's, or a stricter one.
  std::optional<Slot> best(const Snapshot& view, const Query& query, const Plan& plan,
                           Confines confines = {});

  // Returns every node that passes, the best first. This costs far more than best().
  std::vector<Slot> ranked(const Snapshot& view, const Query& query, const Plan& plan,
                           Confines confines = {});

  // The node must pass.
  DeviceIndexes best_devices(const Snapshot& view, const Query& query, Slot slot);

  // Call this after a conflict: another scheduler is looking where this one is, so look elsewhere.
  void move_away();

  // The salt differs between schedulers, and after move_away().
  [[nodiscard]] std::uint64_t salt() const { return salt_; }
  // Returns how many times the chooser has looked for the best node.
  [[nodiscard]] std::uint64_t searches() const { return searches_; }
  [[nodiscard]] const WasteGauge& waste() const { return waste_; }

 private:
  // `also`, unless null, is bound and must hold too.
  std::optional<Slot> first_fit(Binding* also);
  bool passes(Slot slot, const Binding* also);
  std::optional<Slot> partly_used(const Binding* also);
  std::optional<Slot> first_nearby(const Binding* also);
  std::optional<Slot> best_ranked(const Query& query);

  Evaluator& evaluator_;
  Ranker ranker_;
  WasteGauge waste_{evaluator_};
  std::uint64_t salt_;
  std::uint64_t searches_ = 0;
  Slot cursor_ = table::nowhere;  // First-fit goes on from its last choice.

  Binding binding_;
  Binding ideal_;
  Bitmap survivors_;
};

}  // namespace berth::engine
