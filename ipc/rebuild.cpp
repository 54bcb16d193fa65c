#include "rebuild.hpp"

#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <fmt/core.h>

#include <algorithm>

#include "names.hpp"
#include "query/budget_check.hpp"
#include "query/kept_rules.hpp"
#include "query/merge.hpp"
#include "queues/mapper.hpp"
#include "table/allocations.hpp"
#include "table/apps.hpp"
#include "table/asks.hpp"
#include "table/audit.hpp"
#include "table/classes.hpp"
#include "table/format1.hpp"
#include "table/jobs.hpp"
#include "table/nodes.hpp"
#include "table/policies.hpp"
#include "table/quotas.hpp"
#include "table/records.hpp"
#include "table/term_columns.hpp"

namespace berth {
namespace {

using store::Segment;
using store::Snapshot;
using store::Transaction;
using table::AllocationRecord;
using table::Event;

class Rebuilder {
 public:
  Rebuilder(const Snapshot& old, const Segment& successor)
      : old_(old), fresh_(successor, events_, Transaction::Unjournalled{}) {}

  // Returns what is wrong with the new table.
  std::vector<std::string> run(std::uint32_t format, UnfinishedWork unfinished) {
    const auto read = format == 1 ? table::format1::for_each_record : table::for_each_record;
    std::uint64_t records = 0;
    const table::Remainder rest = read(old_, [&](const table::Change& record) {
      Progress::report("copying records", records++);
      restore(record);
      while (table::has_job(fresh_)) table::advance_job(fresh_);
      commit();
    });
    // These are reached through their requests' lists, which may have lost some.
    if (table::ask_index().size(fresh_) != rest.asks) {
      store::throw_damaged("a request has lost an entry");
    }
    while (table::has_column_work(fresh_)) table::advance_column_work(fresh_);
    restore_versions();
    fresh_.set(table::busy[&table::Busy::placements], rest.placements);
    fresh_.set(table::busy[&table::Busy::conflicts], rest.conflicts);
    // A job is left for the next writer to finish, as it would have on the old table.
    if (rest.unfinished && unfinished == UnfinishedWork::resume) restore(*rest.unfinished);
    fresh_.commit();
    return table::audit(fresh_);
  }

 private:
  // None of this is news to a watcher.
  void commit() {
    events_.clear();
    fresh_.commit();
  }

  void restore(const table::Change& record) {
    const auto& subject = record.subject;
    switch (record.event) {
      case Event::level:
        return table::start_level(fresh_, std::get<Level>(subject));
      case Event::partition:
        return table::put_partition(fresh_, std::get<Partition>(subject));
      case Event::node:
        return table::put_node(fresh_, std::get<Node>(subject));
      case Event::node_removed:
        table::start_removing_node(fresh_, std::get<std::string>(subject));
        return;
      case Event::app:
        return table::declare_app(fresh_, std::get<Application>(subject));
      case Event::app_removed:
        table::start_removing_app(fresh_, std::get<std::string>(subject));
        return;
      case Event::constraint:
        table::put_constraint(fresh_, std::get<Constraint>(subject));
        return;
      case Event::allocation:
        return restore(std::get<Allocation>(subject), record.version);
      case Event::quota:
        return table::put_quota(fresh_, std::get<Quota>(subject));
      case Event::budget:
        return table::put_budget(fresh_, engine::parse_budget(std::get<Budget>(subject)));
      case Event::ask:
        for (const auto& entry : std::get<Ask>(subject).requests) {
          table::put_ask(fresh_, std::get<Ask>(subject).app, entry);
        }
        return;
      case Event::served:
        return table::mark_served(fresh_,
                                  table::app_index().find(fresh_, std::get<std::string>(subject)));
      case Event::queue_rules:
      case Event::queue_created:
        return engine::QueueChange(std::get<QueueState>(subject)).apply(fresh_);
      default:
        store::throw_damaged("a record is of no known kind");
    }
  }

  void restore(const Allocation& allocation, Version version) {
    table::encode_facts(allocation, facts_);
    const table::Rules& rules =
        rules_.of(allocation, 0, [&] { return engine::level_names(fresh_); });
    const store::Key id(allocation.id);
    if (table::allocation_index().find(fresh_, id)) store::throw_damaged("an id is there twice");
    const auto added = table::add_allocation(fresh_,
                                             {.id = id,
                                              .lease_expiry = allocation.lease_expiry,
                                              .payload = table::Payload::of(allocation),
                                              .devices = allocation.devices},
                                             open_class(fresh_, table::Description{facts_, rules}),
                                             table::require_node(fresh_, allocation.node));
    dated_.emplace_back(std::min(version, old_.version()), added);
  }

  // `since` and `as_of` go by these, and each application's list is in their order.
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
  engine::RulesMemo rules_;
  std::string facts_;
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
