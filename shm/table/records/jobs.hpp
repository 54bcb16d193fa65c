#pragma once

// This file stores jobs and their reservations. A container names its job, and the job's record
// lists its containers. A job that was submitted waits whenever it has none.

#include <berth/job.hpp>

#include "table/layout.hpp"

namespace berth::table {

inline At<Jobs> jobs() {
  return busy[&Busy::jobs];
}
inline constexpr auto job_index = index_at<JobRecord, busy, &Busy::jobs, &Jobs::records>;
inline constexpr auto tenure_index = index_at<TenureRecord, busy, &Busy::jobs, &Jobs::tenures>;
inline auto waiting_jobs() {
  return store::List<JobRecord, &JobRecord::by_revision>(jobs()[&Jobs::newest_waiting]);
}
inline auto tenures_of(Ref<JobRecord> job) {
  return store::List<TenureRecord, &TenureRecord::in_job>(job[&JobRecord::first_member]);
}

// A container with no job, limit or start has the defaults.
TenureRecord tenure_of(const Snapshot& view, Ref<AllocationRecord> container);
std::vector<Ref<AllocationRecord>> containers_of(const Snapshot& view, Ref<JobRecord> job);

// This says what becomes of a submitted job when its last container leaves.
enum class Leaving : std::uint8_t { ends_job, returns_job };

// `own` has the fields of the container's payload. Throws ErrorCode::conflict if it names a waiting
// job that has no member of its application.
void start_tenure(Transaction& transaction, Ref<AllocationRecord> container, Ref<AppRecord> app,
                  const Allocation& own);
void end_tenure(Transaction& transaction, Ref<AllocationRecord> container, Leaving leaving);

inline bool is_submitted(const Snapshot& view, Ref<JobRecord> job) {
  return job && view.get(job[&JobRecord::submission]).size != 0;
}

// Stores a job that the caller has checked, unless it is there already. Throws ErrorCode::conflict
// if another job has its name.
void put_job(Transaction& transaction, Job job);
// The job must have been submitted.
Job read_job(const Snapshot& view, Ref<JobRecord> job);
// Releases one of the job's containers, or withdraws a waiting job. Returns whether it has gone.
bool advance_job_release(Transaction& transaction, Ref<JobRecord> job);

// Returns null if the application has no submitted job.
Ref<JobRecord> first_job_of(const Snapshot& view, Ref<AppRecord> app);
// Makes schedulers read the application's waiting jobs again.
void revise_jobs_of(Transaction& transaction, Ref<AppRecord> app);

inline bool has_reservations(const Snapshot& view) {
  return view.get(jobs()[&Jobs::reservations][&HashTable::size]) != 0;
}

// Returns the reservations in order of partition.
std::vector<Reservation> all_reservations(const Snapshot& view);
// Replaces the partition's reservation, or with no job removes it. It lasts while its job waits.
void put_reservation(Transaction& transaction, const Reservation& reservation);

// Returns the names of the jobs whose records disagree with their containers or with the lists.
std::vector<std::string> unsound_jobs(const Snapshot& view);

}  // namespace berth::table
