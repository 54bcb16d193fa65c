#include "hop.hpp"

#include "table/allocations.hpp"
#include "table/classes.hpp"
#include "table/leases.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

bool is_as_planned(const Snapshot& view, const Hop& hop) {
  const auto container = table::require_allocation(view, hop.arrival.id);
  const table::AllocationRecord record = view.get(container);
  const Arrival now = arrival_of(view, container, *hop.breed);
  const auto home = home_of(view, container);
  return key_of(view, record.node) == hop.from &&
         description_of(view, record.membership.of) == hop.breed->description &&
         now.payload == hop.arrival.payload && now.lease_expiry == hop.arrival.lease_expiry &&
         (!home || table::index_in(view, home->scope, hop.arrival.slot) == home->domain);
}

}  // namespace

Decision Hop::decision() const {
  return {.departures = {arrival.id},
          .arrivals = {arrival},
          .premise = [this](const Snapshot& view) { return is_as_planned(view, *this); }};
}

Arrival arrival_of(const Snapshot& view, store::Ref<table::AllocationRecord> container,
                   Breed& breed) {
  Allocation own = read_payload(view, container);
  own.started.reset();
  if (own.grant) own.grant->locality = Locality::off_switch;
  return {.query = &*breed.query,
          .description = &breed.description,
          .id = key_of(view, container),
          .lease_expiry = table::lease_expiry(view, container),
          .payload = table::encode_payload(own),
          .kind = Arrival::Kind::moved};
}

std::optional<Home> home_of(const Snapshot& view, store::Ref<table::AllocationRecord> container) {
  const std::string within = read_payload(view, container).within;
  if (within.empty()) return std::nullopt;
  const Scope scope = scope_named(within, level_names(view));
  const Index domain = view.get(view.get(container).node).location[scope];
  return domain == table::nowhere ? std::nullopt : std::optional(Home{scope, domain});
}

}  // namespace berth::engine
