#include "allocations.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <unordered_set>

#include "apps.hpp"
#include "cells.hpp"
#include "change_log.hpp"
#include "leases.hpp"
#include "nodes.hpp"
#include "resources.hpp"
#include "signals.hpp"
#include "slots.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

// What a producer can see of a container, as opposed to how it came to be placed.
bool has_same_facts(const Snapshot& view, Ref<AllocationRecord> existing,
                    const NewAllocation& allocation, Ref<NodeRecord> node) {
  const Allocation known = read_allocation(view, existing);
  Allocation told;
  decode_payload(allocation.payload, told);
  return view.get(existing[&AllocationRecord::node]) == node && known.app == allocation.app &&
         known.tags == told.tags && known.resources == told.resources;
}

// The start of a payload, which says what the container is. The rest says how it came to be placed.
std::string_view facts_of(std::string_view payload) {
  const Decoder after = Footprint{.app = {}, .app_tags = {}, .payload = payload}.for_each_resource(
      [](std::string_view, std::int64_t) {});
  return payload.substr(0, payload.size() - after.rest().size());
}

// All that follows the facts is then a count of no guards.
bool has_facts_alone(std::string_view payload) {
  return payload.substr(facts_of(payload).size()) == encode(std::size_t{0});
}

// A producer that reports a placed container need not know what it was placed under.
bool is_repeat(const Snapshot& view, Ref<AllocationRecord> existing,
               const NewAllocation& allocation, Ref<NodeRecord> node) {
  if (!has_same_facts(view, existing, allocation, node)) return false;
  if (allocation.lease_expiry && allocation.lease_expiry != lease_expiry(view, existing)) {
    return false;
  }
  return allocation.payload == payload_of(view, existing) || has_facts_alone(allocation.payload);
}

// A container whose tags or size are corrected keeps its constraint, guard and grant, unless the
// report has its own.
NewAllocation corrected(const Snapshot& view, Ref<AllocationRecord> existing, NewAllocation told) {
  if (!has_facts_alone(told.payload) ||
      key_of(view, view.get(existing[&AllocationRecord::app])) != told.app)
    return told;
  const std::string known = payload_of(view, existing);
  told.payload.resize(facts_of(told.payload).size());
  told.payload.append(known, facts_of(known).size());
  return told;
}

class Sync {
 public:
  Sync(Transaction& transaction, Ref<NodeRecord> node, std::optional<Version> as_of)
      : transaction_(transaction),
        node_(node),
        as_of_(as_of),
        has_late_release_(as_of && transaction.get(node[&NodeRecord::release_version]) > *as_of) {}

  std::vector<std::string> release_all_but(const std::unordered_set<std::string_view>& wanted) {
    std::vector<std::string> released;
    allocations_on(node_).for_each(transaction_, [&](Ref<AllocationRecord> allocation) {
      std::string id = key_of(transaction_, allocation);
      if (wanted.contains(id) || is_spared(allocation)) return;
      release_allocation(transaction_, allocation);
      released.push_back(std::move(id));
    });
    return released;
  }

  void record(const NewAllocation& allocation) {
    if (const auto existing = allocation_index().find(transaction_, allocation.id)) {
      if (is_spared(existing) || has_same_facts(transaction_, existing, allocation, node_)) return;
      if (const auto other = transaction_.get(existing[&AllocationRecord::node]); other != node_) {
        throw Error(ErrorCode::conflict, "allocation " + quote(allocation.id) + " is on node " +
                                             quote(key_of(transaction_, other)));
      }
      const NewAllocation replacement = corrected(transaction_, existing, allocation);
      release_allocation(transaction_, existing);
      add_allocation(transaction_, replacement, node_);
    } else if (!was_released_late(allocation.id)) {
      add_allocation(transaction_, allocation, node_);
    }
  }

 private:
  [[nodiscard]] bool is_spared(Ref<AllocationRecord> allocation) const {
    const AllocationRecord record = transaction_.get(allocation);
    return record.lease != 0 || (as_of_ && record.version > *as_of_);
  }

