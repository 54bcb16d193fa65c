#pragma once

// Berth: where may this container go?
//
// Threads may share a Table and a Producer. A Scheduler, and the PreparedRequests and NodeSets that
// go with it, belong to one thread at a time.
//
// What is not promised, and what to do about it:
//  - A writer that is stopped, not dead, blocks other writers (never readers). They time out and
//    name it: continue it or kill it.
//  - Every process with write permission is trusted. Give the others read permission alone.
//  - A table does not outlive the machine's boot. Keep a dump.
//  - A Scheduler's worker threads do not survive fork(): make a new one in the child, with
//    `threads = 1`, or exec.
//
// Misuse and bad input throw berth::Error and change nothing. "No node fits" is a result.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/columns.hpp>
#include <berth/compile.hpp>
#include <berth/error.hpp>
#include <berth/feed.hpp>
#include <berth/job.hpp>
#include <berth/limits.hpp>
#include <berth/operations.hpp>
#include <berth/producer.hpp>
#include <berth/progress.hpp>
#include <berth/quantity.hpp>
#include <berth/queues.hpp>
#include <berth/request.hpp>
#include <berth/resource_request.hpp>
#include <berth/role_plan.hpp>
#include <berth/roles.hpp>
#include <berth/scheduler.hpp>
#include <berth/status.hpp>
#include <berth/table.hpp>
