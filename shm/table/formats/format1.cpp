// These structures are frozen, and name only what is read: nothing derived is. The values inside
// the records are read by today's decoders, which only ever gain fields at their end.

#include "formats.hpp"

#include <unordered_map>

#include "table/records/asks.hpp"

namespace berth::table::format1 {
namespace {

template <std::size_t Bytes>
using Unread = std::array<std::byte, Bytes>;

struct StoredNode {
  Entry entry;
  Unread<48> place_and_versions;
  Blob details;
  Unread<8> allocations;
};

struct StoredApp {
  Entry entry;
  Blob details;
  Unread<24> possessions;
};

struct StoredAllocation {
  Entry entry;
  Ref<StoredApp> app;
  Ref<StoredNode> node;
  Unread<16> links;
  std::uint64_t version;
  std::uint64_t lease;
};

struct StoredLease {
  std::int64_t expiry_ms;
  Unread<8> allocation;
};

struct StoredConstraint {
  Entry entry;
  Unread<16> links;
};

struct StoredPartition {
  Entry entry;
  std::uint64_t exclusive;
};

struct StoredAsk {
  Entry entry;
  Unread<16> links;
  std::int64_t count;
};

struct StoredQueue {
  Entry entry;
  std::uint64_t stamp;
  Ref<StoredQueue> previous;
  Unread<4> unused;
};

struct StoredScope {
  Blob name;
  Blob label;
  Unread<32> domains;
};

struct StoredJob {
  enum Kind : std::uint8_t { remove_node = 1, remove_app = 2, build_level = 3, count_app_tags = 5 };

