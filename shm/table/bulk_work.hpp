#pragma once

// Work that may be too large for one transaction. Its progress is in Root::bulk_work, so if its
// starter dies any writer can finish it.
//
// There is at most one piece of bulk work, and it is finished before any other write: so its cursor
// stays valid. Readers see every step, and each is a right answer. Allocations go some at a time; a
// level comes into force in the step that completes its counts.

#include <berth/cluster.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "layout.hpp"

namespace berth::table {

// These start bulk work if there is anything to do. The removals return the ids that they will
// release.
std::vector<std::string> start_removing_node(Transaction& transaction, std::string_view name);
std::vector<std::string> start_removing_app(Transaction& transaction, std::string_view id);
std::vector<std::string> start_releasing_job(Transaction& transaction, std::string_view name);
void start_level(Transaction& transaction, Level level);
// The label scope goes out of force at once. ErrorCode::conflict if something stored names it.
void start_removing_level(Transaction& transaction, std::string_view name);

inline bool has_bulk_work(const Snapshot& view) {
  return view.get(root[&Root::bulk_work][&BulkWork::kind]) != BulkWork::Kind::none;
}

// Does a small piece of the bulk work.
void advance_bulk_work(Transaction& transaction);

// Turns bulk work that needs memory into one that undoes it and needs none, so that a full table
// never holds up a release. False if the bulk work is not such a one.
bool reverse_bulk_work(Transaction& transaction);

}  // namespace berth::table
