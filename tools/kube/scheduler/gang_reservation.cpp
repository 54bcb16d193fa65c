#include "gang_reservation.hpp"

#include <algorithm>
#include <utility>

#include "kube/mirror/claim_placement.hpp"
#include "nomination.hpp"
#include "scheduling_queue.hpp"

namespace berth::kube {

bool GangReservation::is_for(std::span<const Pod* const> pods) const {
  return holder_ && std::ranges::count(pods, holder_->id, &Pod::id) > 0;
}

// With a limit of 0, `schedule` plans and starts nothing. Returns whether the job got room.
bool GangReservation::reserve(const Job& job) {
  Producer producer(table_);
  if (job != job_) producer.release_job(overdue_job);
  producer.submit(job);
  const Scheduled plan = scheduler_.schedule({.limit = 0});
  return std::ranges::count(plan.reserved, job.name, &Reservation::job) > 0;
}

void GangReservation::hold(std::span<const Pod* const> pods, const PreparedPods& prepared) {
  if (holder_ && !is_for(pods) && goes_before(*holder_, *pods[0])) return;
  // The job is overdue from the start. Should another process start it, it takes only the leases
  // of nominees, which the gang then takes over.
  Job job{.name = overdue_job,
          .members = job_members(prepared.members),
          .options = {.lease = prepared.options.lease, .within = prepared.options.within},
          .submitted = Instant()};
  for (JobMember& member : job.members) member.ids = {nomination_id(member.ids[0])};
  // A gang that can get no room must not change the table, since each change has it tried again.
  bool gets_room = false;
  table_.dry_run([&] { gets_room = reserve(job); });
  if (!gets_room) return is_for(pods) ? release(holder_->id) : void();
  table_.batch([&] { reserve(job); });
  holder_ = *pods[0];
  job_ = std::move(job);
}

void GangReservation::release_if_enough(Mirror& mirror, std::span<const Pod* const> pods,
                                        const PreparedPods& prepared) {
  if (!is_for(pods)) return;
  PlaceOptions options = prepared.may_preempt ? preempting(prepared.options) : prepared.options;
  options.dry_run = true;
  const auto search = [&](const std::vector<Member>& members) {
    Outcome outcome;
    table_.dry_run([&] {
      Producer(table_).release_job(overdue_job);
      outcome = scheduler_.place(members, options);
    });
    return outcome;
  };
  if (!match_claims(mirror, scheduler_, pods, prepared.members, options.within, search).placed())
    return;
  release_claims(mirror, pods);
  release(holder_->id);
}

void GangReservation::release(const std::string& id) {
  if (!holder_ || holder_->id != id) return;
  Producer(table_).release_job(overdue_job);
  holder_.reset();
  job_ = {};
}

}  // namespace berth::kube
