#pragma once

// A Trial is the table as a search sees it: a private draft, on which containers come and go by the
// same code as real ones.

#include "store/draft.hpp"
#include "store/transaction.hpp"
#include "table/bulk_work.hpp"
#include "table/index/classes.hpp"
#include "table/index/devices.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {

class Trial : public store::Transaction {
 public:
  // `draft` is working memory.
  Trial(store::Draft& draft, const store::Snapshot& base) : Transaction(started(draft, base)) {
    // Counts may change only between bulk work, on a draft as on the table.
    while (table::has_bulk_work(*this)) table::advance_bulk_work(*this);
  }

  store::Ref<table::AllocationRecord> add_container(store::Ref<table::ClassRecord> of,
                                                    table::Slot slot,
                                                    const DeviceIndexes& devices) {
    const auto container = make_trial_container(*this, table::node_at(*this, slot));
    join_class(*this, container, of, devices);
    return container;
  }

  // The container keeps its record and its id, but is on no node and counts nowhere.
  void take_off(store::Ref<table::AllocationRecord> container) {
    allocations_on(get(container).node).remove(*this, container);
    leave_class(*this, container);
  }

  // Both take a container that was taken off. put_back restores it as the base snapshot has it.
  void put_on(store::Ref<table::AllocationRecord> container, table::Slot slot,
              table::Description description, const DeviceIndexes& devices) {
    const auto node = table::node_at(*this, slot);
    set(container[&table::AllocationRecord::node], node);
    allocations_on(node).push(*this, container);
    join_class(*this, container, open_class(*this, description), devices);
  }
  void put_back(store::Ref<table::AllocationRecord> container) {
    const store::Snapshot& base = draft_->base();
    put_on(container, slot_of(base, base.get(container).node),
           description_of(base, class_of(base, container)), held_devices(base, container));
  }

  [[nodiscard]] store::Draft::Mark mark() const { return draft_->mark(); }
  void undo_to(store::Draft::Mark mark) { draft_->undo_to(mark); }

 private:
  static store::Draft& started(store::Draft& draft, const store::Snapshot& base) {
    draft.reset(base);
    return draft;
  }
};

}  // namespace berth::engine
