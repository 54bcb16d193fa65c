#pragma once

// This file defines the state behind the public handles.

#include <berth/scheduler.hpp>
#include <berth/table.hpp>

#include "granter.hpp"
#include "job_starter.hpp"
#include "mapper.hpp"
#include "node_columns.hpp"
#include "placer.hpp"
#include "query.hpp"
#include "ranker.hpp"
#include "runner.hpp"
#include "table/records/sync.hpp"
#include "table/shared_table.hpp"

namespace berth::inline BERTH_ABI {

struct Table::State : table::SharedTable {
  using SharedTable::SharedTable;

  // Writes remember these from one to the next.
  struct Memos {
    engine::QueueMapper mapper;
    table::RecentReleases releases;
  };

  // The writer lock guards these, so a rehearsal, which lacks the lock, has its own.
  Memos memos;
};

struct PreparedRequest::State {
  State(const Request& request, engine::Cache& cache) : query(request, cache) {}
  [[nodiscard]] std::size_t bytes() const { return query.bytes(); }

  engine::Query query;
  std::uint64_t table_serial = 0;  // The serial of the table that it was last used with.
};

struct NodeSet::State {
  std::optional<Table> table;
  engine::Bitmap slots;
  Version version = 0;
  // Names are looked up later from this commit. A private copy of the heap has no position.
  Version committed_version = 0;
  std::optional<store::Position> position;
  std::optional<std::vector<std::string>> names;  // Set if the query looked them up.

  [[nodiscard, gnu::visibility("hidden")]] std::vector<std::string> read_names(
      const store::Snapshot& view, std::size_t limit) const;
};

struct Columns::State : engine::NodeColumns {
  Version version = 0;
};

struct Scheduler::State {
  State(Table attached, const SchedulerOptions& options, std::uint64_t seed)
      : table(std::move(attached)),
        runner(options.threads),
        ranker(runner),
        placer(runner, seed, options.backtrack_budget),
        granter(runner.evaluator(), placer.chooser()) {}

  Table table;
  engine::Runner runner;
  engine::Ranker ranker;
  engine::Placer placer;
  engine::Granter granter;
  engine::JobMemory jobs{runner, placer};
  // These are kept to reuse their memory.
  std::vector<engine::Task> tasks;
  engine::Binding binding;
  engine::Bitmap slots;
};

struct detail::Internals {
  static inline thread_local Table::State::Memos* rehearsal_memos = nullptr;

  static table::SharedTable& of(const Table& table) { return *table.state_; }
  static Table::State::Memos& memos_of(const Table& table) {
    return table.state_->in_rehearsal() ? *rehearsal_memos : table.state_->memos;
  }
  static Scheduler::State& of(Scheduler& scheduler) { return *scheduler.state_; }

  // A NodeSet or Columns has no state until it is first filled, or after it is moved from.
  template <class Answer>
    requires std::same_as<Answer, NodeSet> || std::same_as<Answer, Columns>
  static typename Answer::State& of(Answer& answer) {
    if (!answer.state_) answer.state_ = std::make_unique<typename Answer::State>();
    return *answer.state_;
  }

  // The query is to be refreshed before use. A request may pass from one scheduler to another.
  static engine::Query& of(const PreparedRequest& request, Scheduler::State& scheduler) {
    PreparedRequest::State& state = *request.state_;
    const std::uint64_t serial = of(scheduler.table).serial();
    if (std::exchange(state.table_serial, serial) != serial) state.query.forget_epoch();
    state.query.use(scheduler.runner.evaluator().cache());
    return state.query;
  }
};

// Reads a Listing: `items(view)` gives its items.
template <class Items>
auto list(const table::SharedTable& table, const Items& items) {
  return table.read_at_length([&](const store::Snapshot& view) {
    using Item = typename decltype(items(view))::value_type;
    return Listing<Item>{.version = table.version_of(view), .items = items(view)};
  });
}

}  // namespace berth::inline BERTH_ABI
