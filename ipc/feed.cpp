// This file turns a table's records, and its changes, into JSON operations.

#include <berth/feed.hpp>

#include <berth/progress.hpp>

#include <fmt/core.h>

#include <ranges>

#include "internals.hpp"
#include "records.hpp"
#include "store/event_ring.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using detail::Internals;
using table::Change;
using table::Turn;

// Joins the operations into the fewest lines that the limits on a line and on a batch allow.
std::vector<std::string> batched(std::vector<std::string> operations) {
  constexpr std::string_view opening = R"({"op":"batch","ops":[)";
  std::vector<std::string> lines;
  for (auto next = operations.begin(); next != operations.end();) {
    std::string line = std::move(*next++);
    std::size_t count = 1;
    for (; next != operations.end() && count < limits::batch_operations &&
           opening.size() + line.size() + next->size() + 3 <= limits::line_bytes;
         ++count) {
      line.append(1, ',').append(*next++);
    }
    lines.push_back(count == 1 ? std::move(line) : concatenated({opening, line, "]}"}));
  }
  return lines;
}

// The log has an event for each entry, and a batch holds only so many operations. So entries replay
// as one `ask` for each application, and then its last `served`. They are moved past new
// allocations only.
std::vector<Change> with_asks_gathered(std::vector<Change> changes) {
  std::vector<Change> gathered;
  std::map<std::string, std::vector<ResourceRequest>> asks;
  std::vector<Change> served;
  const auto flush = [&] {
    for (auto& [app, entries] : std::exchange(asks, {})) {
      gathered.push_back({Ask{app, std::move(entries)}});
    }
    std::set<std::string> later;
    const std::size_t first = gathered.size();
    for (const Change& each : std::views::reverse(served)) {
      if (later.insert(std::get<Turn>(each.record).app).second) gathered.push_back(each);
    }
    std::ranges::reverse(std::span(gathered).subspan(first));
    served.clear();
  };
  for (Change& change : changes) {
    if (auto* ask = std::get_if<Ask>(&change.record)) {
      std::ranges::move(ask->requests, std::back_inserter(asks[ask->app]));
    } else if (std::holds_alternative<Turn>(change.record)) {
      served.push_back(std::move(change));
    } else {
      if (!std::holds_alternative<Allocation>(change.record) || change.verb != table::Verb::put)
        flush();
      gathered.push_back(std::move(change));
    }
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
  for_each_record(copy.view(), [&](const Change& record) {
    Progress::report("dumping");
    operations.clear();
    add_operations(record, Audience::dump, operations);
    for (const std::string& operation : operations) write(operation);
  });
  return copy.view().version();
}

Feed::Feed(const Table& table) : Feed(table, table.version()) {}

Feed::Feed(Table table, Version after) : table_(std::move(table)), version_(after) {
  const store::Store& store = Internals::of(table_).store();
  const store::Ledger history =
      store.read([](const store::Snapshot& view) { return view.get(store::ledger); });
  if (after > history.version)
    refuse(fmt::format("table {} is at version {}, and has had no version {}",
                       quote(store.segment().name()), history.version, after));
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
    add_operations(change, Audience::feed, operations);
  }
  Update update{.version = frame->version, .operations = batched(std::move(operations))};
  version_ = frame->version;
  cursor_ = frame->next;
  return update;
}

}  // namespace berth::inline BERTH_ABI
