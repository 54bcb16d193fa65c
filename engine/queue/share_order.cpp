#include "share_order.hpp"

#include "table/records/jobs.hpp"

namespace berth::engine {
namespace {

using store::Snapshot;
using table::Amounts;
using table::Wide;

// Any use of a resource of which none is guaranteed is far over the guarantee.
double share_of(const Snapshot& view, QueueRef queue, const Amounts& guaranteed) {
  double share = 0;
  for (const auto& [name, amount] : guaranteed) {
    share = std::max(share, static_cast<double>(table::used_by(view, queue, name)) /
                                (amount > 0 ? static_cast<double>(amount) : 1e-3));
  }
  return share;
}

// Only the resources that the siblings are guaranteed count, if they are guaranteed any.
Amounts equal_part(const Amounts& whole, const Amounts& promised, std::int64_t parts) {
  Amounts part;
  for (const auto& [name, amount] : whole) {
    if (promised.empty() || promised.contains(name))
      part[name] = std::max<Wide>(amount - value_or_default(promised, name), 0) / parts;
  }
  return part;
}

}  // namespace

void ShareOrder::catch_up(const Snapshot& view) {
  const std::uint64_t stamp = view.get(table::shares()[&table::Shares::stamp]);
  Amounts totals = table::counts_shares(view) ? table::schedulable_totals(view) : Amounts();
  if (stamp_ == stamp && totals == totals_) return;
  stamp_.reset();
  totals_ = std::move(totals);
  queues_.clear();
  root_ = table::queue_index().find(view, std::string_view("root"));
  // A parent's path sorts before its children's.
  for (const QueueRef queue : table::queue_index().in_order_of_key(view)) {
    const QueueRef parent = view.get(queue).parent;
    auto bounds = table::bounds_of(view, queue, parent ? &at(parent).bounds : nullptr, totals_);
    if (parent) {
      Standing& above = queues_.at(parent.word);
      for (const auto& [name, amount] : bounds.guaranteed) above.promised[name] += amount;
      above.unpromised += bounds.guaranteed.empty() ? 1 : 0;
    }
    queues_.emplace(queue.word, Standing{std::move(bounds), parent});
  }
  stamp_ = stamp;
}

ShareKey ShareOrder::key(const Snapshot& view, QueueRef queue) const {
  ShareKey key;
  if (!has_queues()) return key;
  const auto path = queue ? table::queues_down_to(view, queue) : std::vector{root_, queue};
  Amounts whole = at(root_).bounds.guaranteed;
  for (std::size_t level = 1; level < path.size(); ++level) {
    const QueueRef own = path[level];
    if (own && !bounds(own).guaranteed.empty()) {
      whole = bounds(own).guaranteed;
    } else {
      const Standing& above = at(path[level - 1]);
      const bool counts_the_queueless = level == 1 && (!own || !table::used_by(view, {}).empty());
      whole = equal_part(whole, above.promised, above.unpromised + (counts_the_queueless ? 1 : 0));
    }
    const bool has_nothing =
        std::ranges::all_of(whole, [](const auto& each) { return each.second == 0; });
    key.emplace_back(has_nothing, share_of(view, own, has_nothing ? totals_ : whole));
  }
  return key;
}

bool ShareOrder::is_entitled(const Snapshot& view, QueueRef queue, const Amounts& asked) const {
  const QueueRef own = home(queue);
  if (!own) return false;
  bool names_some = false;
  for (const auto& [name, guaranteed] : bounds(own).guaranteed) {
    if (table::used_by(view, own, name) + value_or_default(asked, name) > guaranteed) return false;
    names_some = names_some || asked.contains(name);
  }
  return names_some;
}

std::vector<QueueShare> queue_shares(const Snapshot& view) {
  ShareOrder order;
  order.catch_up(view);
  if (!order.has_queues()) return {};
  std::unordered_map<std::uint32_t, std::uint64_t> waiting;
  table::waiting_jobs().for_each(view, [&](store::Ref<table::JobRecord> job) {
    const auto app = view.get(view.get(job).shelf).app;
    for (auto queue = view.get(app).queue; queue; queue = order.parent(queue))
      ++waiting[queue.word];
  });
  std::vector<QueueShare> all;
  for (const QueueRef queue : table::queue_index().in_order_of_key(view)) {
    const table::QueueBounds& bounds = order.bounds(queue);
    Amounts used = table::used_by(view, queue);
    for (const Amounts* named : {&bounds.guaranteed, &bounds.ceiling}) {
      for (const auto& entry : *named) used.try_emplace(entry.first);
    }
    all.push_back({.name = key_of(view, queue),
                   .used = table::resources_of(used),
                   .guaranteed = table::resources_of(bounds.guaranteed),
                   .ceiling = table::resources_of(bounds.ceiling),
                   .share = share_of(view, queue, bounds.guaranteed),
                   .waiting = waiting[queue.word]});
  }
  return all;
}

}  // namespace berth::engine
