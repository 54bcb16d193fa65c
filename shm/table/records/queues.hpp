#pragma once

// This file stores the queue rules, and the queues that applications have created. The rules are
// kept as canonical text, which the caller has validated: nothing here parses it.

#include <berth/cluster.hpp>

#include "queue_settings.hpp"
#include "table/layout.hpp"

namespace berth::table {

// An entry gives the partitions that a queue may use, and its descendants that have no entry.
struct AccessEntry {
  std::string queue{};
  PartitionAccess own{};
  std::vector<PartitionAccess> below{};  // by level; the last also holds for every deeper level
};

// Replaces the rules, and keeps the created queues. In `access`, a parent precedes its children.
void put_queue_rules(Transaction& transaction, const std::string& config,
                     const std::optional<std::string>& rules,
                     const std::vector<AccessEntry>& access, const QueueSizes& sizes = {});
// Adding a queue again is harmless.
void add_created_queue(Transaction& transaction, const std::string& path);

// The stamp differs for each load, even an aborted one. It is zero while there are no rules.
inline std::uint64_t queue_rules_stamp(const Snapshot& view) {
  return view.get(root[&Root::queues][&QueuesRecord::stamp]);
}

// Returns the rules, which must exist, without the created queues.
QueueState queue_rules(const Snapshot& view);
// Returns the rules with the created queues, or nothing if there are no rules.
std::optional<QueueState> queue_state(const Snapshot& view);

struct CreatedQueues {
  std::vector<std::string> paths{};  // oldest first
  std::uint64_t stamp = 0;           // Pass this to the next call.
  bool from_start = false;           // If set, `paths` is complete and replaces what was seen.
};

// Returns the queues created since the call that gave `stamp`. It returns them all if `stamp` is
// zero, or if that call saw a transaction that was then aborted.
CreatedQueues created_queues_since(const Snapshot& view, std::uint64_t stamp);

PartitionAccess queue_access(const Snapshot& view, std::string_view queue);

}  // namespace berth::table
