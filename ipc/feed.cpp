// A table as operations: its records, and its changes.

#include <berth/feed.hpp>

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>

#include "internals.hpp"
#include "names.hpp"
#include "store/event_ring.hpp"
#include "table/records.hpp"
#include "wire/encode_operations.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using detail::Internals;
using table::Change;
using table::Event;

void encode(const Change& change, wire::AskReply reply, std::vector<std::string>& operations) {
  const auto add = [&](std::string operation) { operations.push_back(std::move(operation)); };
  const auto& subject = change.subject;
  switch (change.event) {
    case Event::node:
      return add(wire::operation_for(std::get<Node>(subject)));
    case Event::node_removed:
      return add(wire::operation_on("remove_node", "name", std::get<std::string>(subject)));
    case Event::level:
      return add(wire::operation_for(std::get<Level>(subject)));
    case Event::partition:
      return add(wire::operation_for(std::get<Partition>(subject)));
    case Event::app:
      return add(wire::operation_for(std::get<Application>(subject)));
    case Event::app_removed:
      return add(wire::operation_on("remove_app", "id", std::get<std::string>(subject)));
    case Event::allocation:
      return add(wire::operation_for(std::get<Allocation>(subject)));
    case Event::released:
      return add(wire::operation_on("release", "id", std::get<std::string>(subject)));
    case Event::confirmed:
      // A standby that lags has let the lease expire. To any other, `allocate` is a repeat.
      add(wire::operation_for(std::get<Allocation>(subject)));
      return add(wire::operation_on("confirm", "id", std::get<Allocation>(subject).id));
    case Event::updated:
      return add(wire::update_to(std::get<Allocation>(subject)));
    case Event::rules:
      return;  // part of the allocations that follow
    case Event::constraint:
      return add(wire::operation_for(std::get<Constraint>(subject)));
    case Event::constraint_removed:
      return add(wire::removal_of(std::get<Constraint>(subject)));
    case Event::queue_rules:
    case Event::queue_created:
      return add(wire::operation_for(std::get<QueueState>(subject)));
    case Event::quota:
      return add(wire::operation_for(std::get<Quota>(subject)));
    case Event::quota_removed:
      return add(wire::removal_of("quota", std::get<std::string>(subject), "resources"));
    case Event::budget:
      return add(wire::operation_for(std::get<Budget>(subject)));
    case Event::budget_removed:
      return add(wire::removal_of("budget", std::get<std::string>(subject), "min_running"));
    case Event::served:
      return add(wire::operation_on("served", "app", std::get<std::string>(subject)));
    case Event::ask:
      for (auto& part : wire::operations_for(std::get<Ask>(subject), reply)) add(std::move(part));
  }
}

// The log has an event for each entry, and a batch holds only so many operations, so they replay as
// one `ask` for each application, and then its last `served`. No change but an allocation is moved
// past.
std::vector<Change> with_asks_gathered(std::vector<Change> changes) {
  std::vector<Change> gathered;
  std::map<std::string, std::vector<ResourceRequest>> asks;
  std::vector<Change> served;
  const auto flush = [&] {
    for (auto& [app, entries] : std::exchange(asks, {})) {
      gathered.push_back({.event = Event::ask, .subject = Ask{app, std::move(entries)}});
    }
    std::set<std::string> later;
    const std::size_t first = gathered.size();
    for (const Change& each : std::views::reverse(served)) {
      if (later.insert(std::get<std::string>(each.subject)).second) gathered.push_back(each);
    }
    std::ranges::reverse(std::span(gathered).subspan(first));
    served.clear();
  };
  for (Change& change : changes) {
    if (auto* ask = std::get_if<Ask>(&change.subject)) {
      std::ranges::move(ask->requests, std::back_inserter(asks[ask->app]));
      continue;
    }
    if (change.event == Event::served) {
      served.push_back(std::move(change));
      continue;
    }
    if (change.event != Event::allocation) flush();
    gathered.push_back(std::move(change));
  }
  flush();
  return gathered;
}

[[noreturn]] void refuse_gap(const store::Store& store, Version after) {
  throw Error(ErrorCode::fell_behind,
              fmt::format("fell behind: the change log of table {} no longer has what followed "
                          "version {}. Start again from a dump, or with --initial; a larger change "
                          "log allows more lag",
                          quote(store.segment().name()), after));
}

}  // namespace

Version Table::dump(const std::function<void(std::string_view)>& write) const {
  const store::HeapCopy copy = state_->store().copy();
  std::vector<std::string> operations;
  table::for_each_record(copy.view(), [&](const Change& record) {
    Progress::report("dumping");
    operations.clear();
    encode(record, wire::AskReply::listing, operations);
    for (const std::string& operation : operations) write(operation);
  });
  return copy.view().version();
}

Feed::Feed(const Table& table) : Feed(table, table.version()) {}

Feed::Feed(Table table, Version after) : table_(std::move(table)), version_(after) {
  const store::Store& store = Internals::of(table_).store();
  const store::Ledger history =
      store.read([](const store::Snapshot& view) { return view.get(store::ledger); });
  if (after > history.version) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("table {} is at version {}, and has had no version {}",
                            quote(store.segment().name()), history.version, after));
  }
  const auto cursor = store::event_ring::seek(store.segment().memory(), history, after);
  if (!cursor) refuse_gap(store, after);
  cursor_ = *cursor;
}

std::optional<Update> Feed::next(std::chrono::milliseconds timeout) {
  if (table_.wait(version_, timeout) == version_) return std::nullopt;
  const store::Store& store = Internals::of(table_).store();
  const auto frame = store::event_ring::read(store.segment().memory(), cursor_);
  if (!frame || frame->version != version_ + 1) refuse_gap(store, version_);

  std::vector<std::string> operations;
  for (const Change& change : with_asks_gathered(table::decode_changes(frame->events))) {
    encode(change, wire::AskReply::quiet, operations);
  }
  Update update{.version = frame->version, .operations = wire::batched(std::move(operations))};
  version_ = frame->version;
  cursor_ = frame->next;
  return update;
}

}  // namespace berth::inline BERTH_ABI
