#include "allowances.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <unordered_map>

#include "apps.hpp"
#include "names.hpp"
#include "table/codec.hpp"
#include "table/index/classes.hpp"
#include "table/index/resources.hpp"
#include "table/index/terms.hpp"
#include "table/log/change_log.hpp"
#include "table/log/signals.hpp"

namespace berth::table {

std::vector<Ref<AllowanceRecord>> AllowanceIndex::by_name(const Snapshot& view) const {
  return records_.in_order_of_key(view);
}

Ref<AllowanceRecord> AllowanceIndex::insert(Transaction& transaction, std::string_view name,
                                            std::string_view payload,
                                            std::vector<std::string> shelves) const {
  const std::string key = emptiest_shelf(transaction, shelves_, std::move(shelves));
  AllowanceRecord record;
  record.shelf = shelves_.find_or_insert(transaction, key);
  const auto added = records_.insert(transaction, name, record, payload);
  list_of(record.shelf).push(transaction, added);
  transaction.add(record.shelf[&AllowanceShelf::size], 1);
  return added;
}

void AllowanceIndex::erase(Transaction& transaction, Ref<AllowanceRecord> record) const {
  const auto shelf = transaction.get(record[&AllowanceRecord::shelf]);
  list_of(shelf).remove(transaction, record);
  if (transaction.add(shelf[&AllowanceShelf::size], -1) == 0) shelves_.erase(transaction, shelf);
  records_.erase(transaction, record);
}

bool AllowanceIndex::can_find(const Snapshot& view, Ref<AllowanceRecord> record,
                              const std::vector<std::string>& shelves) const {
  const AllowanceRecord stored = view.get(record);
  const auto is_its_shelf = [&](const std::string& key) {
    return stored.shelf && shelves_.find(view, key) == stored.shelf;
  };
  if (find(view, key_of(view, record)) != record || std::ranges::none_of(shelves, is_its_shelf)) {
    return false;
  }
  const List list = list_of(stored.shelf);
  const auto before = stored.on_shelf.previous;
  return (before ? list.next(view, before) : list.first(view)) == record;
}

namespace {

// A quota's payload: app, app_tag, queue and resources, encoded | a Wide for each, of what is used

using Amounts = std::map<std::string, Wide, std::less<>>;
using StoredWide = std::array<store::Word, 2>;

// "eng.ci" is "root.eng.ci", with queue rules or without.
std::string full_queue_path(const std::string& queue) {
  return queue == "root" || queue.starts_with("root.") ? queue : "root." + queue;
}

std::string shelf_of_quota(const Quota& quota) {
  if (!quota.app.empty()) return "a" + quota.app;
  return quota.app_tag.empty() ? "q" + full_queue_path(quota.queue) : "t" + quota.app_tag;
}

std::vector<std::string> quota_shelves_over(const Application& app) {
  std::vector<std::string> keys{"a" + app.id};
  for (const auto& tag : app.tags) keys.push_back("t" + tag);
  if (app.queue.empty()) return keys;
  const std::string key = "q" + full_queue_path(app.queue) + ".";
  for (auto end = key.find('.'); end != std::string::npos; end = key.find('.', end + 1)) {
    keys.push_back(key.substr(0, end));
  }
  return keys;
}

std::vector<Ref<AllowanceRecord>> quotas_over(const Snapshot& view, const Application& app) {
  std::vector<Ref<AllowanceRecord>> found;
  for (const auto& key : quota_shelves_over(app)) {
    quota_index().for_each_on(view, key, [&](Ref<AllowanceRecord> each) { found.push_back(each); });
  }
  return found;
}

void add_amounts(const Snapshot& view, Ref<ClassRecord> of, std::int64_t members, Amounts& sum) {
  for_each_resource(view, of, [&](ResourceLink link) {
    sum[key_of(view, link.resource)] += Wide{link.thousandths} * members;
  });
}

void add_amounts(const Snapshot& view, Ref<AppRecord> app, int sign, Amounts& sum) {
  const auto term = term_index().find(view, term_key(TermKind::app, key_of(view, app)));
  if (!term) return;
  store::bag::for_each(view, view.get(term[&TermRecord::classes]), [&](Posting posting) {
    add_amounts(view, posting.holder, std::int64_t{sign} * size_of(view, posting.holder), sum);
  });
}

void charge(Transaction& transaction, Ref<AllowanceRecord> quota, const Amounts& amounts) {
  const auto lines = quota_lines(transaction, quota);
  const auto [offset, bytes] = stored_payload(transaction, quota);
  const At<StoredWide> first{offset + bytes - (lines.size() * sizeof(Wide))};
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto amount = amounts.find(lines[i].resource);
    if (amount == amounts.end()) continue;
    transaction.set(first + i, std::bit_cast<StoredWide>(lines[i].used + amount->second));
  }
}

Amounts used_under(const Snapshot& view, const Quota& quota) {
  Amounts used;
  if (!quota.app.empty()) {
    if (const auto app = app_index().find(view, quota.app)) add_amounts(view, app, 1, used);
    return used;
  }
  const std::string shelf = shelf_of_quota(quota);
  for (const auto app : app_index().all(view)) {
    if (std::ranges::count(quota_shelves_over(read_app(view, app)), shelf) > 0) {
      add_amounts(view, app, 1, used);
    }
  }
  return used;
}

void check_quota(const Quota& quota) {
  check_name("the quota's name", quota.name);
  const std::array subjects{&quota.app, &quota.app_tag, &quota.queue};
  if (std::ranges::count_if(subjects, [](const auto* each) { return !each->empty(); }) != 1) {
    throw Error(ErrorCode::invalid_argument, "a quota needs just one of app, app_tag and queue");
  }
  if (!quota.app.empty()) check_name("the application's id", quota.app);
  if (!quota.app_tag.empty()) check_tag("the application tag", quota.app_tag);
  if (!quota.queue.empty()) check_name("the queue", quota.queue);
  check_resources(quota.resources);
}

}  // namespace

