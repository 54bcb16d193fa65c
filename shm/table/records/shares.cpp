#include "shares.hpp"

#include "allowances.hpp"
#include "apps.hpp"
#include "jobs.hpp"
#include "nodes.hpp"
#include "table/codec.hpp"
#include "table/index/classes.hpp"
#include "table/index/terms.hpp"

namespace berth {
BERTH_FIELDS(Allotment, BERTH_FIELD(amounts), BERTH_FIELD(of_parent), BERTH_FIELD(of_cluster));
BERTH_FIELDS(QueueSize, BERTH_FIELD(guaranteed), BERTH_FIELD(ceiling));
}  // namespace berth

namespace berth::table {
namespace {

constexpr auto use_index = index_at<SumRecord, root, &Root::shares, &Shares::used>;
constexpr auto total_index = index_at<SumRecord, root, &Root::shares, &Shares::schedulable>;

using UseKey = std::array<std::uint32_t, 2>;

Wide sum_in(const Snapshot& view, Ref<SumRecord> sum) {
  return sum ? wide_at(view, sum[&SumRecord::thousandths]) : 0;
}

void add_to_sum(Transaction& transaction, HashIndex<SumRecord> sums, store::Key key, Wide more) {
  if (more == 0) return;
  const auto sum = sums.find_or_insert(transaction, key);
  const Wide total = sum_in(transaction, sum) + more;
  if (total == 0) return sums.erase(transaction, sum);
  transaction.set(sum[&SumRecord::thousandths], std::bit_cast<StoredWide>(total));
}

// Calls `visit(key, thousandths)` for each sum that one container of the class is part of.
template <class Visit>
void for_each_use(const Snapshot& view, Ref<ClassRecord> of, const Visit& visit) {
  auto queue = view.get(view.get(of[&ClassRecord::app])[&AppRecord::queue]);
  do {
    for_each_resource(view, of, [&](ResourceLink link) {
      visit(UseKey{queue.word, link.resource.word}, Wide{link.thousandths});
    });
    if (queue) queue = view.get(queue[&QueueRecord::parent]);
  } while (queue);
}

std::map<UseKey, Wide> use_of(const Snapshot& view, std::span<const Ref<ClassRecord>> classes) {
  std::map<UseKey, Wide> used;
  for (const auto of : classes) {
    for_each_use(view, of, [&](const UseKey& key, Wide each) {
      if (each != 0) used[key] += each * size_of(view, of);
    });
  }
  return used;
}

// Each sum is written once, since a store for each class could fill the journal.
void charge_for_all(Transaction& transaction, std::span<const Ref<ClassRecord>> classes, int sign) {
  for (const auto& [key, amount] : use_of(transaction, classes))
    add_to_sum(transaction, use_index(), key_from(key), sign * amount);
}

QueueSize read_size(const Snapshot& view, Ref<QueueRecord> queue) {
  return decode(QueueSize(), view.text(queue[&QueueRecord::size]));
}

Allotment allotment_of(const Resources& amounts, std::optional<Quantity> percent) {
  Allotment allotment{.amounts = amounts};
  if (percent)
    allotment.of_cluster.emplace(Allotment::every_resource,
                                 std::pair(percent->thousandths(), hundred_percent));
  return allotment;
}

// Returns amount * part / whole, without the product, which could pass 128 bits.
Wide scaled(Wide amount, std::int64_t part, std::int64_t whole) {
  return (amount / whole * part) + (amount % whole * part / whole);
}

// Calls `visit(resource, thousandths, is_absolute)` for each figure that the allotment comes to.
template <class Visit>
void for_each_figure(const Allotment& allotment, const Amounts& parent, const Amounts& totals,
                     const Visit& visit) {
  const auto visit_parts = [&](const Allotment::Fractions& fractions, const Amounts& wholes) {
    for (const auto& [name, whole] : wholes) {
      auto fraction = fractions.find(name);
      if (fraction == fractions.end()) fraction = fractions.find(Allotment::every_resource);
      if (fraction != fractions.end())
        visit(name, scaled(whole, fraction->second.first, fraction->second.second), false);
    }
  };
  for (const auto& [name, amount] : allotment.amounts) visit(name, amount.thousandths(), true);
  visit_parts(allotment.of_parent, parent);
  visit_parts(allotment.of_cluster, totals);
}

// Returns the bounds that one source gives: the stored quotas, or the queue file.
QueueBounds bounds_from(std::span<const std::pair<std::string, QueueSize>> sizes,
                        const QueueBounds& parent, const Amounts& totals) {
  QueueBounds bounds;
  for (const auto& named : sizes) {
    const auto raise = [&](const std::string& name, Wide amount, bool /*is_absolute*/) {
      bounds.guaranteed[name] = std::max(bounds.guaranteed[name], amount);
    };
    const auto lower = [&](const std::string& name, Wide amount, bool is_absolute) {
      Wide& ceiling = bounds.ceiling.try_emplace(name, amount).first->second;
      ceiling = std::min(ceiling, amount);
      // A job that only a full cluster holds back lacks nodes, and must get a reservation.
      const auto total = totals.find(name);
      if (is_absolute || total == totals.end() || amount < total->second)
        bounds.caps.push_back({named.first, name, amount});
    };
    for_each_figure(named.second.guaranteed, parent.guaranteed, totals, raise);
    for_each_figure(named.second.ceiling, parent.reach, totals, lower);
  }
  return bounds;
}

}  // namespace

Resources resources_of(const Amounts& amounts) {
  Resources resources;
  for (const auto& [name, amount] : amounts) {
    resources[name] = Quantity::from_thousandths(
        static_cast<std::int64_t>(std::clamp<Wide>(amount, 0, INT64_MAX)));
  }
  return resources;
}

std::string full_queue_path(const std::string& queue) {
  return queue == "root" || queue.starts_with("root.") ? queue : "root." + queue;
}

std::vector<Ref<QueueRecord>> queues_down_to(const Snapshot& view, Ref<QueueRecord> queue) {
  std::vector<Ref<QueueRecord>> queues;
  for (; queue; queue = view.get(queue[&QueueRecord::parent])) queues.push_back(queue);
  std::ranges::reverse(queues);
  return queues;
}

Ref<QueueRecord> queue_of(const Snapshot& view, std::string_view app) {
  const auto record = app_index().find(view, app);
  return record ? view.get(record[&AppRecord::queue]) : Ref<QueueRecord>{};
}

void note_change_of_shares(Transaction& transaction) {
  transaction.set(shares()[&Shares::stamp], transaction.unique_number());
}

Ref<QueueRecord> use_queue(Transaction& transaction, std::string_view path) {
  auto queue = queue_index().find(transaction, path);
  if (!queue) {
    QueueRecord fresh;
    if (const auto dot = path.rfind('.'); dot != std::string_view::npos) {
      fresh.parent = use_queue(transaction, path.substr(0, dot));
    } else {
      fresh.users = 1;
      charge_for_all(transaction, class_index().all(transaction), 1);
    }
    queue = queue_index().insert(transaction, path, fresh);
    note_change_of_shares(transaction);
  }
  transaction.add(queue[&QueueRecord::users], 1);
  return queue;
}

void stop_using(Transaction& transaction, Ref<QueueRecord> queue) {
  while (queue && transaction.add(queue[&QueueRecord::users], -1) == 0) {
    queue_index().erase(transaction, std::exchange(queue, transaction.get(queue).parent));
    note_change_of_shares(transaction);
  }
}

void set_queue(Transaction& transaction, Ref<AppRecord> app, const std::string& queue) {
  const auto before = transaction.get(app[&AppRecord::queue]);
  const auto after =
      queue.empty() ? Ref<QueueRecord>{} : use_queue(transaction, full_queue_path(queue));
  if (after != before) {
    const auto classes =
        classes_with(transaction, term_key(TermKind::app, key_of(transaction, app)));
    charge_for_all(transaction, classes, -1);
    transaction.set(app[&AppRecord::queue], after);
    charge_for_all(transaction, classes, 1);
    revise_jobs_of(transaction, app);
  }
  stop_using(transaction, before);
}

void put_queue_sizes(Transaction& transaction, const QueueSizes& sizes) {
  const auto is_sized = [&](Ref<QueueRecord> queue) {
    return transaction.get(queue).size.size != 0;
  };
  auto outdated = queue_index().all(transaction);
  std::erase_if(outdated, [&](Ref<QueueRecord> queue) {
    return !is_sized(queue) || sizes.contains(key_of(transaction, queue));
  });
  for (const auto& [path, size] : sizes) {
    auto queue = queue_index().find(transaction, path);
    if (!queue || !is_sized(queue)) queue = use_queue(transaction, path);
    if (!is_sized(queue) || read_size(transaction, queue) != size)
      assign(transaction, queue[&QueueRecord::size], encode(size));
  }
  for (const auto queue : outdated) {
    assign(transaction, queue[&QueueRecord::size], {});
    stop_using(transaction, queue);
  }
  transaction.set(shares()[&Shares::sized_queues], sizes.size());
  note_change_of_shares(transaction);
}

void charge_queues(Transaction& transaction, Ref<ClassRecord> of, std::int64_t members) {
  for_each_use(transaction, of, [&](const UseKey& key, Wide each) {
    add_to_sum(transaction, use_index(), key_from(key), each * members);
  });
}

Wide used_by(const Snapshot& view, Ref<QueueRecord> queue, std::string_view resource) {
  const UseKey key{queue.word, resource_index().find(view, resource).word};
  return sum_in(view, use_index().find(view, key_from(key)));
}

Amounts used_by(const Snapshot& view, Ref<QueueRecord> queue) {
  Amounts used;
  for (const auto resource : resource_index().all(view)) {
    const std::string name = key_of(view, resource);
    if (const Wide amount = used_by(view, queue, name); amount != 0) used[name] = amount;
  }
  return used;
}

void count_schedulable(Transaction& transaction, const Node& before, const Node& after) {
  if (before.schedulable == after.schedulable && before.capacity == after.capacity) return;
  for (const auto& [node, sign] : {std::pair(&after, 1), std::pair(&before, -1)}) {
    if (!node->schedulable) continue;
    for (const auto& [name, amount] : node->capacity)
      add_to_sum(transaction, total_index(), name, Wide{amount.thousandths()} * sign);
  }
}

Amounts schedulable_totals(const Snapshot& view) {
  Amounts totals;
  for (const auto sum : total_index().all(view)) totals[key_of(view, sum)] = sum_in(view, sum);
  return totals;
}

QueueBounds bounds_of(const Snapshot& view, Ref<QueueRecord> queue, const QueueBounds* parent,
                      const Amounts& totals) {
  const QueueBounds cluster =
      parent != nullptr ? QueueBounds() : QueueBounds{.guaranteed = totals, .reach = totals};
  const QueueBounds& above = parent != nullptr ? *parent : cluster;
  std::vector<std::pair<std::string, QueueSize>> stored;
  for (const Quota& quota : quotas_of_queue(view, key_of(view, queue))) {
    stored.emplace_back(quota.name,
                        QueueSize{allotment_of(quota.guaranteed, quota.guaranteed_percent),
                                  allotment_of(quota.resources, quota.resources_percent)});
  }
  QueueBounds bounds = bounds_from(stored, above, totals);

  // The file's figures stand only for the resources that no quota names.
  const std::array from_file{std::pair(std::string(), read_size(view, queue))};
  QueueBounds file = bounds_from(from_file, above, totals);
  std::ranges::copy_if(file.caps, std::back_inserter(bounds.caps),
                       [&](const auto& cap) { return !bounds.ceiling.contains(cap.resource); });
  bounds.ceiling.merge(file.ceiling);
  bounds.guaranteed.merge(file.guaranteed);
  if (parent == nullptr) bounds.guaranteed.insert(totals.begin(), totals.end());
  if (std::ranges::all_of(bounds.guaranteed, [](const auto& each) { return each.second == 0; }))
    bounds.guaranteed.clear();
  bounds.reach = bounds.ceiling;
  bounds.reach.insert(above.reach.begin(), above.reach.end());
  return bounds;
}

bool are_shares_sound(const Snapshot& view) {
  Amounts totals;
  for (const auto record : node_index().all(view)) {
    const Node node = read_node(view, record);
    for (const auto& [name, amount] : node.capacity) {
      if (node.schedulable && amount != Quantity()) totals[name] += amount.thousandths();
    }
  }
  const auto is_in_its_queue = [&](Ref<AppRecord> app) {
    const std::string queue = read_app(view, app).queue;
    const auto stored = view.get(app[&AppRecord::queue]);
    return queue.empty() ? !stored : stored && key_of(view, stored) == full_queue_path(queue);
  };
  if (totals != schedulable_totals(view) ||
      !std::ranges::all_of(app_index().all(view), is_in_its_queue))
    return false;

  if (!counts_shares(view)) return use_index().size(view) == 0;
  const auto used = use_of(view, class_index().all(view));
  return used.size() == use_index().size(view) && std::ranges::all_of(used, [&](const auto& each) {
           return sum_in(view, use_index().find(view, key_from(each.first))) == each.second;
         });
}

}  // namespace berth::table
