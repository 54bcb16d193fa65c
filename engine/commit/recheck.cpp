#include "recheck.hpp"

#include <algorithm>

#include "table/bulk_work.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {

std::optional<Basis> Basis::of(const Snapshot& view, const Query& query) {
  if (!view.is_commit() || table::has_bulk_work(view)) return std::nullopt;
  return Basis{.commit = view.watermark(),
               .nodes_stamp = table::nodes_stamp(view),
               .query_revision = query.revision()};
}

bool Recheck::passes(const Snapshot& now, Query& query, Slot slot,
                     const std::optional<Basis>& basis) {
  query.refresh(now);
  if (basis && only_room_has_changed(now, query, *basis)) {
    ++narrow_tests;
    return has_room(now, query.plan(), slot);
  }
  ++full_tests;
  return evaluator_.holds(now, query.plan(), slot);
}

bool Recheck::only_room_has_changed(const Snapshot& now, const Query& query, const Basis& basis) {
  if (query.revision() != basis.query_revision || table::nodes_stamp(now) != basis.nodes_stamp)
    return false;
  for (const Probe& probe : query.plan().probes) {
    for (const table::Selection& selection : probe.selections) {
      finder_.bind(now, selection);
      if (!finder_.is_unchanged_since(basis.commit)) return false;
    }
  }
  return true;
}

bool Recheck::has_room(const Snapshot& now, const Plan& plan, Slot slot) {
  return std::ranges::all_of(plan.probes, [&](const Probe& probe) {
    if (probe.term.subject != constraint::Subject::resource) return true;
    evaluator_.bind(resource_, now, probe);
    return resource_.holds(now, slot);
  });
}

}  // namespace berth::engine
