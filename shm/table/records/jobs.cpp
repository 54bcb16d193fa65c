#include "jobs.hpp"

#include "allocations.hpp"
#include "apps.hpp"
#include "leases.hpp"
#include "table/index/shelves.hpp"
#include "table/log/change_log.hpp"
#include "text.hpp"

namespace berth::table {
namespace {

constexpr auto job_shelf_index = index_at<JobShelf, busy, &Busy::jobs, &Jobs::shelves>;
constexpr auto reservation_index =
    index_at<ReservationRecord, busy, &Busy::jobs, &Jobs::reservations>;

auto jobs_on(Ref<JobShelf> shelf) {
  return store::List<JobRecord, &JobRecord::on_shelf>(shelf[&JobShelf::first]);
}

// Each part has its own size, so that a later release can add a field to the end of any.
std::string encode_submission(const Job& job) {
  std::string bytes = encode(encode(only<part::value>(job)), encode(job.options));
  for (const JobMember& member : job.members) {
    Encoder(bytes).put(encode(only<part::value>(member)), encode(only<part::facts>(member.request)),
                       encode(only<part::rules>(member.request)),
                       encode(only<part::other>(member.request)));
  }
  return bytes;
}

bool is_waiting(const Snapshot& view, Ref<JobRecord> job) {
  return job && view.get(job[&JobRecord::revision]) != 0;
}

void start_waiting(Transaction& transaction, Ref<JobRecord> job) {
  waiting_jobs().push(transaction, job);
  transaction.add(jobs()[&Jobs::waiting], 1);
  transaction.set(job[&JobRecord::revision], transaction.add(jobs()[&Jobs::revisions], 1));
}

// Returns whether the job was waiting.
bool stop_waiting(Transaction& transaction, Ref<JobRecord> job) {
  if (!is_waiting(transaction, job)) return false;
  waiting_jobs().remove(transaction, job);
  transaction.add(jobs()[&Jobs::waiting], -1);
  transaction.set(job[&JobRecord::revision], 0);
  return true;
}

// This logs nothing, since a standby does the same when it replays the start or the release.
void drop_reservation(Transaction& transaction, Ref<JobRecord> job) {
  const std::string name = key_of(transaction, job);
  for (const auto record : reservation_index().all(transaction)) {
    if (Decoder(payload_of(transaction, record)).next<std::string_view>() == name)
      reservation_index().erase(transaction, record);
  }
}

void erase_job(Transaction& transaction, Ref<JobRecord> job) {
  if (const auto shelf = transaction.get(job[&JobRecord::shelf])) {
    jobs_on(shelf).remove(transaction, job);
    if (!jobs_on(shelf).first(transaction)) {
      const auto app = transaction.get(shelf[&JobShelf::app]);
      job_shelf_index().erase(transaction, shelf);
      close_app_if_idle(transaction, app);
    }
  }
  assign(transaction, job[&JobRecord::submission], {});
  job_index().erase(transaction, job);
}

TenureRecord tenure_for(const Allocation& own) {
  TenureRecord record;
  record.is_spare = own.spare ? 1 : 0;
  if (!own.started) return record;
  record.started_ms = own.started->time_since_epoch().count();
  if (own.limit && __builtin_add_overflow(record.started_ms, own.limit->count(), &record.ends_ms))
    record.ends_ms = INT64_MAX;
  return record;
}

bool is_as_its_payload(const Snapshot& view, Ref<AllocationRecord> container) {
  const Allocation own = read_payload(view, container);
  const TenureRecord expected = tenure_for(own);
  const TenureRecord stored = tenure_of(view, container);
  return stored.job == (own.job.empty() ? Ref<JobRecord>{} : job_index().find(view, own.job)) &&
         (own.job.empty() || (stored.job && stored.is_spare == expected.is_spare)) &&
         stored.started_ms == expected.started_ms && stored.ends_ms == expected.ends_ms;
}

}  // namespace

TenureRecord tenure_of(const Snapshot& view, Ref<AllocationRecord> container) {
  if (tenure_index().size(view) == 0) return {};
  const auto tenure = tenure_index().find(view, key_from(container));
  return tenure ? view.get(tenure) : TenureRecord();
}

std::vector<Ref<AllocationRecord>> containers_of(const Snapshot& view, Ref<JobRecord> job) {
  std::vector<Ref<AllocationRecord>> containers;
  tenures_of(job).for_each(view, [&](Ref<TenureRecord> tenure) {
    containers.push_back(view.get(tenure[&TenureRecord::container]));
  });
  return containers;
}

void start_tenure(Transaction& transaction, Ref<AllocationRecord> container, Ref<AppRecord> app,
                  const Allocation& own) {
  if (own.job.empty() && !own.started) return;
  TenureRecord record = tenure_for(own);
  record.container = container;
  if (!own.job.empty()) record.job = job_index().find_or_insert(transaction, own.job);
  const auto tenure = tenure_index().insert(transaction, key_from(container), record);
  if (!record.job) return;
  tenures_of(record.job).push(transaction, tenure);
  if (!stop_waiting(transaction, record.job)) return;
  drop_reservation(transaction, record.job);
  const auto is_its_app = [&](const JobMember& each) {
    return each.request.app == key_of(transaction, app);
  };
  if (transaction.get(transaction.get(record.job).shelf).app != app &&
      std::ranges::none_of(read_job(transaction, record.job).members, is_its_app))
    throw Error(ErrorCode::conflict,
                "job " + quote(own.job) + " is another application's, and waits");
}

void end_tenure(Transaction& transaction, Ref<AllocationRecord> container, Leaving leaving) {
  const auto tenure = tenure_index().find(transaction, key_from(container));
  if (!tenure) return;
  const auto job = transaction.get(tenure[&TenureRecord::job]);
  if (job) tenures_of(job).remove(transaction, tenure);
  tenure_index().erase(transaction, tenure);
  if (!job || tenures_of(job).first(transaction)) return;
  if (leaving == Leaving::ends_job || !is_submitted(transaction, job))
    return erase_job(transaction, job);
  start_waiting(transaction, job);
  // A standby has ended the job with its last container, so it is told to submit it again.
  if (transaction.events() != nullptr) log_put(transaction, read_job(transaction, job));
}

void put_job(Transaction& transaction, Job job) {
  if (const auto known = job_index().find(transaction, job.name)) {
    const Job first = is_submitted(transaction, known) ? read_job(transaction, known) : Job();
    if (first.members == job.members && first.options == job.options) return;
    throw Error(ErrorCode::conflict,
                "job " + quote(job.name) + " exists and is different: release it first");
  }
  const std::uint64_t latest = transaction.get(jobs()[&Jobs::sequence]);
  if (job.sequence == 0) job.sequence = latest + 1;
  if (!job.submitted) job.submitted = current_instant();
  transaction.set(jobs()[&Jobs::sequence], std::max(latest, job.sequence));

  const auto app = register_app(transaction, job.members.at(0).request.app);
  JobRecord fresh;
  fresh.shelf = job_shelf_index().find_or_insert(transaction, key_from(app));
  transaction.set(fresh.shelf[&JobShelf::app], app);
  const auto record = job_index().insert(transaction, job.name, fresh);
  assign(transaction, record[&JobRecord::submission], encode_submission(job));
  jobs_on(fresh.shelf).push(transaction, record);
  start_waiting(transaction, record);
  log_put(transaction, job);
}

Job read_job(const Snapshot& view, Ref<JobRecord> job) {
  const std::string bytes = view.text(job[&JobRecord::submission]);
  Decoder parts(bytes);
  const auto next = [&] { return Decoder(parts.next<std::string_view>()); };
  Job value{.name = key_of(view, job)};
  next().take(only<part::value>(value));
  next().take(only<part::any>(value.options));
  while (!parts.done()) {
    JobMember& member = value.members.emplace_back();
    next().take(only<part::value>(member));
    next().take(only<part::facts>(member.request));
    next().take(only<part::rules>(member.request));
    next().take(only<part::other>(member.request));
  }
  return value;
}

bool advance_job_release(Transaction& transaction, Ref<JobRecord> job) {
  if (stop_waiting(transaction, job)) {
    log_removal(transaction, Job{key_of(transaction, job)});
    drop_reservation(transaction, job);
    erase_job(transaction, job);
    return true;
  }
  const TenureRecord first = transaction.get(tenures_of(job).first(transaction));
  release_allocation(transaction, first.container);
  return !first.in_job.next;
}

Ref<JobRecord> first_job_of(const Snapshot& view, Ref<AppRecord> app) {
  if (job_shelf_index().size(view) == 0) return {};
  const auto shelf = job_shelf_index().find(view, key_from(app));
  return shelf ? jobs_on(shelf).first(view) : Ref<JobRecord>{};
}

void revise_jobs_of(Transaction& transaction, Ref<AppRecord> app) {
  for (auto job = first_job_of(transaction, app); job; job = transaction.get(job).on_shelf.next) {
    if (stop_waiting(transaction, job)) start_waiting(transaction, job);
  }
}

std::vector<Reservation> all_reservations(const Snapshot& view) {
  return transformed(reservation_index().in_order_of_key(view), [&](auto record) {
    return decode(Reservation{key_of(view, record)}, payload_of(view, record));
  });
}

void put_reservation(Transaction& transaction, const Reservation& reservation) {
  const std::string payload = encode(only<part::value>(reservation));
  const auto replaced = reservation_index().find(transaction, reservation.partition);
  if (replaced ? payload_of(transaction, replaced) == payload : reservation.job.empty()) return;
  if (replaced) reservation_index().erase(transaction, replaced);
  if (reservation.job.empty()) return log_removal(transaction, reservation);
  if (!is_waiting(transaction, job_index().find(transaction, reservation.job)))
    throw Error(ErrorCode::not_found, "no job " + quote(reservation.job) + " is waiting");
  reservation_index().insert(transaction, reservation.partition, {}, payload);
  log_put(transaction, reservation);
}

std::vector<std::string> unsound_jobs(const Snapshot& view) {
  std::vector<std::string> names;
  std::map<std::uint32_t, std::size_t> members;  // by the job's Ref::word
  for (const auto container : allocation_index().all(view)) {
    if (stored_payload(view, container).bytes == 0) continue;
    if (!is_as_its_payload(view, container)) names.push_back(read_payload(view, container).job);
    ++members[tenure_of(view, container).job.word];
  }
  std::size_t waiting = 0;
  for (const auto job : job_index().all(view)) {
    const bool waits = is_waiting(view, job);
    waiting += waits ? 1 : 0;
    if (containers_of(view, job).size() != members[job.word] || waits != (members[job.word] == 0) ||
        (waits &&
         !(is_listed(view, waiting_jobs(), job) && view.get(job).shelf && is_submitted(view, job))))
      names.push_back(key_of(view, job));
  }
  if (waiting != view.get(jobs()[&Jobs::waiting])) names.emplace_back("*");
  for (const Reservation& reservation : all_reservations(view)) {
    if (!is_waiting(view, job_index().find(view, reservation.job)))
      names.push_back(reservation.job);
  }
  return names;
}

}  // namespace berth::table