  // A release is a change too, and leaves no record: only the change log knows of it.
  bool was_released_late(std::string_view id) {
    if (!has_late_release_) return false;
    if (!released_late_) {
      released_late_.emplace();
      for (Change& change : decode_changes(transaction_.events_after(*as_of_))) {
        if (change.event != Event::released) continue;
        released_late_->insert(std::get<std::string>(std::move(change.subject)));
      }
    }
    return released_late_->contains(std::string(id));
  }

  Transaction& transaction_;
  Ref<NodeRecord> node_;
  std::optional<Version> as_of_;
  bool has_late_release_;
  std::optional<std::unordered_set<std::string>> released_late_;
};

// Walks the shortest lists that have every match.
template <class Visit>
void for_each_candidate(const Snapshot& view, const AllocationFilter& filter, const Visit& visit) {
  const auto of_app = [&](Ref<AppRecord> app) {
    const auto list = allocations_of(app);
    for (auto next = list.first(view);
         next && view.get(next[&AllocationRecord::version]) > filter.since;
         next = list.next(view, next)) {
      visit(next);
    }
  };
  if (!filter.node.empty()) {
    allocations_on(require_node(view, filter.node)).for_each(view, visit);
  } else if (!filter.app.empty()) {
    if (const auto app = app_index().find(view, filter.app)) of_app(app);
  } else if (filter.rack.empty()) {
    for (const auto app : app_index().all(view)) of_app(app);
  } else if (const auto rack = domain_index().find(view, domain_key(rack_scope, filter.rack))) {
    for_each_count(view, view.get(rack[&DomainRecord::members]), [&](Slot slot, std::uint32_t) {
      allocations_on(node_at(view, slot)).for_each(view, visit);
    });
  }
}

bool passes(const Snapshot& view, Ref<AllocationRecord> allocation,
            const AllocationFilter& filter) {
  const AllocationRecord record = view.get(allocation);
  if (record.version <= filter.since) return false;
  if (!filter.app.empty() && key_of(view, record.app) != filter.app) return false;
  if (!filter.rack.empty()) {
    const Index rack = view.get(record.node[&NodeRecord::location][rack_scope]);
    if (name_at(view, rack_scope, rack) != filter.rack) return false;
  }
  if (filter.tag.empty()) return true;
  bool tagged = false;
  const std::string payload = payload_of(view, allocation);
  Footprint{.app = {}, .app_tags = {}, .payload = payload}.for_each_tag(
      [&](std::string_view tag) { tagged = tagged || tag == filter.tag; });
  return tagged;
}

}  // namespace

NewAllocation prepare_allocation(const Allocation& allocation, std::span<const Guard> guards) {
  check_name("the allocation's id", allocation.id);
  check_name("the application's id", allocation.app);
  check_resources(allocation.resources);
  NewAllocation fresh{.id = allocation.id,
                      .app = allocation.app,
                      .payload = {},
                      .lease_expiry = allocation.lease_expiry};
  if (allocation.tags.size() > 1) {
    Allocation ordered = allocation;
    ordered.tags = tag_set("the tag", std::move(ordered.tags));
    fresh.payload = encode_payload(ordered, guards);
  } else {
    for (const auto& tag : allocation.tags) check_tag("the tag", tag);
    fresh.payload = encode_payload(allocation, guards);
  }
  return fresh;
}

void add_allocation(Transaction& transaction, const NewAllocation& allocation,
                    Ref<NodeRecord> node) {
  AllocationRecord record;
  record.app = open_app(transaction, allocation.app);
  record.node = node;
  transaction.prefetch(allocations_on(node).first(transaction).offset());
  record.version = next_version(transaction);
  const auto tags = app_tags(transaction, record.app);
  const Footprint footprint{.app = allocation.app, .app_tags = tags, .payload = allocation.payload};
  apply_footprint(transaction, footprint, node, 1);
  signal_footprint(transaction, footprint, node, 1);

  const auto added =
      allocation_index().insert(transaction, allocation.id, record, allocation.payload);
  allocations_of(record.app).push(transaction, added);
  allocations_on(node).push(transaction, added);
  transaction.add(node[&NodeRecord::allocation_count], 1);
  if (allocation.lease_expiry) start_lease(transaction, added, *allocation.lease_expiry);
  log_event(transaction, Event::allocation, allocation.id, allocation.app,
            key_of(transaction, node), allocation.lease_expiry, allocation.payload);
}

