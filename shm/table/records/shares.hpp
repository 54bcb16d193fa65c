#pragma once

// The tree of queues records what each queue uses and what it is given.
//
// An application refers to its queue and a queue to its parent, so a commit follows a few
// references to charge them all. Sizes are stored as they were stated, and become amounts when they
// are read: so they follow the cluster as it grows.

#include "queue_settings.hpp"
#include "table/layout.hpp"

namespace berth::table {

// Amounts are in thousandths, by the name of a resource.
using Amounts = std::map<std::string, Wide, std::less<>>;

inline Wide wide_at(const Snapshot& view, At<StoredWide> at) {
  return std::bit_cast<Wide>(view.get(at));
}

Resources resources_of(const Amounts& amounts);

inline At<Shares> shares() {
  return root[&Root::shares];
}
inline constexpr auto queue_index = index_at<QueueRecord, root, &Root::shares, &Shares::queues>;

// ---- The tree

// "eng.ci" is "root.eng.ci", with queue rules or without.
std::string full_queue_path(const std::string& queue);
// Returns the queue and its ancestors, the root first. A null queue has none.
std::vector<Ref<QueueRecord>> queues_down_to(const Snapshot& view, Ref<QueueRecord> queue);
// Returns null if the application has no queue, or does not exist.
Ref<QueueRecord> queue_of(const Snapshot& view, std::string_view app);

// These count a queue's users. It is made for the first and erased with the last. `path` is full.
Ref<QueueRecord> use_queue(Transaction& transaction, std::string_view path);
void stop_using(Transaction& transaction, Ref<QueueRecord> queue);
// Moves the application to the queue, or with an empty name to none, with all that it uses.
void set_queue(Transaction& transaction, Ref<AppRecord> app, const std::string& queue);
// Replaces the sizes that the queue file gave.
void put_queue_sizes(Transaction& transaction, const QueueSizes& sizes);
void note_change_of_shares(Transaction& transaction);

// ---- Use

// Nothing is counted until the table has had a queue.
inline bool counts_shares(const Snapshot& view) {
  return queue_index().size(view) != 0;
}
// Charges for a class that has gained `members`, or lost them if that is negative.
void charge_queues(Transaction& transaction, Ref<ClassRecord> of, std::int64_t members);
// A queue's use includes its descendants'. The null queue stands for applications that have none.
Wide used_by(const Snapshot& view, Ref<QueueRecord> queue, std::string_view resource);
Amounts used_by(const Snapshot& view, Ref<QueueRecord> queue);

// Updates the schedulable totals for a node that changes, comes or goes.
void count_schedulable(Transaction& transaction, const Node& before, const Node& after);
Amounts schedulable_totals(const Snapshot& view);

// ---- Sizes

// Bounds are a queue's sizes, turned into amounts.
struct QueueBounds {
  struct Cap {
    std::string quota;  // This is empty for a cap that the queue file sets.
    std::string resource;
    Wide most;
  };

  Amounts guaranteed{};
  Amounts ceiling{};
  Amounts reach{};          // The nearest ceiling at or above it, or else all that there is.
  std::vector<Cap> caps{};  // The parts of the ceiling that can hold a container back.
};

// `parent` is null for the root, whose guarantee is the `totals`.
QueueBounds bounds_of(const Snapshot& view, Ref<QueueRecord> queue, const QueueBounds* parent,
                      const Amounts& totals);

// Returns whether the tree and the sums are what the records add up to.
bool are_shares_sound(const Snapshot& view);

}  // namespace berth::table
