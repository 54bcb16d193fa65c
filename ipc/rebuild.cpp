#include "records.hpp"

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <fmt/core.h>

#include <algorithm>

#include "names.hpp"
#include "table/audit/audit.hpp"
#include "table/bulk_work.hpp"
#include "table/index/classes.hpp"
#include "table/index/terms.hpp"

namespace berth {
namespace {

using store::Segment;
using store::Snapshot;
using store::Transaction;
using table::AllocationRecord;

class Rebuilder {
 public:
  Rebuilder(const Snapshot& old, const Segment& successor)
      : old_(old), fresh_(successor, events_, Transaction::Unjournalled{}) {}

  // Returns what is wrong with the new table.
  std::vector<std::string> run(std::uint32_t format, UnfinishedWork unfinished) {
    const auto read = format == 1 ? table::format1::for_each_record : for_each_record;
    std::uint64_t records = 0;
    const table::Remainder rest = read(old_, [&](const table::Change& record) {
      Progress::report("copying records", records++);
      restore(fresh_, record);
      if (const auto* allocation = std::get_if<Allocation>(&record.record)) {
        dated_.emplace_back(std::min(record.version, old_.version()),
                            table::allocation_index().find(fresh_, allocation->id));
      }
      table::finish_bulk_work(fresh_);
      commit();
    });
    // Entries are reached through their requests' lists, which may have lost some.
    if (table::ask_index().size(fresh_) != rest.asks) {
      store::throw_damaged("a request has lost an entry");
    }
    while (table::has_column_work(fresh_)) table::advance_column_work(fresh_);
    restore_versions();
    fresh_.set(table::busy[&table::Busy::placements], rest.placements);
    fresh_.set(table::busy[&table::Busy::conflicts], rest.conflicts);
    // Bulk work is left for the next writer to finish, as it would have on the old table.
    for (const table::Change& work : rest.unfinished) {
      table::finish_bulk_work(fresh_);
      if (unfinished == UnfinishedWork::resume) restore(fresh_, work);
    }
    fresh_.commit();
    return table::audit(fresh_);
  }

 private:
  // None of this is news to a watcher.
  void commit() {
    events_.clear();
    fresh_.commit();
  }

  // `since` and `as_of` go by allocations' versions, and each application's list is in their order.
  void restore_versions() {
    std::ranges::sort(dated_, {}, &Dated::first);
    for (const auto& [version, record] : dated_) {
      const auto list = table::allocations_of(fresh_.get(class_of(fresh_, record)).app);
      list.remove(fresh_, record);
      list.push(fresh_, record);
      fresh_.set(record[&AllocationRecord::version], version);
    }
    fresh_.set(store::ledger[&store::Ledger::version], old_.version());
  }

  using Dated = std::pair<Version, store::Ref<AllocationRecord>>;

  const Snapshot& old_;
  std::string events_;
  Transaction fresh_;

  std::vector<Dated> dated_;
};

[[noreturn]] void give_up(const Segment& segment, std::string_view why) {
  throw Error(ErrorCode::bad_table,
              fmt::format("table {} is past repair, as its records themselves are damaged: destroy "
                          "it, create it again and apply a dump. The cause: {}",
                          quote(segment.name()), why.substr(0, why.rfind(store::damage_remedy))));
}

void fill(const Segment& successor, const Snapshot& old, std::uint32_t format,
          UnfinishedWork unfinished) {
  std::vector<std::string> problems;
  try {
    problems = Rebuilder(old, successor).run(format, unfinished);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::no_space || error.code() == ErrorCode::system) throw;
    give_up(successor, error.what());
  }
  if (!problems.empty()) give_up(successor, problems[0]);
}

}  // namespace

Segment rebuild(const Segment& source, const Snapshot& old, UnfinishedWork unfinished,
                const std::function<Segment(std::uint64_t)>& make_empty) {
  for (std::uint64_t bytes = source.memory().header->identity.max_heap_bytes;;
       bytes = std::min(2 * bytes, store::largest_heap_bytes)) {
    Segment successor = make_empty(bytes);
    try {
      fill(successor, old, source.format(), unfinished);
      return successor;
    } catch (const Error& error) {
      // Otherwise it is the file system that is full.
      const std::uint64_t room = successor.max_file_bytes() - successor.file_bytes();
      if (error.code() != ErrorCode::no_space || room > store::region_bytes ||
          bytes == store::largest_heap_bytes) {
        throw;
      }
    }
  }
}

}  // namespace berth
