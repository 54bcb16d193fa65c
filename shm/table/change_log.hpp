#pragma once

// What each version changed, written in the transaction that changes it. Replaying the events in
// order rebuilds the records. Each watcher keeps its own cursor: see store/event_ring.hpp.

#include <berth/cluster.hpp>
#include <berth/resource_request.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "codec.hpp"
#include "layout.hpp"

namespace berth::table {

// Stored, so only ever added to. Each is followed by the fields in its comment.
enum class Event : std::uint8_t {
  node,                // name, details
  node_removed,        // name
  level,               // name, label
  partition,           // name, exclusive
  app,                 // id, details
  app_removed,         // id
  allocation,          // id, node, lease expiry, payload, its class's key, devices
  released,            // id
  confirmed,           // as `allocation`
  constraint,          // key, expression
  constraint_removed,  // key
  queue_rules,         // config, rules
  queue_created,       // path
  ask,                 // key, count (0: removed), terms, when it was asked for if that matters
  updated,             // as `allocation`
  rules,               // Ref::word, key. Once in a frame, before the allocations that have them
  quota,               // name, payload
  quota_removed,       // name
  budget,              // name, payload
  budget_removed,      // name
  served,              // the application's id
};

template <class... Fields>
void log_event(Transaction& transaction, Event event, const Fields&... fields) {
  if (std::string* events = transaction.events()) Encoder(*events).put(event, fields...);
}

void log_allocation(Transaction& transaction, Event event, Ref<AllocationRecord> allocation);

// The version that this transaction will be, given that it logs an event.
inline Version next_version(const Snapshot& view) {
  return view.version() + 1;
}

struct Change {
  Event event = Event::node;
  // The record as it now is; for a removal or a release, its name or its key.
  std::variant<std::string, Node, Level, Partition, Application, Allocation, Constraint, QueueState,
               Ask, Quota, Budget>
      subject;
  Version version = 0;  // from for_each_record, that of an allocation
};

// The events of one frame.
std::vector<Change> decode_changes(std::string_view events);
// Of any whole events.
std::vector<std::string> released_ids(std::string_view events);

}  // namespace berth::table
