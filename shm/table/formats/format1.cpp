// These structures are frozen, and name only what is read: nothing derived is. The values inside
// the records are read by today's decoders, which only ever gain fields at their end.

#include "formats.hpp"

#include <algorithm>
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

class OldReader {
 public:
  OldReader(const Snapshot& view, const VisitRecord& visit)
      : view_(view), visit_(visit), root_(view.get(stored_root)), busy_(view.get(stored_busy)) {}

  Remainder run() {
    for (std::size_t i = 0; i < root_.level_count; ++i) give(level(i));
    give_nodes_and_policies();
    for (const auto each : all<StoredAllocation>(stored_busy[&StoredBusy::allocations])) {
      visit_({.record = allocation(each), .version = view_.get(each).version});
    }
    for (const auto each : all<StoredAsk>(stored_busy[&StoredBusy::asks])) {
      const auto count = static_cast<std::int32_t>(view_.get(each).count);
      give(decode_ask(key_of(view_, each), count, payload_of(view_, each)));
    }
    if (root_.queues_stamp != 0) give_queues();
    return {.placements = busy_.placements,
            .conflicts = busy_.conflicts,
            .asks = busy_.asks.size,
            .unfinished = unfinished()};
  }

 private:
  template <class Stored>
  [[nodiscard]] std::vector<Ref<Stored>> all(At<HashTable> index) const {
    return HashIndex<Stored>(index).all(view_);
  }

  void give(Record record) const { visit_({std::move(record)}); }

  [[nodiscard]] Level level(std::size_t index) const {
    if (index >= root_.levels.size()) store::throw_damaged("it has more levels than can be");
    return {.name = view_.text(root_.levels[index].name),
            .label = view_.text(root_.levels[index].label)};
  }

  void give_nodes_and_policies() {
    for (const auto each : all<StoredPartition>(stored_root[&StoredRoot::partitions])) {
      give(Partition{key_of(view_, each), view_.get(each).exclusive != 0});
    }
    for (const auto each : all<StoredNode>(stored_root[&StoredRoot::nodes])) {
      Node node = decode(Node{key_of(view_, each)}, view_.text(view_.get(each).details));
      if (!node.partition.empty()) partitions_[each.word] = node.partition;
      give(std::move(node));
    }
    for (const auto each : all<StoredApp>(stored_root[&StoredRoot::apps])) {
      const std::string details = view_.text(view_.get(each).details);
      if (!details.empty()) give(decode(Application{key_of(view_, each)}, details));
    }
    for (const auto each : all<StoredConstraint>(stored_root[&StoredRoot::constraints])) {
      give(decode<part::key>(Constraint{.expression = payload_of(view_, each)},
                             key_of(view_, each)));
    }
  }

  // Format 1 did not keep the partition that was asked for, so an allocation gets its node's.
  [[nodiscard]] Allocation allocation(Ref<StoredAllocation> stored) const {
    const StoredAllocation record = view_.get(stored);
    Allocation value{.id = key_of(view_, stored),
                     .app = key_of(view_, record.app),
                     .node = key_of(view_, record.node)};
    if (record.lease != 0) {
      value.lease_expiry =
          Instant(Instant::duration(busy_.leases.get(view_, record.lease).expiry_ms));
    }
    if (const auto found = partitions_.find(record.node.word); found != partitions_.end()) {
      value.partition = found->second;
    }
    const std::string payload = payload_of(view_, stored);
    Decoder decoder(payload);
    std::vector<std::string_view> guards;
    decoder.take(value.tags, value.resources, guards);
    if (!decoder.done()) {
      decoder.take(value.expression, value.selector, value.bootstrap, value.guard, value.grant);
    }
    return value;
  }

  void give_queues() const {
    give(decode(QueueState(), view_.text(root_.queues_text)));
    std::vector<std::string> created;
    for (auto each = root_.newest_queue; each; each = view_.get(each).previous) {
      if (created.size() == root_.created_queues.size) store::throw_damaged("a list is broken");
      created.push_back(key_of(view_, each));
    }
    std::ranges::reverse(created);
    for (const auto& path : created) give(QueueState{.created = {path}});
  }

  [[nodiscard]] std::vector<Change> unfinished() const {
    const StoredJob job = root_.job;
    switch (job.kind) {
      case StoredJob::remove_node:
        return {Change{Node{key_of(view_, job.node)}, Verb::remove}};
      case StoredJob::remove_app:
        return {Change{Application{view_.text(job.details)}, Verb::remove}};
      case StoredJob::build_level:
        return {Change{level(root_.level_count)}};
      case StoredJob::count_app_tags:
        return {Change{decode(Application{key_of(view_, job.app)}, view_.text(job.details))}};
      default:
        return {};  // The other kinds change only what is derived.
    }
  }

  const Snapshot& view_;
  const VisitRecord& visit_;
  StoredRoot root_;
  StoredBusy busy_;
  std::unordered_map<std::uint32_t, std::string> partitions_;  // by the node's Ref::word
};

}  // namespace

Remainder for_each_record(const Snapshot& view, const VisitRecord& visit) {
  return OldReader(view, visit).run();
}

}  // namespace berth::table::format1
