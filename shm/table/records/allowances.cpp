#include "allowances.hpp"

#include <unordered_map>

#include "apps.hpp"
#include "names.hpp"
#include "table/index/classes.hpp"
#include "table/index/resources.hpp"
#include "table/index/terms.hpp"
#include "table/log/change_log.hpp"

namespace berth::table {
namespace {

constexpr auto staged_quotas = index_at<AllowanceRecord, root, &Root::staged_quotas>;
constexpr auto quota_shelves = shelves_at<AllowanceRecord, &Root::quota_shelves>;
constexpr auto staged_shelves = shelves_at<AllowanceRecord, &Root::staged_quota_shelves>;
constexpr auto budget_shelves = shelves_at<AllowanceRecord, &Root::budget_shelves>;

// A quota's payload is its value part, a Wide for what is used of each resource, and its own part.
// A queue's use is counted in the tree of queues, so its Wides stay zero.

std::string shelf_of_quota(const Quota& quota) {
  if (!quota.app.empty()) return "a" + quota.app;
  return quota.app_tag.empty() ? "q" + full_queue_path(quota.queue) : "t" + quota.app_tag;
}

std::vector<std::string> quota_shelves_over(const Application& app) {
  std::vector<std::string> keys{"a" + app.id};
  for (const auto& tag : app.tags) keys.push_back("t" + tag);
  return keys;
}

// Returns the quotas of the application's id and tags, staged or not, which keep their own counts.
std::vector<Ref<AllowanceRecord>> quotas_over(const Snapshot& view, Ref<AppRecord> app) {
  std::vector<Ref<AllowanceRecord>> found;
  const auto add = [&](Ref<AllowanceRecord> each) { found.push_back(each); };
  for (const auto& key : quota_shelves_over(read_app(view, app))) {
    quota_shelves().for_each_on(view, key, add);
    if (staged_quotas().size(view) != 0) staged_shelves().for_each_on(view, key, add);
  }
  return found;
}

void add_amounts(const Snapshot& view, Ref<ClassRecord> of, std::int64_t members, Amounts& sum) {
  for_each_resource(view, of, [&](ResourceLink link) {
    sum[key_of(view, link.resource)] += Wide{link.thousandths} * members;
  });
}

void add_amounts(const Snapshot& view, Ref<AppRecord> app, int sign, Amounts& sum) {
  for (const auto of : classes_with(view, term_key(TermKind::app, key_of(view, app))))
    add_amounts(view, of, std::int64_t{sign} * size_of(view, of), sum);
}

struct StoredQuota {
  Quota quota;
  At<StoredWide> first_used;  // There is one for each resource, in the quota's order.
};

StoredQuota read_stored(const Snapshot& view, Ref<AllowanceRecord> record) {
  const std::string payload = payload_of(view, record);
  Quota quota{key_of(view, record)};
  Decoder decoder(payload);
  decoder.take(only<part::value>(quota));
  const std::string_view rest = decoder.rest();
  const std::size_t used_bytes = quota.resources.size() * sizeof(Wide);
  if (rest.size() < used_bytes) store::throw_damaged("a quota is cut short");
  return {.quota = decode<part::own>(std::move(quota), rest.substr(used_bytes)),
          .first_used = {stored_payload(view, record).offset + payload.size() - rest.size()}};
}

void charge(Transaction& transaction, Ref<AllowanceRecord> record, const Amounts& amounts) {
  auto [quota, used] = read_stored(transaction, record);
  for (const auto& entry : quota.resources) {
    if (const auto amount = amounts.find(entry.first); amount != amounts.end())
      transaction.set(used, std::bit_cast<StoredWide>(wide_at(transaction, used) + amount->second));
    used = used + 1;
  }
}

Amounts charged_to(const Snapshot& view, Ref<AllowanceRecord> record) {
  const auto [quota, first] = read_stored(view, record);
  Amounts used;
  for (const auto& entry : quota.resources)
    used.emplace(entry.first, wide_at(view, first + used.size()));
  return used;
}

void add_lines(const Snapshot& view, Ref<AllowanceRecord> record, std::vector<QuotaLine>& lines) {
  const auto [quota, first] = read_stored(view, record);
  const std::string subject =
      quota.app.empty() ? "applications tagged " + quota.app_tag : "application " + quota.app;
  std::size_t line = 0;
  for (const auto& [resource, most] : quota.resources)
    lines.push_back(
        {quota.name, subject, resource, most.thousandths(), wide_at(view, first + line++)});
}

void erase_quota(Transaction& transaction, Ref<AllowanceRecord> record) {
  if (const std::string queue = read_quota(transaction, record).queue; queue.empty()) {
    transaction.add(shares()[&Shares::counting_quotas], -1);
  } else {
    stop_using(transaction, queue_index().find(transaction, full_queue_path(queue)));
  }
  quota_shelves().remove(transaction, record);
  quota_index().erase(transaction, record);
  note_change_of_shares(transaction);
}

void check_size(const Resources& amounts, std::optional<Quantity> percent) {
  check_resources(amounts);
  if (percent && (!amounts.empty() || *percent > Quantity(100))) {
    refuse("a percentage is from 0 to 100, and stands in place of all the amounts");
  }
}

Amounts used_under(const Snapshot& view, const Quota& quota) {
  Amounts used;
  if (!quota.app.empty()) {
    if (const auto app = app_index().find(view, quota.app)) add_amounts(view, app, 1, used);
    return used;
  }
  for (const auto app : app_index().all(view)) {
    if (std::ranges::count(app_tags(view, app), quota.app_tag) > 0) add_amounts(view, app, 1, used);
  }
  return used;
}

void check_quota(const Quota& quota) {
  check_name("the quota's name", quota.name);
  const std::array given{!quota.app.empty(), !quota.app_tag.empty(), !quota.queue.empty()};
  if (std::ranges::count(given, true) != 1)
    refuse("a quota needs just one of app, app_tag and queue");
  if (!quota.app.empty()) check_name("the application's id", quota.app);
  if (!quota.app_tag.empty()) check_tag("the application tag", quota.app_tag);
  if (!quota.queue.empty()) check_name("the queue", quota.queue);
  check_size(quota.resources, quota.resources_percent);
  check_size(quota.guaranteed, quota.guaranteed_percent);
  if (quota.queue.empty() && !are_defaults(encode(only<part::own>(quota)))) {
    refuse("only the quota of a queue can have a guarantee or a percentage");
  }
}

std::string payload_for(const Quota& quota) {
  std::string payload = encode(only<part::value>(quota));
  payload.append(quota.resources.size() * sizeof(Wide), '\0');
  Encoder(payload).put(only<part::own>(quota));
  return payload;
}

void drop_staged_quotas(Transaction& transaction) {
  for (const auto record : staged_quotas().in_order_of_key(transaction)) {
    staged_shelves().remove(transaction, record);
    staged_quotas().erase(transaction, record);
    transaction.add(shares()[&Shares::counting_quotas], -1);
  }
}

Amounts used_under(const Snapshot& view, const Quota& quota, const QuotaShortfall& shortfall) {
  const auto staged = staged_quotas().find(view, shortfall.ticket);
  if (!staged) return used_under(view, quota);
  Amounts used = charged_to(view, staged);
  for (const auto& [name, amount] : shortfall.amounts) used[name] += amount;
  return used;
}

}  // namespace

bool is_dear_to_count(const Snapshot& view, const Quota& quota) {
  constexpr std::size_t few_records = 1024;
  const auto stored = quota_index().find(view, quota.name);
  return quota.queue.empty() && app_index().size(view) + class_index().size(view) > few_records &&
         !(stored && read_quota(view, stored) == quota);
}

std::string stage_quota(Transaction& transaction, const Quota& quota) {
  check_quota(quota);
  drop_staged_quotas(transaction);
  transaction.add(shares()[&Shares::counting_quotas], 1);
  std::string ticket = std::to_string(transaction.unique_number());
  const auto record = staged_quotas().insert(transaction, ticket, {}, payload_for(quota));
  staged_shelves().add(transaction, record, {shelf_of_quota(quota)});
  return ticket;
}

QuotaShortfall measure_shortfall(const Snapshot& view, std::string ticket) {
  const auto staged = staged_quotas().find(view, ticket);
  if (!staged) return {};
  Amounts amounts = used_under(view, read_quota(view, staged));
  for (const auto& [name, amount] : charged_to(view, staged)) amounts[name] -= amount;
  return {std::move(ticket), std::move(amounts)};
}

void put_quota(Transaction& transaction, const Quota& quota, const QuotaShortfall& shortfall) {
  check_quota(quota);
  const auto replaced = quota_index().find(transaction, quota.name);
  if (replaced) {
    if (read_quota(transaction, replaced) == quota) return drop_staged_quotas(transaction);
    erase_quota(transaction, replaced);
  }
  const auto record = quota_index().insert(transaction, quota.name, {}, payload_for(quota));
  quota_shelves().add(transaction, record, {shelf_of_quota(quota)});
  if (quota.queue.empty()) {
    transaction.add(shares()[&Shares::counting_quotas], 1);
    charge(transaction, record, used_under(transaction, quota, shortfall));
  } else {
    use_queue(transaction, full_queue_path(quota.queue));
  }
  drop_staged_quotas(transaction);
  note_change_of_shares(transaction);
  log_put(transaction, quota);
}

void remove_quota(Transaction& transaction, std::string_view name) {
  drop_staged_quotas(transaction);
  const auto record = quota_index().find(transaction, name);
  if (!record) return;
  erase_quota(transaction, record);
  log_removal(transaction, Quota{std::string(name)});
}

Quota read_quota(const Snapshot& view, Ref<AllowanceRecord> quota) {
  return read_stored(view, quota).quota;
}

QuotaState read_quota_state(const Snapshot& view, Ref<AllowanceRecord> record) {
  const Quota quota = read_quota(view, record);
  Amounts used = charged_to(view, record);
  if (!quota.queue.empty()) {
    const auto queue = queue_index().find(view, full_queue_path(quota.queue));
    if (quota.resources_percent || quota.guaranteed_percent) used.merge(schedulable_totals(view));
    for (const auto& entry : quota.guaranteed) used.try_emplace(entry.first);
    for (auto& [name, amount] : used) amount = used_by(view, queue, name);
  }
  return {.quota = quota, .used = resources_of(used)};
}

std::vector<Quota> quotas_of_queue(const Snapshot& view, std::string_view path) {
  std::vector<Quota> quotas;
  quota_shelves().for_each_on(view, concatenated({"q", path}), [&](Ref<AllowanceRecord> each) {
    quotas.push_back(read_quota(view, each));
  });
  std::ranges::sort(quotas, {}, &Quota::name);
  return quotas;
}

std::vector<QuotaLine> quota_lines_over(const Snapshot& view, std::string_view app) {
  std::vector<QuotaLine> lines;
  const auto record = app_index().find(view, app);
  if (has_counting_quotas(view)) {
    const auto application = record ? read_app(view, record) : Application{std::string(app)};
    for (const auto& key : quota_shelves_over(application))
      quota_shelves().for_each_on(view, key, [&](auto quota) { add_lines(view, quota, lines); });
  }
  const auto queues = queues_down_to(view, record ? view.get(record).queue : Ref<QueueRecord>{});
  const Amounts totals = queues.empty() ? Amounts() : schedulable_totals(view);
  std::optional<QueueBounds> bounds;
  for (const auto queue : queues) {
    bounds = bounds_of(view, queue, bounds ? &*bounds : nullptr, totals);
    for (const auto& [quota, resource, most] : bounds->caps) {
      lines.push_back({.quota = quota,
                       .subject = "queue " + key_of(view, queue),
                       .resource = resource,
                       .most = most,
                       .used = used_by(view, queue, resource),
                       .is_of_queue = true});
    }
  }
  return lines;
}

void charge_quotas(Transaction& transaction, Ref<ClassRecord> of, std::int64_t members) {
  const auto quotas = quotas_over(transaction, transaction.get(of[&ClassRecord::app]));
  if (quotas.empty()) return;
  Amounts amounts;
  add_amounts(transaction, of, members, amounts);
  for (const auto quota : quotas) charge(transaction, quota, amounts);
}

void charge_quotas(Transaction& transaction, Ref<AppRecord> app, int sign) {
  if (!has_counting_quotas(transaction)) return;
  Amounts amounts;
  add_amounts(transaction, app, sign, amounts);
  for (const auto quota : quotas_over(transaction, app)) charge(transaction, quota, amounts);
}

std::vector<std::string> unsound_quotas(const Snapshot& view) {
  if (!has_quotas(view)) return {};
  std::unordered_map<std::string, Amounts> used;  // by shelf
  for (const auto app : app_index().all(view)) {
    for (const auto& key : quota_shelves_over(read_app(view, app))) {
      add_amounts(view, app, 1, used[key]);
    }
  }
  std::vector<std::string> names;
  for (const auto record : quota_index().in_order_of_key(view)) {
    const Quota quota = read_quota(view, record);
    const std::string shelf = shelf_of_quota(quota);
    const auto is_right = [&](const auto& line) { return line.second == used[shelf][line.first]; };
    if (quota_index().find(view, quota.name) != record ||
        !quota_shelves().holds(view, record, {shelf}) ||
        !std::ranges::all_of(charged_to(view, record), is_right)) {
      names.push_back(quota.name);
    }
  }
  return names;
}

// A budget's payload is its fields, and then the key of a guard.

void put_budget(Transaction& transaction, const StoredBudget& stored) {
  const auto& [budget, covered] = stored;
  check_name("the budget's name", budget.name);
  check_utf8("the target", budget.target);
  const std::string payload = encode(only<part::value>(budget), guard_key(covered));
  const auto replaced = budget_index().find(transaction, budget.name);
  if (replaced) {
    if (payload_of(transaction, replaced) == payload) return;
    budget_shelves().remove(transaction, replaced);
    budget_index().erase(transaction, replaced);
  }
  const auto record = budget_index().insert(transaction, budget.name, {}, payload);
  budget_shelves().add(transaction, record, guard_shelf_keys(covered));
  log_put(transaction, budget);
}

void remove_budget(Transaction& transaction, std::string_view name) {
  const auto record = budget_index().find(transaction, name);
  if (!record) return;
  budget_shelves().remove(transaction, record);
  budget_index().erase(transaction, record);
  log_removal(transaction, Budget{std::string(name)});
}

StoredBudget read_budget(const Snapshot& view, Ref<AllowanceRecord> record) {
  Budget budget{.name = key_of(view, record)};
  std::string covered;
  Decoder(payload_of(view, record)).take(only<part::value>(budget), covered);
  if (covered.empty()) store::throw_damaged("a budget covers nothing");
  return {std::move(budget), guard_from_key(covered)};
}

std::vector<Ref<AllowanceRecord>> budgets_over(const Snapshot& view, Ref<ClassRecord> of) {
  const auto facts = decode<part::facts>(Allocation(), ClassKey(key_of(view, of)).facts);
  const auto tags = app_tags(view, view.get(of[&ClassRecord::app]));
  const Newcomer container{facts.app, tags, facts.tags, facts.labels};
  std::vector<Ref<AllowanceRecord>> found;
  for (const store::Key shelf : guard_shelves(container)) {
    budget_shelves().for_each_on(view, shelf, [&](Ref<AllowanceRecord> each) {
      if (binds(read_budget(view, each).covered, container)) found.push_back(each);
    });
  }
  return found;
}

std::vector<std::string> unsound_budgets(const Snapshot& view) {
  std::vector<std::string> names;
  for (const auto record : budget_index().in_order_of_key(view)) {
    const auto [budget, covered] = read_budget(view, record);
    if (budget_index().find(view, budget.name) != record ||
        !budget_shelves().holds(view, record, guard_shelf_keys(covered))) {
      names.push_back(budget.name);
    }
  }
  return names;
}

}  // namespace berth::table
