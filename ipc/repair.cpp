// Repair never mends in place: it writes the records to a new table, by the code that wrote them
// first, and that table takes the name. So it can be killed at any point, and run again.

#include <berth/error.hpp>
#include <berth/table.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "internals.hpp"
#include "names.hpp"
#include "table/allocations.hpp"
#include "table/apps.hpp"
#include "table/asks.hpp"
#include "table/audit.hpp"
#include "table/nodes.hpp"
#include "table/policies.hpp"
#include "table/records.hpp"
#include "table/topology.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using store::Ref;
using store::Segment;
using store::Snapshot;
using store::Transaction;
using table::AllocationRecord;
using table::Event;

class Rebuilder {
 public:
  Rebuilder(const Snapshot& old, Transaction& fresh) : old_(old), fresh_(fresh) {
    for (const auto record : table::allocation_index().all(old_)) {
      allocations_.emplace(key_of(old_, record), record);
    }
  }

  void run() {
    table::for_each_record(old_, [&](const table::Change& record) {
      restore(record);
      while (table::has_job(fresh_)) table::advance_job(fresh_);
      commit();
    });
    // These are reached through their requests' lists, which may have lost some.
    if (table::ask_index().size(fresh_) != table::ask_index().size(old_)) {
      store::throw_damaged("a request has lost an entry");
    }
    restore_allocation_versions();
    restart_job();
    for (const auto total : {&table::Busy::placements, &table::Busy::conflicts}) {
      fresh_.set(table::busy[total], old_.get(table::busy[total]));
    }
    fresh_.set(store::ledger[&store::Ledger::version], old_.version());
    commit();
  }

 private:
  // None of this is news to a watcher.
  void commit() {
    fresh_.events()->clear();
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
      case Event::app:
        return table::start_declaring_app(fresh_, std::get<Application>(subject));
      case Event::constraint:
        table::put_constraint(fresh_, std::get<Constraint>(subject));
        return;
      case Event::allocation:
        return restore(std::get<Allocation>(subject));
      case Event::ask:
        return restore(std::get<Ask>(subject));
      case Event::queue_rules:
      case Event::queue_created:
        return engine::QueueChange(std::get<QueueState>(subject)).apply(fresh_);
      default:
        store::throw_damaged("a record is of no known kind");
    }
  }

  void restore(const Allocation& allocation) {
    table::record_allocation(fresh_,
                             {.id = allocation.id,
                              .app = allocation.app,
                              .payload = payload_of(old_, allocations_.at(allocation.id)),
                              .lease_expiry = allocation.lease_expiry},
                             allocation.node);
  }

  void restore(const Ask& ask) {
    for (const ResourceRequest& entry : ask.requests) {
      table::put_ask(fresh_, ask.app, entry);
      commit();
    }
  }

  // `since` and `as_of` go by these, and each application's list is in their order.
  void restore_allocation_versions() {
    using Dated = std::pair<Version, Ref<AllocationRecord>>;
    std::vector<Dated> dated;
    dated.reserve(allocations_.size());
    for (const auto& [id, record] : allocations_) {
      dated.emplace_back(std::min(old_.get(record).version, old_.version()),
                         table::allocation_index().find(fresh_, id));
    }
    std::ranges::sort(dated, {}, &Dated::first);
    for (const auto& [version, record] : dated) {
      const auto list = table::allocations_of(fresh_.get(record).app);
      list.remove(fresh_, record);
      list.push(fresh_, record);
      fresh_.set(record[&AllocationRecord::version], version);
      commit();
    }
  }

  // The next writer finishes it, as it would have on the old table.
  void restart_job() {
    using Kind = table::Job::Kind;
    const table::Job job = old_.get(table::root[&table::Root::job]);
    if (job.kind == Kind::remove_node) {
      table::start_removing_node(fresh_, key_of(old_, job.node));
    } else if (job.kind == Kind::remove_app) {
      table::start_removing_app(fresh_, old_.text(job.details));
    } else if (job.kind == Kind::build_level) {
      table::start_level(fresh_, table::level_at(old_, table::scope_count(old_)));
    } else if (job.kind == Kind::count_app_tags) {
      table::start_declaring_app(fresh_,
                                 table::decode_app(key_of(old_, job.app), old_.text(job.details)));
    }
  }

  const Snapshot& old_;
  Transaction& fresh_;
  std::unordered_map<std::string, Ref<AllocationRecord>> allocations_;
};

[[noreturn]] void give_up(const Segment& segment, std::string_view why) {
  throw Error(ErrorCode::bad_table,
              fmt::format("table {} is past repair, as its records themselves are damaged: destroy "
                          "it, create it again and apply a dump. The cause: {}",
                          quote(segment.name()), why.substr(0, why.rfind(store::damage_remedy))));
}

void rebuild(const Snapshot& old, const Segment& successor) {
  std::string events;
  Transaction fresh(successor, events);
  try {
    Rebuilder(old, fresh).run();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::no_space || error.code() == ErrorCode::system) throw;
    give_up(successor, error.what());
  }
  if (const auto problems = table::audit(fresh); !problems.empty()) give_up(successor, problems[0]);
}

// As readers see it, with no lock.
Audit audit_in_service(std::string_view name) {
  try {
    return Table::open(name, {.read_only = true}).check();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::bad_table) throw;
    return {.problems = {error.what()}};
  }
}

}  // namespace

Audit Table::repair(std::string_view name, const OpenOptions& options) {
  const auto access = options.read_only ? store::Access::read_only : store::Access::read_write;
  const Segment segment = Segment::open(name, access, store::Boot::any);
  Audit found = segment.is_of_this_boot() ? audit_in_service(name) : Audit{};
  if (segment.is_of_this_boot() && found.problems.empty()) return found;

  store::WriterLock lock(segment, options.lock_timeout);
  const std::lock_guard held(lock);
  std::string events;
  const Transaction old(segment, events);
  if (!segment.is_of_this_boot()) {
    found.problems = table::audit(old);
    found.problems.emplace_back("the table is from another boot");
  }
  found.version = old.version();
  Segment successor = segment.create_successor();
  rebuild(old, successor);
  segment.hand_over_to(successor);
  return found;
}

}  // namespace berth::inline BERTH_ABI
