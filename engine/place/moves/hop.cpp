#include "hop.hpp"

#include "query/budget_check.hpp"
#include "table/allocations.hpp"
#include "table/classes.hpp"
#include "table/devices.hpp"
#include "table/leases.hpp"
#include "table/topology.hpp"

namespace berth::engine {
namespace {

bool is_as_planned(const Snapshot& view, store::Ref<table::AllocationRecord> container,
                   const Hop& hop) {
  const table::AllocationRecord record = view.get(container);
  return key_of(view, record.node) == hop.move.from &&
         description_of(view, record.membership.of) == hop.breed->description &&
         BudgetCheck(view).forbidding(record.membership.of) == nullptr;
}

}  // namespace

Lifted::Lifted(store::Transaction& transaction, store::Ref<table::AllocationRecord> container)
    : id_(key_of(transaction, container)),
      lease_expiry_(table::lease_expiry(transaction, container)),
      payload_(read_payload(transaction, container)) {
  payload_.started.reset();
  if (payload_.grant) payload_.grant->locality = Locality::off_switch;
  if (!payload_.within.empty()) {
    const Scope scope = scope_named(payload_.within, level_names(transaction));
    const Index domain = transaction.get(transaction.get(container).node).location[scope];
    if (domain != table::nowhere) home_ = {.scope = scope, .domain = domain};
  }
  release_allocation(transaction, container);
}

store::Ref<table::AllocationRecord> Lifted::set_down(store::Transaction& transaction,
                                                     const Breed& breed, Slot slot,
                                                     const DeviceIndexes& devices) {
  const table::Particulars particulars{
      .id = id_,
      .lease_expiry = lease_expiry_,
      .payload = table::encode_payload(payload_),
      .devices = table::keep_devices(transaction, breed.pattern.resources, slot, devices,
                                     table::Keep::if_they_have_room)};
  return add_allocation(transaction, particulars, open_class(transaction, breed.description),
                        table::node_at(transaction, slot));
}

store::Ref<table::AllocationRecord> carry_out(Evaluator& evaluator, store::Transaction& transaction,
                                              const Hop& hop, bool recheck) {
  const auto container = table::allocation_index().find(transaction, hop.move.id);
  const auto node = table::node_index().find(transaction, hop.move.to);
  if (!container || !node || (recheck && !is_as_planned(transaction, container, hop))) return {};
  const Slot slot = slot_of(transaction, node);
  if (recheck) hop.breed->query->refresh(transaction);
  Lifted lifted(transaction, container);
  if (recheck) {
    const auto& home = lifted.home();
    if (home && table::index_in(transaction, home->scope, slot) != home->domain) return {};
    Binding binding;
    evaluator.bind(binding, transaction, hop.breed->query->plan());
    if (!evaluator.holds(binding, slot)) return {};
  }
  return lifted.set_down(transaction, *hop.breed, slot, hop.devices);
}

}  // namespace berth::engine
