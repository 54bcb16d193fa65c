// This file opens a table, and gives its name to a rebuilt one: to repair it, or to migrate it from
// an earlier format. Neither changes a table in place. Its records go to a new one, by the code
// that wrote them first, and the name passes only when that is whole. So either can be killed and
// run again.

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <fcntl.h>
#include <fmt/core.h>

#include <thread>

#include "internals.hpp"
#include "records.hpp"
#include "table/audit/audit.hpp"
#include "table/index/terms.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using store::Segment;
using store::Snapshot;
using store::Transaction;

enum class UnfinishedWork : std::uint8_t { resume, leave_out };

using DatedAllocation = std::pair<Version, store::Ref<table::AllocationRecord>>;

// `since` and `as_of` go by allocations' versions, and each application's list is in their order.
void restore_versions(Transaction& fresh, std::vector<DatedAllocation> dated) {
  std::ranges::sort(dated, {}, &DatedAllocation::first);
  for (const auto& [version, record] : dated) {
    const auto list = table::allocations_of(fresh.get(class_of(fresh, record)).app);
    list.remove(fresh, record);
    list.push(fresh, record);
    fresh.set(record[&table::AllocationRecord::version], version);
  }
}

// Returns what is wrong with the new table.
std::vector<std::string> copy_records(const Segment& successor, const Snapshot& old,
                                      std::uint32_t format, UnfinishedWork unfinished) {
  std::string events;
  Transaction fresh(successor, events, Transaction::Unjournalled{});
  std::vector<DatedAllocation> dated;
  const auto read = format == 1 ? table::format1::for_each_record : for_each_record;
  std::uint64_t records = 0;
  const table::Remainder rest = read(old, [&](const table::Change& change) {
    Progress::report("copying records", records++);
    restore(fresh, change);
    if (const auto* allocation = std::get_if<Allocation>(&change.record)) {
      dated.emplace_back(std::min(change.version, old.version()),
                         table::allocation_index().find(fresh, allocation->id));
    }
    table::finish_bulk_work(fresh);
    events.clear();  // None of this is news to a watcher.
    fresh.commit();
  });
  // Entries are reached through their requests' lists, which may have lost some.
  if (table::ask_index().size(fresh) != rest.asks)
    store::throw_damaged("a request has lost an entry");
  while (table::has_column_work(fresh)) table::advance_column_work(fresh);
  restore_versions(fresh, std::move(dated));
  fresh.set(store::ledger[&store::Ledger::version], old.version());
  fresh.set(table::busy[&table::Busy::placements], rest.placements);
  fresh.set(table::busy[&table::Busy::conflicts], rest.conflicts);
  // Bulk work is left for the next writer to finish, as it would have on the old table.
  for (const table::Change& work : rest.unfinished) {
    table::finish_bulk_work(fresh);
    if (unfinished == UnfinishedWork::resume) restore(fresh, work);
  }
  fresh.commit();
  return table::audit(fresh);
}

[[noreturn]] void give_up(const Segment& segment, std::string_view why) {
  throw Error(ErrorCode::bad_table,
              fmt::format("table {} is past repair, as its records themselves are damaged: destroy "
                          "it, create it again and apply a dump. The cause: {}",
                          quote(segment.name()), why.substr(0, why.rfind(store::damage_remedy))));
}

// `old` is a committed state of `source`, of any format. `make_empty` is given a maximum size for
// the heap: the source's, and then more if the records do not fit in that.
Segment rebuild(const Segment& source, const Snapshot& old, UnfinishedWork unfinished,
                const std::function<Segment(std::uint64_t)>& make_empty) {
  for (std::uint64_t bytes = source.memory().header->identity.max_heap_bytes;;
       bytes = std::min(2 * bytes, store::largest_heap_bytes)) {
    Segment successor = make_empty(bytes);
    std::vector<std::string> problems;
    try {
      problems = copy_records(successor, old, source.format(), unfinished);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::system) throw;
      if (error.code() != ErrorCode::no_space) give_up(successor, error.what());
      // With room left in the heap, it is the file system that is full.
      const std::uint64_t room = successor.max_file_bytes() - successor.file_bytes();
      if (room > store::region_bytes || bytes == store::largest_heap_bytes) throw;
      continue;
    }
    if (!problems.empty()) give_up(successor, problems[0]);
    return successor;
  }
}

store::Access access_for(const OpenOptions& options) {
  return options.read_only ? store::Access::read_only : store::Access::read_write;
}

bool is_of_an_earlier_format(const Segment& segment) {
  return segment.format() < store::format_version;
}

