#pragma once

// A ShareOrder gives the order in which queues are served, and what each is entitled to.

#include <berth/cluster.hpp>

#include <unordered_map>

#include "table/records/shares.hpp"

namespace berth::engine {

using QueueRef = store::Ref<table::QueueRecord>;

// A key is a queue's place among its siblings at each level from the root down. The least is served
// first. The flag is set where a queue has no guarantee and its siblings leave it nothing.
using ShareKey = std::vector<std::pair<bool, double>>;

// Keeps the queues' sizes as amounts for as long as the sizes and the cluster's totals stay. The
// null queue stands for all the applications that have none.
class ShareOrder {
 public:
  void catch_up(const store::Snapshot& view);

  // Returns whether applications can be in different queues.
  [[nodiscard]] bool has_queues() const { return queues_.size() > 1; }
  [[nodiscard]] const table::QueueBounds& bounds(QueueRef queue) const { return at(queue).bounds; }
  [[nodiscard]] QueueRef parent(QueueRef queue) const { return queue ? at(queue).parent : queue; }
  [[nodiscard]] bool is_at_or_below(QueueRef queue, QueueRef ancestor) const {
    while (queue && queue != ancestor) queue = parent(queue);
    return static_cast<bool>(queue);
  }

  // `view` may be a draft on the state that was caught up with.
  [[nodiscard]] ShareKey key(const store::Snapshot& view, QueueRef queue) const;

  // A queue's home is the nearest with a guarantee at or above it, short of the root; or null.
  [[nodiscard]] QueueRef home(QueueRef queue) const {
    while (queue && bounds(queue).guaranteed.empty()) queue = parent(queue);
    return queue == root_ ? QueueRef{} : queue;
  }
  // Returns whether the home guarantees some of `asked`, and would stay within all its guarantee.
  [[nodiscard]] bool is_entitled(const store::Snapshot& view, QueueRef queue,
                                 const table::Amounts& asked) const;

 private:
  struct Standing {
    table::QueueBounds bounds;
    QueueRef parent;
    table::Amounts promised{};    // The sum of the children's guarantees.
    std::int64_t unpromised = 0;  // How many children have no guarantee.
  };

  [[nodiscard]] const Standing& at(QueueRef queue) const { return queues_.at(queue.word); }

  std::unordered_map<std::uint32_t, Standing> queues_;  // by Ref::word
  QueueRef root_;
  table::Amounts totals_;
  std::optional<std::uint64_t> stamp_;
};

// Returns the queues in order of name. The root is left out while it is the only queue.
std::vector<QueueShare> queue_shares(const store::Snapshot& view);

}  // namespace berth::engine