void record_allocation(Transaction& transaction, const NewAllocation& allocation,
                       std::string_view node_name) {
  const store::Key id(allocation.id);
  allocation_index().prefetch_bucket(transaction, id);
  const auto node = require_node(transaction, node_name);
  const auto existing = allocation_index().find(transaction, id);
  if (!existing) return add_allocation(transaction, allocation, node);
  if (!is_repeat(transaction, existing, allocation, node)) {
    throw Error(ErrorCode::conflict, "allocation " + quote(allocation.id) +
                                         " exists and is different: release it first");
  }
}

void release_allocation(Transaction& transaction, Ref<AllocationRecord> allocation) {
  const AllocationRecord record = transaction.get(allocation);
  // Each of these will be written, and is far from anything that has been touched lately.
  for (const auto& links : {record.in_app, record.on_node}) {
    transaction.prefetch(links.previous.offset());
    transaction.prefetch(links.next.offset());
  }
  transaction.prefetch(record.node.offset());
  log_event(transaction, Event::released, key_of(transaction, allocation));
  const StoredFootprint footprint(transaction, allocation);
  apply_footprint(transaction, footprint.get(), record.node, -1);
  signal_footprint(transaction, footprint.get(), record.node, -1);
  end_lease(transaction, allocation);
  allocations_of(record.app).remove(transaction, allocation);
  allocations_on(record.node).remove(transaction, allocation);
  transaction.add(record.node[&NodeRecord::allocation_count], -1);
  transaction.set(record.node[&NodeRecord::release_version], next_version(transaction));
  allocation_index().erase(transaction, allocation);
  close_app_if_idle(transaction, record.app);
}

void confirm_allocation(Transaction& transaction, std::string_view id) {
  const auto allocation = allocation_index().find(transaction, id);
  if (!allocation) {
    throw Error(ErrorCode::not_found, "there is no allocation " + quote(id) +
                                          ": it was released, or its lease has expired");
  }
  if (!end_lease(transaction, allocation)) return;
  // It becomes the newest, so that a sync from a list made before this spares it.
  const auto list = allocations_of(transaction.get(allocation[&AllocationRecord::app]));
  list.remove(transaction, allocation);
  list.push(transaction, allocation);
  transaction.set(allocation[&AllocationRecord::version], next_version(transaction));
  const AllocationRecord record = transaction.get(allocation);
  log_event(transaction, Event::confirmed, id, key_of(transaction, record.app),
            key_of(transaction, record.node), std::optional<Instant>(),
            payload_of(transaction, allocation));
}

std::vector<std::string> sync_allocations(Transaction& transaction, std::string_view node,
                                          std::span<const NewAllocation> wanted,
                                          std::optional<Version> as_of) {
  std::unordered_set<std::string_view> ids;
  for (const auto& allocation : wanted) {
    if (ids.insert(allocation.id).second) continue;
    throw Error(ErrorCode::invalid_argument,
                "allocation " + quote(allocation.id) + " is listed twice");
  }
  Sync sync(transaction, require_node(transaction, node), as_of);
  auto released = sync.release_all_but(ids);
  for (const auto& allocation : wanted) sync.record(allocation);
  return released;
}

Allocation read_allocation(const Snapshot& view, Ref<AllocationRecord> allocation) {
  const AllocationRecord record = view.get(allocation);
  Allocation value{.id = key_of(view, allocation),
                   .app = key_of(view, record.app),
                   .node = key_of(view, record.node),
                   .lease_expiry = lease_expiry(view, allocation)};
  decode_payload(payload_of(view, allocation), value);
  return value;
}

std::vector<Ref<AllocationRecord>> find_allocations(const Snapshot& view,
                                                    const AllocationFilter& filter) {
  std::vector<Ref<AllocationRecord>> found;
  for_each_candidate(view, filter, [&](Ref<AllocationRecord> allocation) {
    if (passes(view, allocation, filter)) found.push_back(allocation);
  });
  return found;
}

}  // namespace berth::table