// Rebuilds the table under its writer lock, after calling `inspect` with its last commit.
template <class Inspect>
void replace(const Segment& segment, const OpenOptions& options, const Inspect& inspect) {
  store::WriterLock lock(segment, options.lock_timeout);
  const std::lock_guard held(lock);
  std::string events;
  const Transaction old(segment, events);  // This undoes a dead writer's changes.
  inspect(old);
  Segment successor = rebuild(segment, old, UnfinishedWork::resume,
                              [&](std::uint64_t bytes) { return segment.create_successor(bytes); });
  segment.hand_over_to(successor);
}

// Processes that start together take turns, so that none takes another's migration for a writer of
// the earlier release.
store::Descriptor await_turn_to_migrate(const Segment& segment, const OpenOptions& options) {
  auto turn = segment.file().reopen(O_RDWR);
  const auto start = std::chrono::steady_clock::now();
  while (!turn.try_lock_byte(F_WRLCK, store::lock_bytes::rebuilder)) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (std::chrono::floor<std::chrono::milliseconds>(waited) >= options.lock_timeout) {
      throw Error(ErrorCode::timeout, "timed out: another process is upgrading table " +
                                          quote(segment.name()) + ", or has locked its file");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return turn;
}

enum class OldWriters : std::uint8_t { spare, cut_off };

void migrate(const Segment& segment, const OpenOptions& options, OldWriters old_writers) {
  const auto turn = await_turn_to_migrate(segment, options);
  if (!segment.has_its_name()) return;
  if (old_writers == OldWriters::spare && store::has_writers(segment)) {
    throw Error(
        ErrorCode::bad_table,
        fmt::format("table {} has format {}, and a process of an earlier release is writing "
                    "to it: stop that process, or run 'berth upgrade' to cut it off",
                    quote(segment.name()), segment.format()));
  }
  replace(segment, options, [](const Snapshot&) {});
}

std::pair<Segment, std::unique_ptr<store::Origin>> converted_copy(Segment segment) {
  const store::Position copied = segment.memory().header->committed;
  // A migration that was killed leaves the table retired: whole, and with no writer.
  const store::HeapCopy heap =
      segment.memory().header->retired != 0
          ? store::HeapCopy(Snapshot(segment.memory()))
          : store::Store(Segment::open(segment.name(), store::Access::read_only), {}).copy();
  Segment copy = rebuild(segment, heap.view(), UnfinishedWork::leave_out,
                         [&](std::uint64_t bytes) { return segment.create_private(bytes); });
  copy.seal();
  return {std::move(copy), std::make_unique<store::Origin>(std::move(segment), copied)};
}

// Audits the table as readers see it, with no lock.
Audit audit_in_service(const Segment& segment) {
  try {
    Audit found = Table::open(segment.name(), {.read_only = true}).check();
    if (segment.memory().header->retired != 0)
      found.problems.emplace_back("its upgrade was cut short");
    return found;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_table) throw;
    return {.problems = {error.what()}};
  }
}

}  // namespace

Table Table::open(std::string_view name, const OpenOptions& options) {
  const auto timeout = options.lock_timeout;
  for (;;) {
    Segment segment = Segment::open(name, access_for(options));
    if (!is_of_an_earlier_format(segment))
      return Table(std::make_shared<State>(std::move(segment), timeout));
    if (options.read_only) {
      auto [copy, origin] = converted_copy(std::move(segment));
      return Table(std::make_shared<State>(std::move(copy), timeout, std::move(origin)));
    }
    migrate(segment, options, OldWriters::spare);
  }
}

std::uint32_t Table::upgrade(std::string_view name, const OpenOptions& options) {
  if (options.read_only) throw Error(ErrorCode::permission, "an upgrade cannot be read-only");
  const Segment segment = Segment::open(name, store::Access::read_write);
  if (is_of_an_earlier_format(segment)) migrate(segment, options, OldWriters::cut_off);
  return segment.format();
}

Audit Table::repair(std::string_view name, const OpenOptions& options) {
  const Segment segment = Segment::open(name, access_for(options), store::Boot::any);
  Audit found = segment.is_of_this_boot() ? audit_in_service(segment) : Audit{};
  if (segment.is_of_this_boot() && found.problems.empty()) return found;
  replace(segment, options, [&](const Snapshot& old) {
    found.version = old.version();
    if (segment.is_of_this_boot()) return;
    if (!is_of_an_earlier_format(segment)) found.problems = table::audit(old);
    found.problems.emplace_back("the table is from another boot");
  });
  return found;
}

}  // namespace berth::inline BERTH_ABI