  std::uint32_t kind;
  Unread<4> slot;
  Ref<StoredNode> node;
  Ref<StoredApp> app;
  Unread<8> cursor;
  Blob details;
};

struct StoredBusy {
  HashTable allocations;
  PagedArray<StoredLease> leases;
  std::uint64_t lease_count;
  std::uint64_t placements;
  std::uint64_t conflicts;
  HashTable requests;
  HashTable asks;
};

struct StoredRoot {
  std::uint64_t policy_epoch;
  std::uint64_t level_count;
  StoredJob job;
  HashTable nodes;
  HashTable apps;
  Unread<48> columns_resources_and_domains;
  HashTable constraints;
  Unread<16> shelves;
  HashTable partitions;
  Unread<96> slots;
  Unread<96> node_and_rack_scopes;
  std::array<StoredScope, 6> levels;
  std::uint64_t queues_stamp;
  Blob queues_text;
  Unread<8> queues_access;
  HashTable created_queues;
  Ref<StoredQueue> newest_queue;
  Unread<4> unused;
};

constexpr At<StoredBusy> stored_busy{66'560};
constexpr At<StoredRoot> stored_root{99'840};
static_assert(sizeof(StoredNode) == 80 && sizeof(StoredAllocation) == 56 &&
              sizeof(StoredRoot) == 704);

template <class Stored>
std::vector<Ref<Stored>> all(const Snapshot& view, At<HashTable> index) {
  return HashIndex<Stored>(index).all(view);
}

Level read_level(const Snapshot& view, std::size_t index) {
  const auto levels = view.get(stored_root[&StoredRoot::levels]);
  if (index >= levels.size()) store::throw_damaged("it has more levels than can be");
  return {.name = view.text(levels[index].name), .label = view.text(levels[index].label)};
}

using Partitions = std::unordered_map<std::uint32_t, std::string>;  // by the node's Ref::word

Partitions give_nodes_and_policies(const Snapshot& view, const VisitRecord& visit) {
  for (const auto each : all<StoredPartition>(view, stored_root[&StoredRoot::partitions]))
    visit({Partition{key_of(view, each), view.get(each).exclusive != 0}});
  Partitions partitions;
  for (const auto each : all<StoredNode>(view, stored_root[&StoredRoot::nodes])) {
    Node node = decode(Node{key_of(view, each)}, view.text(view.get(each).details));
    if (!node.partition.empty()) partitions[each.word] = node.partition;
    visit({std::move(node)});
  }
  for (const auto each : all<StoredApp>(view, stored_root[&StoredRoot::apps])) {
    const std::string details = view.text(view.get(each).details);
    if (!details.empty()) visit({decode(Application{key_of(view, each)}, details)});
  }
  for (const auto each : all<StoredConstraint>(view, stored_root[&StoredRoot::constraints])) {
    visit(
        {decode<part::key>(Constraint{.expression = payload_of(view, each)}, key_of(view, each))});
  }
  return partitions;
}

// Format 1 did not keep the partition that was asked for, so an allocation gets its node's.
Allocation read_allocation(const Snapshot& view, Ref<StoredAllocation> stored,
                           const Partitions& partitions) {
  const StoredAllocation record = view.get(stored);
  Allocation value{.id = key_of(view, stored),
                   .app = key_of(view, record.app),
                   .node = key_of(view, record.node)};
  if (record.lease != 0) {
    const StoredLease lease = element(view, stored_busy[&StoredBusy::leases], record.lease);
    value.lease_expiry = Instant(Instant::duration(lease.expiry_ms));
  }
  if (partitions.contains(record.node.word)) value.partition = partitions.at(record.node.word);
  const std::string payload = payload_of(view, stored);
  Decoder decoder(payload);
  std::vector<std::string_view> guards;
  decoder.take(value.tags, value.resources, guards);
  if (!decoder.done()) {
    decoder.take(value.expression, value.selector, value.bootstrap, value.guard, value.grant);
  }
  return value;
}

void give_queues(const Snapshot& view, const StoredRoot& top, const VisitRecord& visit) {
  visit({decode(QueueState(), view.text(top.queues_text))});
  std::vector<std::string> created;
  for (auto each = top.newest_queue; each; each = view.get(each).previous) {
    if (created.size() == top.created_queues.size) store::throw_damaged("a list is broken");
    created.push_back(key_of(view, each));
  }
  std::ranges::reverse(created);
  for (const auto& path : created) visit({QueueState{.created = {path}}});
}

std::vector<Change> unfinished_work(const Snapshot& view, const StoredRoot& top) {
  const StoredJob job = top.job;
  switch (job.kind) {
    case StoredJob::remove_node:
      return {Change{Node{key_of(view, job.node)}, Verb::remove}};
    case StoredJob::remove_app:
      return {Change{Application{view.text(job.details)}, Verb::remove}};
    case StoredJob::build_level:
      return {Change{read_level(view, top.level_count)}};
    case StoredJob::count_app_tags:
      return {Change{decode(Application{key_of(view, job.app)}, view.text(job.details))}};
    default:
      return {};  // The other kinds change only what is derived.
  }
}

}  // namespace

Remainder for_each_record(const Snapshot& view, const VisitRecord& visit) {
  const StoredRoot top = view.get(stored_root);
  const StoredBusy totals = view.get(stored_busy);
  for (std::size_t i = 0; i < top.level_count; ++i) visit({read_level(view, i)});
  const Partitions partitions = give_nodes_and_policies(view, visit);
  for (const auto each : all<StoredAllocation>(view, stored_busy[&StoredBusy::allocations]))
    visit({.record = read_allocation(view, each, partitions), .version = view.get(each).version});
  for (const auto each : all<StoredAsk>(view, stored_busy[&StoredBusy::asks])) {
    const auto count = static_cast<std::int32_t>(view.get(each).count);
    visit({decode_ask(key_of(view, each), count, payload_of(view, each))});
  }
  if (top.queues_stamp != 0) give_queues(view, top, visit);
  return {.placements = totals.placements,
          .conflicts = totals.conflicts,
          .asks = totals.asks.size,
          .unfinished = unfinished_work(view, top)};
}

}  // namespace berth::table::format1
