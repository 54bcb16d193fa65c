// A quota's payload: app, app_tag, queue and resources, encoded | a Wide for each, of what is used

#include "quotas.hpp"

#include <berth/error.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <unordered_map>

#include "apps.hpp"
#include "change_log.hpp"
#include "classes.hpp"
#include "codec.hpp"
#include "names.hpp"
#include "resources.hpp"
#include "terms.hpp"

namespace berth::table {
namespace {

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

}  // namespace berth::table
