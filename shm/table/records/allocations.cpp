#include "allocations.hpp"

#include "apps.hpp"
#include "leases.hpp"
#include "names.hpp"
#include "nodes.hpp"
#include "table/index/cells.hpp"
#include "table/index/classes.hpp"
#include "table/index/devices.hpp"
#include "table/index/topology.hpp"
#include "table/log/change_log.hpp"

namespace berth::table {
namespace {

Ref<AppRecord> app_of(const Snapshot& view, Ref<AllocationRecord> allocation) {
  return view.get(class_of(view, allocation)[&ClassRecord::app]);
}

// Gives the allocation the new version, so that a sync from an older list spares it.
void make_newest(Transaction& transaction, Ref<AllocationRecord> allocation) {
  const auto list = allocations_of(app_of(transaction, allocation));
  list.remove(transaction, allocation);
  list.push(transaction, allocation);
  transaction.set(allocation[&AllocationRecord::version], next_version(transaction));
}

bool is_repeat(const Snapshot& view, Ref<AllocationRecord> known, const Particulars& particulars,
               Description description, Ref<NodeRecord> node) {
  if (view.get(known[&AllocationRecord::node]) != node) return false;
  if (particulars.lease_expiry && particulars.lease_expiry != lease_expiry(view, known)) {
    return false;
  }
  return Report(view, known, particulars, description).is_as_known;
}

// A producer that reports a placed container need not know what it was placed under. Returns
// whether the expression and its guard are the known ones.
bool keep_what_is_left_out(Allocation& told, const Allocation& known,
                           std::span<const std::string> clears) {
  const bool told_guard = told.guard;
  const auto keep = [&]<class Value>(const Field& field, Value& value, const Value& known_value) {
    if (!field.is_shown && value == Value{} && std::ranges::count(clears, field.name) == 0)
      value = known_value;
  };
  for_each_field<part::facts | part::rules | part::own>(keep, told, known);
  if (told.expression != known.expression) told.guard = told_guard;
  return told.expression == known.expression && told.guard == known.guard;
}

// Returns the devices that are told, and for other resources those still held, if they are valid.
DeviceIndexes devices_after(const Snapshot& view, Ref<AllocationRecord> known,
                            const Resources& resources, DeviceIndexes told) {
  const Slot slot = slot_of(view, view.get(known[&AllocationRecord::node]));
  std::erase_if(told, [](const auto& entry) { return entry.second.empty(); });
  told.merge(keep_devices(view, resources, slot, held_devices(view, known), Keep::if_possible));
  return told;
}

// A limit counts from the start, so one that comes without a start begins now.
Ref<AllocationRecord> insert_allocation(Transaction& transaction, const Particulars& particulars,
                                        const AllocationRecord& record, Ref<AppRecord> app) {
  if (particulars.payload.empty())
    return allocation_index().insert(transaction, particulars.id, record);
  auto own = decode<part::own>(Allocation(), particulars.payload);
  if (own.limit && !own.started) own.started = current_instant();
  const auto added =
      allocation_index().insert(transaction, particulars.id, record, encode_payload(own));
  start_tenure(transaction, added, app, own);
  return added;
}

// Walks the shortest lists that have every match.
template <class Visit>
void for_each_candidate(const Snapshot& view, const AllocationFilter& filter, ClassFinder* finder,
                        const Visit& visit) {
  const auto of_app = [&](Ref<AppRecord> app) {
    const auto list = allocations_of(app);
    for (auto next = list.first(view);
         next && view.get(next[&AllocationRecord::version]) > filter.since;
         next = list.next(view, next)) {
      visit(next);
    }
  };
  if (!filter.job.empty() && filter.node.empty()) {
    if (const auto job = job_index().find(view, filter.job))
      std::ranges::for_each(containers_of(view, job), visit);
  } else if (!filter.node.empty()) {
    allocations_on(require_node(view, filter.node)).for_each(view, visit);
  } else if (!filter.app.empty() && (finder == nullptr || filter.since != 0)) {
    if (const auto app = app_index().find(view, filter.app)) of_app(app);
  } else if (!filter.rack.empty()) {
    const auto rack = domain_index().find(view, domain_key(rack_scope, filter.rack));
    if (!rack) return;
    for_each_count(view, view.get(rack[&DomainRecord::members]), [&](Slot slot, std::uint32_t) {
      allocations_on(node_at(view, slot)).for_each(view, visit);
    });
  } else if (finder != nullptr) {
    for (const auto each : finder->find()) {
      for_each_member(view, each, [&](Member member) { visit(member.container); });
    }
  } else {
    for (const auto app : app_index().all(view)) of_app(app);
  }
}

bool passes(const Snapshot& view, Ref<AllocationRecord> allocation, const AllocationFilter& filter,
            ClassFinder* finder) {
  const AllocationRecord record = view.get(allocation);
  if (record.version <= filter.since) return false;
  if (!filter.app.empty() && key_of(view, app_of(view, allocation)) != filter.app) return false;
  if (!filter.job.empty() && read_payload(view, allocation).job != filter.job) return false;
  if (!filter.rack.empty()) {
    const Index rack = view.get(record.node[&NodeRecord::location][rack_scope]);
    if (name_at(view, rack_scope, rack) != filter.rack) return false;
  }
  return finder == nullptr || finder->matches(record.membership.of);
}

}  // namespace

Ref<AllocationRecord> find_unexpired(Transaction& transaction, store::Key id) {
  while (const auto allocation = allocation_index().find(transaction, id)) {
    const auto expiry = lease_expiry(transaction, allocation);
    if (!expiry || *expiry > current_instant()) return allocation;
    // A batch may record a lease that has ended and then confirm it, as a lagging standby's does.
    if (transaction.get(allocation).version >= next_version(transaction)) return allocation;
    expire_allocation(transaction, allocation);
  }
  return {};
}

Ref<AllocationRecord> require_allocation(const Snapshot& view, std::string_view id) {
  if (const auto allocation = allocation_index().find(view, id)) return allocation;
  throw Error(ErrorCode::not_found, "there is no allocation " + quote(id) +
                                        ": it was released, or its lease has expired");
}

Report::Report(const Snapshot& view, Ref<AllocationRecord> known, const Particulars& particulars,
               Description told) {
  Allocation before = read_payload(view, known);
  const auto guards_before = read_class(view, class_of(view, known), before);
  Allocation after = decode<part::own>(Allocation(), particulars.payload);
  auto guards = decode_description(told.facts, told.rules.bytes, after);
  if (after.app == before.app && keep_what_is_left_out(after, before, particulars.clears)) {
    guards = guards_before;
  }
  description = {after, guards};
  payload = encode_payload(after);
  devices = devices_after(view, known, after.resources, particulars.devices);
  is_as_known = description == OwnedDescription(before, guards_before) &&
                payload == encode_payload(before) && holds_devices(view, known, devices);
}

Ref<AllocationRecord> add_allocation(Transaction& transaction, const Particulars& particulars,
                                     Ref<ClassRecord> of, Ref<NodeRecord> node) {
  const NodeRecord host = transaction.get(node);
  const auto app = transaction.get(of[&ClassRecord::app]);
  transaction.prefetch(host.first_allocation[&AllocationRecord::on_node].offset);
  prefetch_footprint(transaction, of, host.location);
  transaction.prefetch(allocations_of(app).first(transaction)[&AllocationRecord::in_app].offset);
  check_admitted(transaction, app);

  AllocationRecord record;
  record.node = node;
  record.version = next_version(transaction);
  const auto added = insert_allocation(transaction, particulars, record, app);
  allocations_of(app).push(transaction, added);
  transaction.add(node[&NodeRecord::allocation_count], 1);
  if (particulars.lease_expiry) start_lease(transaction, added, *particulars.lease_expiry);
  join_class(transaction, added, of, particulars.devices);
  allocations_on(node).push(transaction, added);
  log_allocation(transaction, Verb::put, added);
  return added;
}

// The three records are far apart, and each is found through a bucket, so all are prefetched.
void record_allocation(Transaction& transaction, const Particulars& particulars,
                       Description description, store::Key node_name) {
  const store::Key kind(description.facts, class_hash(description));
  node_index().prefetch_bucket(transaction, node_name);
  class_index().prefetch_bucket(transaction, kind);
  allocation_index().prefetch_bucket(transaction, particulars.id);
  node_index().prefetch_record(transaction, node_name);
  class_index().prefetch_record(transaction, kind, store::cache_line_bytes);
  allocation_index().prefetch_record(transaction, particulars.id);
  const auto node = require_node(transaction, node_name);
  const auto known = find_unexpired(transaction, particulars.id);
  if (!known) {
    add_allocation(transaction, particulars, open_class(transaction, description, kind.hash), node);
  } else if (!is_repeat(transaction, known, particulars, description, node)) {
    throw Error(ErrorCode::conflict, "allocation " + quote(particulars.id.text) +
                                         " exists and is different: release it first");
  }
}

void release_allocation(Transaction& transaction, Ref<AllocationRecord> allocation,
                        Leaving leaving) {
  const AllocationRecord record = transaction.get(allocation);
  const auto [of, place] = record.membership;
  // Each of these will be written, and is far from anything that has been touched lately.
  transaction.prefetch(of.offset(), 2 * store::cache_line_bytes);
  transaction.prefetch(record.node.offset(), sizeof(NodeRecord));
  transaction.prefetch(place.offset());
  for (const auto neighbour :
       {record.on_node.previous, record.on_node.next, record.in_app.previous, record.in_app.next}) {
    transaction.prefetch(neighbour[&AllocationRecord::in_app].offset, 2 * sizeof record.in_app);
  }
  prefetch_deallocation(transaction, allocation.offset());
  log_allocation(transaction, Verb::remove, allocation);
  end_lease(transaction, allocation);
  if (record.entry.payload_bytes != 0) end_tenure(transaction, allocation, leaving);
  const auto app = transaction.get(of[&ClassRecord::app]);
  prefetch_footprint(transaction, of, transaction.get(record.node[&NodeRecord::location]));
  allocations_of(app).remove(transaction, allocation);
  allocations_on(record.node).remove(transaction, allocation);
  transaction.add(record.node[&NodeRecord::allocation_count], -1);
  transaction.set(record.node[&NodeRecord::release_version], next_version(transaction));
  leave_class(transaction, allocation);
  allocation_index().erase(transaction, allocation);
  close_app_if_idle(transaction, app);
}

void expire_allocation(Transaction& transaction, Ref<AllocationRecord> allocation) {
  const TenureRecord tenure = tenure_of(transaction, allocation);
  if (is_submitted(transaction, tenure.job) && tenure.is_spare == 0) {
    const auto other = tenure.in_job.next ? tenure.in_job.next : tenure.in_job.previous;
    if (other) allocation = transaction.get(other).container;
  }
  release_allocation(transaction, allocation, Leaving::returns_job);
}

void confirm_allocation(Transaction& transaction, std::string_view id) {
  find_unexpired(transaction, id);
  const auto allocation = require_allocation(transaction, id);
  if (!end_lease(transaction, allocation)) return;
  make_newest(transaction, allocation);
  log_allocation(transaction, Verb::confirm, allocation);
}

void update_allocation(Transaction& transaction, const AllocationUpdate& update) {
  const auto allocation = require_allocation(transaction, update.id);
  Allocation value;
  const auto guards = read_class(transaction, class_of(transaction, allocation), value);
  const auto change = []<class Value>(const Field&, Value& field,
                                      const std::optional<Value>& given) {
    if (given) field = *given;
  };
  for_each_field<part::facts>(change, value, update);
  // The new class is opened first, so that the terms and guards that both classes have survive.
  const auto joined = open_class(transaction, OwnedDescription(value, guards));
  const auto devices = devices_after(transaction, allocation, value.resources, update.devices);
  if (joined != class_of(transaction, allocation)) {
    leave_class(transaction, allocation);
    join_class(transaction, allocation, joined, devices);
  } else if (!holds_devices(transaction, allocation, devices)) {
    give_back_devices(transaction, allocation);
    take_devices(transaction, allocation, devices);
  } else {
    return;
  }
  make_newest(transaction, allocation);
  log_allocation(transaction, Verb::update, allocation);
}

Allocation read_payload(const Snapshot& view, Ref<AllocationRecord> allocation) {
  return decode<part::own>(Allocation(), payload_of(view, allocation));
}

Allocation read_allocation(const Snapshot& view, Ref<AllocationRecord> allocation) {
  const AllocationRecord record = view.get(allocation);
  Allocation value = read_payload(view, allocation);
  value.id = key_of(view, allocation);
  value.node = key_of(view, record.node);
  value.lease_expiry = lease_expiry(view, allocation);
  read_class(view, record.membership.of, value);
  value.devices = held_devices(view, allocation);
  return value;
}

std::vector<Ref<AllocationRecord>> find_allocations(const Snapshot& view,
                                                    const AllocationFilter& filter,
                                                    const Selection* selection) {
  ClassFinder bound;
  ClassFinder* finder = selection != nullptr ? &bound : nullptr;
  if (finder != nullptr) finder->bind(view, *selection);
  std::vector<Ref<AllocationRecord>> found;
  for_each_candidate(view, filter, finder, [&](Ref<AllocationRecord> allocation) {
    if (passes(view, allocation, filter, finder)) found.push_back(allocation);
  });
  return found;
}

}  // namespace berth::table
