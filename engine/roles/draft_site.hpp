#pragma once

// A DraftSite is a private draft of the table, as the site of a search. A node's index is its slot.

#include "assignment.hpp"
#include "evaluator.hpp"
#include "query.hpp"
#include "roles/role_groups.hpp"
#include "trial.hpp"

namespace berth::roles {

// The tag that marks an allocation as an instance is this prefix and a hash of its config.
inline constexpr std::string_view config_tag_prefix = "role-config.";

// A shape is a role group compiled for one table: its instances' query, and the plans to test.
struct Shape {
  const Group* group;
  std::string config_tag;
  std::string plain_config_tag;
  engine::Query query;
  // The document adds these to the query: instancesPerNode, and other groups' limits on this one.
  std::vector<engine::Clause> extras{};
  std::vector<std::size_t> follows{};
  bool counts_containers = false;

  engine::Plan matching{};   // The selector, and what the constraint asks of the node itself.
  engine::Plan own{};        // The selector and all of the group's constraint.
  engine::Plan possible{};   // Every clause that no placement can change.
  engine::Plan inviting{};   // Every clause except those for resources.
  engine::Plan admitting{};  // Every clause, and the extras.
};

// Returns a shape for each group of the document. Adds their constraints' warnings to `warnings`.
std::vector<Shape> compile_shapes(engine::Cache& cache, const store::Snapshot& view,
                                  const Document& document, std::string_view app,
                                  std::vector<std::string>& warnings);

using Container = store::Ref<table::AllocationRecord>;

class DraftSite final : public Site {
 public:
  DraftSite(engine::Evaluator& evaluator, const store::Snapshot& base,
            std::span<const Shape> shapes)
      : shapes_(shapes), trial_(draft_, base), evaluator_(evaluator), verdicts_(shapes.size()) {}

  bool admits(Seat seat) override;
  bool admits_anywhere(std::size_t group) override;
  void add(Seat seat) override;
  void remove(Seat seat) override { step_out(seated_.extract(seat).mapped()); }

  // Takes one of the application's containers out of the counts.
  void step_out(Container container);
  // Counts the container in again. Returns its devices: those given, and any more that it needs.
  DeviceIndexes step_in(Container container, table::Description description,
                        const DeviceIndexes& devices = {});
  // Returns the devices of one instance added there, another at each call. It then cannot be
  // removed.
  DeviceIndexes claim_devices(Seat seat) {
    return held_devices(trial_, seated_.extract(seat).mapped());
  }

  [[nodiscard]] const store::Snapshot& view() const { return trial_; }
  bool holds(const engine::Plan& plan, NodeIndex node) {
    return evaluator_.holds(trial_, plan, node);
  }
  std::vector<NodeIndex> nodes_where(const engine::Plan& plan);
  Explanation explain(std::size_t group);

 private:
  // This caches what is known about a group's admission, until the next change.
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
  std::multimap<Seat, Container> seated_;
  std::vector<Verdicts> verdicts_;
  std::size_t revision_ = 1;
};

}  // namespace berth::roles
