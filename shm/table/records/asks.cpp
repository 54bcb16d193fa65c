#include "asks.hpp"

#include "apps.hpp"
#include "leases.hpp"
#include "table/log/signals.hpp"

namespace berth::table {
namespace {

std::string ask_key(std::string_view request, std::string_view name) {
  return std::string(request) + encode(name);
}

bool holds_out(const ResourceRequest& entry) {
  return entry.locality_wait.count() > 0;
}

Instant asked_at(const Snapshot& view, Ref<RequestRecord> request) {
  return Instant(Instant::duration(view.get(request[&RequestRecord::asked_ms])));
}

Ref<RequestRecord> open_request(Transaction& transaction, std::string_view app,
                                std::string_view key) {
  if (const auto request = request_index().find(transaction, key)) return request;
  const bool is_first = !newest_requests().first(transaction);
  check_admitted(transaction, app);
  RequestRecord record;
  record.app = register_app(transaction, app);
  const auto request = request_index().insert(transaction, key, record);
  requests_of(record.app).push(transaction, request);
  newest_requests().push(transaction, request);
  // No signal was sent while there was no request, so anything may have changed.
  if (is_first) send_signal(transaction, node_changed);
  return request;
}

// Moves the request to the head of the list, where schedulers look for what has changed.
void revise(Transaction& transaction, Ref<RequestRecord> request) {
  newest_requests().remove(transaction, request);
  newest_requests().push(transaction, request);
  transaction.set(request[&RequestRecord::revision], transaction.add(busy[&Busy::revisions], 1));
}

void unlink_entry(Transaction& transaction, Ref<AskRecord> entry) {
  const AskRecord record = transaction.get(entry);
  if (record.is_any != 0) transaction.add(busy[&Busy::wanted], -record.count);
  entries_of(record.request).remove(transaction, entry);
  ask_index().erase(transaction, entry);
}

// At zero the entry goes, and the request with its last entry. The application is left open.
void set_count(Transaction& transaction, Ref<AskRecord> entry, std::int64_t count,
               std::optional<Instant> asked = {}) {
  const AskRecord record = transaction.get(entry);
  if (transaction.events() != nullptr) {
    Ask ask = read_entry(transaction, entry);
    ask.requests[0].count = static_cast<std::int32_t>(count);
    ask.requests[0].asked = asked;
    log_put(transaction, ask);
  }
  if (count > 0) {
    if (record.is_any != 0) transaction.add(busy[&Busy::wanted], count - record.count);
    return transaction.set(entry[&AskRecord::count], count);
  }
  unlink_entry(transaction, entry);
  if (entries_of(record.request).first(transaction)) return;
  requests_of(transaction.get(record.request[&RequestRecord::app]))
      .remove(transaction, record.request);
  newest_requests().remove(transaction, record.request);
  request_index().erase(transaction, record.request);
}

}  // namespace

std::string request_key(std::string_view app, std::int32_t priority, std::int64_t id) {
  return encode(app, priority, id);
}

void put_ask(Transaction& transaction, std::string_view app, const ResourceRequest& entry) {
  const std::string key = request_key(app, entry.priority, entry.id);
  auto stored = find_ask(transaction, key, entry.name);
  if (entry.count == 0) {
    if (stored) erase_ask(transaction, stored);
    return;
  }
  const std::string terms = encode(only<part::value>(entry));
  const bool same_terms = stored && payload_of(transaction, stored) == terms;
  if (same_terms && transaction.get(stored[&AskRecord::count]) == entry.count &&
      (!entry.asked || entry.asked == asked_at(transaction, transaction.get(stored).request))) {
    return;
  }

  const auto request = open_request(transaction, app, key);
  const bool is_any = entry.name == any_location;
  const bool starts_waiting = entry.asked || (is_any && !stored);
  if (starts_waiting) {
    transaction.set(request[&RequestRecord::asked_ms],
                    entry.asked.value_or(current_instant()).time_since_epoch().count());
  }
  if (!same_terms) {
    if (stored) unlink_entry(transaction, stored);
    const AskRecord fresh{
        .entry = {}, .in_request = {}, .request = request, .is_any = is_any ? 1U : 0U};
    stored = ask_index().insert(transaction, ask_key(key, entry.name), fresh, terms);
    entries_of(request).push(transaction, stored);
  }
  revise(transaction, request);
  // A standby must end the wait when this table does.
  const bool tells_time =
      entry.asked || holds_out(entry) ||
      (starts_waiting &&
       std::ranges::any_of(read_request(transaction, request).requests, holds_out));
  set_count(transaction, stored, entry.count,
            tells_time ? std::optional(asked_at(transaction, request)) : std::nullopt);
}

void erase_ask(Transaction& transaction, Ref<AskRecord> entry) {
  const auto request = transaction.get(entry[&AskRecord::request]);
  const auto app = transaction.get(request[&RequestRecord::app]);
  revise(transaction, request);
  set_count(transaction, entry, 0);
  close_app_if_idle(transaction, app);
}

Ref<AskRecord> find_ask(const Snapshot& view, std::string_view request, std::string_view name) {
  return ask_index().find(view, ask_key(request, name));
}

void mark_served(Transaction& transaction, Ref<AppRecord> app) {
  const std::uint64_t turn = transaction.get(app[&AppRecord::turn]);
  if (turn != 0 && turn == transaction.get(busy[&Busy::turns])) return;
  transaction.set(app[&AppRecord::turn], transaction.add(busy[&Busy::turns], 1));
  log_put(transaction, Turn{key_of(transaction, app)});
}

std::vector<Turn> turns(const Snapshot& view) {
  auto apps = app_index().all(view);
  const auto turn_of = [&](Ref<AppRecord> app) { return view.get(app[&AppRecord::turn]); };
  std::erase_if(apps, [&](Ref<AppRecord> app) { return turn_of(app) == 0; });
  std::ranges::sort(apps, {}, turn_of);
  return transformed(apps, [&](Ref<AppRecord> app) { return Turn{key_of(view, app)}; });
}

void count_grant(Transaction& transaction, std::string_view request,
                 std::span<const std::string_view> names) {
  const auto app = transaction.get(request_index().find(transaction, request)[&RequestRecord::app]);
  mark_served(transaction, app);
  send_signal(transaction, grant_of(request));
  for (const auto name : names) {
    const auto entry = find_ask(transaction, request, name);
    set_count(transaction, entry, transaction.get(entry[&AskRecord::count]) - 1);
  }
}

Ask read_entry(const Snapshot& view, Ref<AskRecord> entry) {
  const auto count = static_cast<std::int32_t>(view.get(entry[&AskRecord::count]));
  return decode_ask(key_of(view, entry), count, payload_of(view, entry));
}

Ask read_request(const Snapshot& view, Ref<RequestRecord> request) {
  Ask ask;
  entries_of(request).for_each(view, [&](Ref<AskRecord> entry) {
    Ask one = read_entry(view, entry);
    ask.app = std::move(one.app);
    ask.requests.push_back(std::move(one.requests.front()));
  });
  std::ranges::sort(ask.requests, {}, &ResourceRequest::name);
  return ask;
}

Ask decode_ask(std::string_view key, std::int32_t count, std::string_view terms) {
  Ask ask{.requests = {decode(ResourceRequest{.count = count}, terms)}};
  Decoder(key).take(ask.app, only<part::key>(ask.requests[0]));
  return ask;
}

std::vector<Ref<RequestRecord>> find_requests(const Snapshot& view, std::string_view app) {
  using Order = std::tuple<std::string, std::int32_t, std::int64_t>;
  using Keyed = std::pair<Order, Ref<RequestRecord>>;
  std::vector<Keyed> found;
  const auto add = [&](Ref<RequestRecord> request) {
    auto& [owner, priority, id] = found.emplace_back(Order{}, request).first;
    Decoder(key_of(view, request)).take(owner, priority, id);
  };
  if (app.empty()) {
    newest_requests().for_each(view, add);
  } else if (const auto record = app_index().find(view, app)) {
    requests_of(record).for_each(view, add);
  }
  std::ranges::sort(found, {}, &Keyed::first);
  return transformed(found, &Keyed::second);
}

std::vector<Ask> all_asks(const Snapshot& view, std::string_view app, Times times) {
  std::vector<Ask> asks;
  for (const auto request : find_requests(view, app)) {
    Ask part = read_request(view, request);
    if (times == Times::included && std::ranges::any_of(part.requests, holds_out)) {
      for (ResourceRequest& entry : part.requests) entry.asked = asked_at(view, request);
    }
    if (asks.empty() || asks.back().app != part.app) asks.push_back({.app = part.app});
    std::ranges::move(part.requests, std::back_inserter(asks.back().requests));
  }
  return asks;
}

}  // namespace berth::table
