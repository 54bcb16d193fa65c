#pragma once

// Queue rules, and the queues that applications have created. The rules are kept as canonical
// text, which the caller has validated: nothing here reads it.

#include <berth/cluster.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "partition_access.hpp"
#include "queue_size.hpp"
#include "table/layout.hpp"

namespace berth::table {

// The access of a queue, and of those below it that have no entry of their own.
struct AccessEntry {
  std::string queue{};
  PartitionAccess own{};
  std::vector<PartitionAccess> below{};  // by level; the last also holds for every deeper level
};

// Replaces the rules, and keeps the created queues. In `access`, a parent precedes its children.
void put_queue_rules(Transaction& transaction, const std::string& config,
                     const std::optional<std::string>& rules,
                     const std::vector<AccessEntry>& access, const QueueSizes& sizes = {});
// A repeat is harmless.
void add_created_queue(Transaction& transaction, const std::string& path);

// Differs for each load, even one that was aborted. Zero while there are no rules.
inline std::uint64_t queue_rules_stamp(const Snapshot& view) {
  return view.get(root[&Root::queues][&QueuesRecord::stamp]);
}

// Without the created queues. There must be rules.
QueueState queue_rules(const Snapshot& view);
// With them.
std::optional<QueueState> queue_state(const Snapshot& view);

struct CreatedQueues {
  std::vector<std::string> paths{};  // oldest first
  std::uint64_t stamp = 0;           // to ask with next time
  bool from_start = false;           // these are all: forget those that were seen before
};

// The queues created since a call that gave `stamp`. If that call saw a transaction that was then
// aborted, or `stamp` is zero, all of them.
CreatedQueues created_queues_since(const Snapshot& view, std::uint64_t stamp);

PartitionAccess queue_access(const Snapshot& view, std::string_view queue);

}  // namespace berth::table
