#include "sync.hpp"

#include "names.hpp"
#include "nodes.hpp"
#include "store/event_ring.hpp"
#include "table/index/classes.hpp"
#include "table/index/devices.hpp"
#include "table/log/change_log.hpp"

namespace berth::table {
namespace {

// Most reports repeat the facts and leave out the rest, which shows without decoding anything.
bool is_plainly_known(const Snapshot& view, Ref<AllocationRecord> known, const Sighting& seen) {
  const auto is_a_fact = [](const std::string& name) {
    bool found = false;
    for_each_row<Allocation, part::facts>(
        [&](const auto& row) { found = found || row.field.name == name; });
    return found;
  };
  const Particulars& told = seen.particulars;
  return seen.description.rules.bytes.empty() && told.payload.empty() &&
         std::ranges::all_of(told.clears, is_a_fact) &&
         has_facts(view, class_of(view, known), seen.description.facts) &&
         holds_devices(view, known, told.devices);
}

void correct(Transaction& transaction, Ref<NodeRecord> node, Ref<AllocationRecord> known,
             const Sighting& seen) {
  const store::Key id = seen.particulars.id;
  if (const auto other = transaction.get(known[&AllocationRecord::node]); other != node) {
    throw Error(ErrorCode::conflict, "allocation " + quote(id.text) + " is on node " +
                                         quote(key_of(transaction, other)));
  }
  if (is_plainly_known(transaction, known, seen)) return;
  const Report report(transaction, known, seen.particulars, seen.description);
  if (report.is_as_known) return;
  release_allocation(transaction, known, Leaving::returns_job);
  // It gets no lease: it has been confirmed since the producer saw one.
  add_allocation(transaction, {.id = id, .payload = report.payload, .devices = report.devices},
                 open_class(transaction, report.description), node);
}

std::unordered_set<std::string_view> distinct_ids(std::span<const Sighting> sightings) {
  std::unordered_set<std::string_view> ids;
  for (const Sighting& seen : sightings) {
    const std::string_view id = seen.particulars.id.text;
    if (!ids.insert(id).second) refuse("allocation " + quote(id) + " is listed twice");
  }
  return ids;
}

bool names_no_device(const Sighting& seen) {
  return std::ranges::all_of(seen.particulars.devices,
                             [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace

bool RecentReleases::has(Transaction& transaction, std::string_view id, Version after) {
  read(transaction, after);
  const std::string& events = *transaction.events();
  if (lineage_ != transaction.lineage()) {
    lineage_ = transaction.lineage();
    released_now_.clear();
    events_read_ = 0;
  }
  for (auto& each : released_ids(std::string_view(events).substr(events_read_))) {
    released_now_.insert(std::move(each));
  }
  events_read_ = events.size();
  const std::string key(id);
  const auto found = released_at_.find(key);
  return (found != released_at_.end() && found->second > after) || released_now_.contains(key);
}

void RecentReleases::read(const Transaction& transaction, Version after) {
  const store::Memory& memory = transaction.log_memory();
  const store::Ledger history = transaction.get(store::ledger);
  // Starting again whenever the change log has wrapped keeps this map no larger than the log.
  if (after < first_ || history.events_end >= forget_at_) {
    released_at_.clear();
    first_ = last_ = after;
    forget_at_ = history.events_end + memory.event_ring_bytes;
  }
  for (auto at = store::event_ring::oldest_after(memory, history, last_);
       at < history.events_end;) {
    const auto frame = store::event_ring::read(memory, at);
    if (!frame) break;
    for (auto& id : released_ids(frame->events)) released_at_[std::move(id)] = frame->version;
    at = frame->next;
  }
  last_ = history.version;
}

std::vector<std::string> sync_allocations(Transaction& transaction, std::string_view node_name,
                                          std::span<const Sighting> wanted,
                                          std::optional<Version> as_of, RecentReleases& releases) {
  const auto ids = distinct_ids(wanted);
  const auto node = require_node(transaction, node_name);
  const bool has_late_release =
      as_of && transaction.get(node[&NodeRecord::release_version]) > *as_of;
  const auto is_spared = [&](Ref<AllocationRecord> allocation) {
    const AllocationRecord record = transaction.get(allocation);
    return record.lease != 0 || (as_of && record.version > *as_of);
  };
  std::vector<std::string> released;
  allocations_on(node).for_each(transaction, [&](Ref<AllocationRecord> allocation) {
    std::string id = key_of(transaction, allocation);
    if (ids.contains(id) || is_spared(allocation)) return;
    release_allocation(transaction, allocation);
    released.push_back(std::move(id));
  });
  // Devices are chosen for those that name none only once the others have theirs.
  for (const bool names_none : {false, true}) {
    for (const Sighting& seen : wanted) {
      if (names_no_device(seen) != names_none) continue;
      if (const auto known = find_unexpired(transaction, seen.particulars.id)) {
        if (!is_spared(known)) correct(transaction, node, known, seen);
      } else if (!has_late_release ||
                 !releases.has(transaction, seen.particulars.id.text, *as_of)) {
        add_allocation(transaction, seen.particulars, open_class(transaction, seen.description),
                       node);
      }
    }
  }
  return released;
}

}  // namespace berth::table
