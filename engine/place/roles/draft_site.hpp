#pragma once

// A private draft of the table as the site of a search. Nodes are known by their slots.

#include <map>
#include <span>
#include <vector>

#include "assignment.hpp"
#include "place/trial.hpp"
#include "query/evaluator.hpp"
#include "shape.hpp"

namespace berth::roles {

using Container = store::Ref<table::AllocationRecord>;

class DraftSite final : public Site {
 public:
  DraftSite(engine::Evaluator& evaluator, const store::Snapshot& base,
            std::span<const Shape> shapes);

  bool admits(Seat seat) override;
  bool admits_anywhere(std::size_t group) override;
  void add(Seat seat) override;
  void remove(Seat seat) override;

  // Counts one of the application's containers out, or in again.
  void step_out(Container container);
  // Returns its devices: these, and any more that it needs.
  DeviceIndexes step_in(Container container, table::Description description,
                        const DeviceIndexes& devices = {});
  // The devices of one that was added there, each time another's. It cannot then be removed.
  DeviceIndexes claim_devices(Seat seat);

  [[nodiscard]] const store::Snapshot& view() const { return trial_; }
  bool holds(const engine::Plan& plan, NodeIndex node);
  std::vector<NodeIndex> nodes_where(const engine::Plan& plan);
  Explanation explain(std::size_t group);

 private:
  // What is known about a group's admission, until the next change.
  struct Verdicts {
    std::size_t bound_at = 0;
    std::size_t scanned_at = 0;
    engine::Binding binding;
    engine::Bitmap nodes;
    bool is_within_quotas = true;
  };

  Verdicts& bound(std::size_t group);

  std::span<const Shape> shapes_;
  store::Draft draft_;
  engine::Trial trial_;
  engine::Evaluator& evaluator_;
  engine::Binding binding_;
  engine::Bitmap present_;
  std::multimap<Seat, Container> seated_;
  std::vector<Verdicts> verdicts_;
  std::size_t revision_ = 1;
};

}  // namespace berth::roles
