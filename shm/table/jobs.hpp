#pragma once

// Work that may be too large for one transaction. Its progress is in Root::job, so if its starter
// dies any writer can finish it.
//
// There is at most one job, and it is finished before any other write: so its cursor stays valid.
// Readers see every step, and each is a right answer. Allocations go some at a time; a level comes
// into force in the step that completes its counts.

#include <berth/cluster.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "layout.hpp"

namespace berth::table {

// These start a job if there is anything to do. The removals return the ids that they will release.
std::vector<std::string> start_removing_node(Transaction& transaction, std::string_view name);
std::vector<std::string> start_removing_app(Transaction& transaction, std::string_view id);
void start_level(Transaction& transaction, Level level);

inline bool has_job(const Snapshot& view) {
  return view.get(root[&Root::job][&Job::kind]) != Job::Kind::none;
}

// Does a small piece of the job.
void advance_job(Transaction& transaction);

// Turns a job that needs memory into one that undoes it and needs none, so that a full table never
// holds up a release. False if the job is not such a one.
bool reverse_job(Transaction& transaction);

}  // namespace berth::table