void put_quota(Transaction& transaction, const Quota& quota) {
  check_quota(quota);
  const auto replaced = quota_index().find(transaction, quota.name);
  if (replaced) {
    if (read_quota(transaction, replaced) == quota) return;
    quota_index().erase(transaction, replaced);
  }
  std::string payload = encode(only<part::value>(quota));
  log_put(transaction, quota);
  payload.append(quota.resources.size() * sizeof(Wide), '\0');
  charge(transaction,
         quota_index().insert(transaction, quota.name, payload, {shelf_of_quota(quota)}),
         used_under(transaction, quota));
}

void remove_quota(Transaction& transaction, std::string_view name) {
  const auto record = quota_index().find(transaction, name);
  if (!record) return;
  quota_index().erase(transaction, record);
  log_removal(transaction, Quota{std::string(name)});
}

Quota read_quota(const Snapshot& view, Ref<AllowanceRecord> quota) {
  return decode(Quota{key_of(view, quota)}, payload_of(view, quota));
}

std::vector<QuotaLine> quota_lines(const Snapshot& view, Ref<AllowanceRecord> quota) {
  const std::string payload = payload_of(view, quota);
  Decoder decoder(payload);
  std::string_view subject;
  decoder.take(subject, subject, subject);
  std::vector<QuotaLine> lines;
  for (auto left = decoder.next<std::size_t>(); left > 0; --left) {
    QuotaLine& line = lines.emplace_back();
    decoder.take(line.resource, line.most);
  }
  const std::string_view used = decoder.rest();
  if (used.size() != lines.size() * sizeof(Wide)) store::throw_damaged("a quota is cut short");
  for (std::size_t i = 0; i < lines.size(); ++i) {
    std::memcpy(&lines[i].used, &used[i * sizeof(Wide)], sizeof(Wide));
  }
  return lines;
}

QuotaState read_quota_state(const Snapshot& view, Ref<AllowanceRecord> quota) {
  QuotaState state{.quota = read_quota(view, quota)};
  for (const QuotaLine& line : quota_lines(view, quota)) {
    const auto used = static_cast<std::int64_t>(std::clamp<Wide>(line.used, 0, INT64_MAX));
    state.used[line.resource] = Quantity::from_thousandths(used);
  }
  return state;
}

std::vector<Ref<AllowanceRecord>> quotas_over(const Snapshot& view, std::string_view app) {
  if (!has_quotas(view)) return {};
  const auto record = app_index().find(view, app);
  return quotas_over(view, record ? read_app(view, record) : Application{.id = std::string(app)});
}

void charge_quotas(Transaction& transaction, Ref<ClassRecord> of, std::int64_t members) {
  const auto quotas =
      quotas_over(transaction, read_app(transaction, transaction.get(of[&ClassRecord::app])));
  if (quotas.empty()) return;
  Amounts amounts;
  add_amounts(transaction, of, members, amounts);
  for (const auto quota : quotas) charge(transaction, quota, amounts);
}

void charge_quotas(Transaction& transaction, Ref<AppRecord> app, int sign) {
  if (!has_quotas(transaction)) return;
  Amounts amounts;
  add_amounts(transaction, app, sign, amounts);
  for (const auto quota : quotas_over(transaction, read_app(transaction, app))) {
    charge(transaction, quota, amounts);
  }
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
  for (const auto record : quota_index().by_name(view)) {
    const Quota quota = read_quota(view, record);
    const std::string shelf = shelf_of_quota(quota);
    const auto is_right = [&](const QuotaLine& line) {
      return line.used == used[shelf][line.resource];
    };
    if (!quota_index().can_find(view, record, {shelf}) ||
        !std::ranges::all_of(quota_lines(view, record), is_right)) {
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
    budget_index().erase(transaction, replaced);
  }
  budget_index().insert(transaction, budget.name, payload, guard_shelf_keys(covered));
  log_put(transaction, budget);
}

void remove_budget(Transaction& transaction, std::string_view name) {
  const auto record = budget_index().find(transaction, name);
  if (!record) return;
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
    budget_index().for_each_on(view, shelf, [&](Ref<AllowanceRecord> each) {
      if (binds(read_budget(view, each).covered, container)) found.push_back(each);
    });
  }
  return found;
}

std::vector<std::string> unsound_budgets(const Snapshot& view) {
  std::vector<std::string> names;
  for (const auto record : budget_index().by_name(view)) {
    const auto [budget, covered] = read_budget(view, record);
    if (!budget_index().can_find(view, record, guard_shelf_keys(covered))) {
      names.push_back(budget.name);
    }
  }
  return names;
}

}  // namespace berth::table
