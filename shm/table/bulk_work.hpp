#pragma once

// Bulk work may be too large for one transaction. Its progress is in Root::bulk_work, so if its
// starter dies any writer can finish it.
//
// One piece of bulk work at most is under way, and it is finished before any other write. Readers
// see every step, and each is a right answer. Allocations go some at a time; a level comes into
// force in the step that completes its counts.
//
// The two kinds that can take long, an application's removal and a level's building, may be
// *paused* between steps. They then wait in Root::paused_work while others write, and those writes
// count as earlier than the work's end: a container that joins the application goes with it, and a
// node before the level's cursor gets its domain at once.

#include <berth/cluster.hpp>

#include "layout.hpp"

namespace berth::table {

// These start bulk work if there is anything to do. A job's release returns its containers' ids.
void start_removing_node(Transaction& transaction, std::string_view name);
void start_removing_app(Transaction& transaction, std::string_view id);
std::vector<std::string> start_releasing_job(Transaction& transaction, std::string_view name);

// level_work.cpp has these. Only one scope can be staged, so if a level is paused, the first two
// resume that instead.
void start_level(Transaction& transaction, Level level);
// The label scope goes out of force at once. Throws ErrorCode::conflict if a record names it.
void start_removing_level(Transaction& transaction, std::string_view name);
// Each does one step. The slots before `slot` have their domains in the staged scope.
void advance_level(Transaction& transaction, Slot slot);
void retreat_level(Transaction& transaction, Slot slot);

inline bool has_bulk_work(const Snapshot& view) {
  return view.get(bulk_work[&BulkWork::kind]) != BulkWork::Kind::none;
}

inline bool has_paused_work(const Snapshot& view) {
  return view.get(paused_work[&BulkWork::kind]) != BulkWork::Kind::none;
}

using ReleasedIds = std::vector<std::string>;

// Does one small step. Ids that the removal of a node or an application releases go in `released`.
void advance_bulk_work(Transaction& transaction, ReleasedIds* released = nullptr);
// Does all the bulk work, paused work included, in one transaction.
void finish_bulk_work(Transaction& transaction);

bool can_pause_bulk_work(const Snapshot& view);
// Pauses the work that is under way, or resumes the paused work. Only one of them may exist.
void swap_paused_work(Transaction& transaction);

}  // namespace berth::table
