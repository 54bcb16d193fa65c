#include "draft_site.hpp"

#include "query/explain.hpp"
#include "query/quota_check.hpp"
#include "table/classes.hpp"
#include "table/devices.hpp"

namespace berth::roles {
DraftSite::DraftSite(engine::Evaluator& evaluator, const store::Snapshot& base,
                     std::span<const Shape> shapes)
    : shapes_(shapes),
      trial_(draft_, base),
      evaluator_(evaluator),
      present_(engine::present_nodes(trial_)),
      verdicts_(shapes.size()) {}

bool DraftSite::admits(Seat seat) {
  const Verdicts& verdicts = bound(seat.group);
  if (!verdicts.is_within_quotas) return false;
  return verdicts.scanned_at == revision_ ? engine::has_bit(verdicts.nodes, seat.node)
                                          : evaluator_.holds(verdicts.binding, seat.node);
}

bool DraftSite::admits_anywhere(std::size_t group) {
  Verdicts& verdicts = bound(group);
  if (std::exchange(verdicts.scanned_at, revision_) != revision_) {
    evaluator_.scan(verdicts.binding, verdicts.nodes);
  }
  return verdicts.is_within_quotas && engine::any_bit(verdicts.nodes);
}

void DraftSite::add(Seat seat) {
  const Container added = make_trial_container(trial_, table::node_at(trial_, seat.node));
  seated_.emplace(seat, added);
  step_in(added, shapes_[seat.group].query.description());
}

void DraftSite::remove(Seat seat) {
  step_out(seated_.extract(seat).mapped());
}

void DraftSite::step_out(Container container) {
  ++revision_;
  leave_class(trial_, container);
}

DeviceIndexes DraftSite::step_in(Container container, table::Description description,
                                 const DeviceIndexes& devices) {
  ++revision_;
  join_class(trial_, container, open_class(trial_, description), devices);
  return held_devices(trial_, container);
}

DeviceIndexes DraftSite::claim_devices(Seat seat) {
  return held_devices(trial_, seated_.extract(seat).mapped());
}

bool DraftSite::holds(const engine::Plan& plan, NodeIndex node) {
  return evaluator_.holds(trial_, plan, node);
}

std::vector<NodeIndex> DraftSite::nodes_where(const engine::Plan& plan) {
  engine::Bitmap bits;
  evaluator_.bind(binding_, trial_, plan);
  evaluator_.scan(binding_, bits);
  engine::combine(bits, present_, engine::Combine::intersect);
  std::vector<NodeIndex> nodes;
  engine::for_each_bit(bits, [&](NodeIndex node) { nodes.push_back(node); });
  return nodes;
}

Explanation DraftSite::explain(std::size_t group) {
  const Shape& shape = shapes_[group];
  Explanation explanation = engine::explain(evaluator_, trial_, shape.query, {}, shape.extras);
  engine::QuotaCheck(trial_).add(shape.query.request()).add_to(explanation);
  return explanation;
}

DraftSite::Verdicts& DraftSite::bound(std::size_t group) {
  Verdicts& verdicts = verdicts_[group];
  if (std::exchange(verdicts.bound_at, revision_) != revision_) {
    evaluator_.bind(verdicts.binding, trial_, shapes_[group].admitting);
    verdicts.is_within_quotas =
        engine::QuotaCheck(trial_).add(shapes_[group].query.request()).passes();
  }
  return verdicts;
}

}  // namespace berth::roles
