#include "queues.hpp"

#include "names.hpp"
#include "shares.hpp"
#include "table/log/change_log.hpp"
#include "table/log/signals.hpp"

namespace berth::table {
namespace {

constexpr At<QueuesRecord> stored_queues{root.offset + offsetof(Root, queues)};
constexpr auto created_index = index_at<CreatedQueueRecord, stored_queues, &QueuesRecord::created>;

std::string encode_access(const PartitionAccess& access) {
  return encode(access.default_partition, access.accessible);
}

}  // namespace

void put_queue_rules(Transaction& transaction, const std::string& config,
                     const std::optional<std::string>& rules,
                     const std::vector<AccessEntry>& access, const QueueSizes& sizes) {
  const std::string text = encode(config, rules);
  std::string entries;
  for (const auto& [queue, own, below] : access) {
    std::string levels;
    for (const auto& level : below) levels += encode_access(level);
    Encoder(entries).put(queue, encode_access(own), levels);
  }
  // An earlier release may have derived other access from the same text.
  if (transaction.text(stored_queues[&QueuesRecord::text]) == text &&
      transaction.text(stored_queues[&QueuesRecord::access]) == entries)
    return;
  store::assign(transaction, stored_queues[&QueuesRecord::text], text);
  store::assign(transaction, stored_queues[&QueuesRecord::access], entries);
  put_queue_sizes(transaction, sizes);
  transaction.set(stored_queues[&QueuesRecord::stamp], transaction.unique_number());
  note_policy_change(transaction, every_request);
  log_put(transaction, QueueState{config, rules});
}

void add_created_queue(Transaction& transaction, const std::string& path) {
  check_name("the queue", path);
  if (created_index().find(transaction, path)) return;
  const auto newest = stored_queues[&QueuesRecord::newest];
  const CreatedQueueRecord record{
      .entry = {}, .stamp = transaction.unique_number(), .previous = transaction.get(newest)};
  transaction.set(newest, created_index().insert(transaction, path, record));
  log_put(transaction, QueueState{.created = {path}});
}

QueueState queue_rules(const Snapshot& view) {
  return decode(QueueState(), view.text(stored_queues[&QueuesRecord::text]));
}

std::optional<QueueState> queue_state(const Snapshot& view) {
  if (queue_rules_stamp(view) == 0) return std::nullopt;
  QueueState state = queue_rules(view);
  state.created = created_queues_since(view, 0).paths;
  return state;
}

CreatedQueues created_queues_since(const Snapshot& view, std::uint64_t stamp) {
  CreatedQueues found;
  auto record = view.get(stored_queues[&QueuesRecord::newest]);
  if (record) found.stamp = view.get(record).stamp;
  for (; record && view.get(record).stamp != stamp; record = view.get(record).previous) {
    found.paths.push_back(key_of(view, record));
  }
  std::ranges::reverse(found.paths);
  found.from_start = !record;
  return found;
}

PartitionAccess queue_access(const Snapshot& view, std::string_view queue) {
  const std::string entries = view.text(stored_queues[&QueuesRecord::access]);
  std::string_view nearest;
  std::ptrdiff_t levels = 1;
  for (Decoder decoder(entries); !decoder.done();) {
    const auto path = decoder.next<std::string_view>();
    const auto own = decoder.next<std::string_view>();
    const auto below = decoder.next<std::string_view>();
    const bool is_below = queue.starts_with(path) && queue.substr(path.size()).starts_with('.');
    if (queue != path && !is_below) continue;
    nearest = queue == path ? own : below;
    levels = std::max<std::ptrdiff_t>(std::ranges::count(queue.substr(path.size()), '.'), 1);
  }
  PartitionAccess access;
  for (Decoder decoder(nearest); levels > 0 && !decoder.done(); --levels) {
    access = {};
    decoder.take(access.default_partition, access.accessible);
  }
  return access;
}

}  // namespace berth::table
