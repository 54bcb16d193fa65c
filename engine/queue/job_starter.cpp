#include "job_starter.hpp"

#include <berth/progress.hpp>

#include "table/records/allocations.hpp"
#include "table/records/leases.hpp"

namespace berth::engine {
namespace {

// Jobs that list each other in `may_evict` would otherwise take turns for ever.
constexpr std::size_t most_starts_of_a_job = 3;

// By the clock, a reservation for `now` differs at every call. It is stored again only after a
// second, or two schedulers that follow the table would wake each other for ever.
bool is_as_good(Reservation stored, const Reservation& planned, std::optional<Instant> clock) {
  if (clock && planned.at == clock && stored.at < clock &&
      stored.at > *clock - std::chrono::seconds(1))
    stored.at = clock;
  return stored == planned;
}

void store_reservations(store::Transaction& transaction, const std::vector<Reservation>& held,
                        std::optional<Instant> clock) {
  const std::vector<Reservation> stored = table::all_reservations(transaction);
  for (const Reservation& old : stored) {
    if (std::ranges::count(held, old.partition, &Reservation::partition) == 0)
      table::put_reservation(transaction, {.partition = old.partition});
  }
  for (const Reservation& each : held) {
    const auto stands = [&](const Reservation& old) { return is_as_good(old, each, clock); };
    const auto job = table::job_index().find(transaction, each.job);
    if (job && transaction.get(job).revision != 0 && std::ranges::none_of(stored, stands))
      table::put_reservation(transaction, each);
  }
}

JobState running_state(const Snapshot& view, store::Ref<table::JobRecord> job) {
  const auto containers = containers_of(view, job);
  const auto id_of = [&](auto container) { return key_of(view, container); };
  const Allocation first = read_allocation(view, std::ranges::min(containers, {}, id_of));
  return {.job = first.job,
          .app = first.app,
          .containers = containers.size(),
          .limit = first.limit,
          .submitted = is_submitted(view, job) ? read_job(view, job).submitted : std::nullopt,
          .started = first.started};
}

JobState waiting_state(const Job& job) {
  JobState state{.job = job.name,
                 .app = job.members[0].request.app,
                 .limit = job.options.limit,
                 .submitted = job.submitted};
  for (const JobMember& member : job.members) state.containers += member.count;
  return state;
}

// This serves one call of `schedule`.
class StarterCall {
 public:
  StarterCall(JobMemory& memory, Granter& granter, table::SharedTable& table,
              const ScheduleOptions& options)
      : memory_(memory), granter_(granter), table_(table), options_(options) {
    options_.dry_run = false;  // A dry run is a real call inside a rehearsal.
    if (!options_.now) options_.now = clock_ = table::current_instant();
  }

  Served run() && {
    try {
      for (bool goes_on = true; goes_on;) {
        Committer committer(table_, memory_.runner.evaluator(), false);
        goes_on = serve_next(committer);
        served_.granted.version = committer.version();
        Progress::report("starting jobs", served_.started.size());
      }
      grant(nullptr);
    } catch (const Error&) {
      // Earlier starts are committed, so the caller must hear of them. The next call will throw.
      if ((served_.started.empty() && served_.granted.allocations.empty()) || table_.in_batch())
        throw;
    }
    return std::move(served_);
  }

 private:
  struct Step {
    std::optional<JobStart> start;
    std::vector<Reservation> stored{};
    bool requests_go_first = false;
  };

  // Returns false when no more jobs are to start.
  bool serve_next(Committer& committer) {
    for (;; memory_.placer.chooser().move_away()) {
      Step step = committer.decide([&](const Snapshot& view) { return decide(view); });
      if (step.start && !step.requests_go_first) {
        if (commit_start(committer, *step.start)) return true;
        continue;
      }
      Decision reserving{.premise = [&](const Snapshot& now) {
        return table::all_reservations(now) == step.stored;
      }};
      const bool must_write = served_.reserved != step.stored || committer.decides_under_lock();
      if (must_write && !commit(committer, reserving)) continue;
      if (step.start && !grant(&step.start->waiter->line->queue))
        yielded_.insert(step.start->waiter->line->queue);
      return step.start.has_value();
    }
  }

  Step decide(const Snapshot& view) {
    JobPass pass(memory_, view, options_);
    Step step{pass.run(barred_), pass.stored_reservations()};
    served_.reserved = pass.reservations();
    // A pass that ends at a start has not planned for the jobs after it, which keep their room.
    for (const Reservation& old : step.start ? step.stored : std::vector<Reservation>()) {
      const auto replaces = [&](const Reservation& each) {
        return each.partition == old.partition || each.job == old.job;
      };
      if (std::ranges::none_of(served_.reserved, replaces)) served_.reserved.push_back(old);
    }
    std::ranges::sort(served_.reserved, {}, &Reservation::partition);
    if (left_ == 0) step.start.reset();
    step.requests_go_first = step.start && !pass.is_overdue(*step.start->waiter) &&
                             memory_.shares.has_queues() &&
                             view.get(table::busy[&table::Busy::wanted]) != 0 &&
                             !yielded_.contains(step.start->waiter->line->queue);
    return step;
  }

  // Every commit stores the reservations as they were last planned.
  bool commit(Committer& committer, Decision& decision) {
    decision.conclusion = [this](store::Transaction& transaction) {
      store_reservations(transaction, served_.reserved, clock_);
      return true;
    };
    return committer.commit(decision);
  }

  // Returns false after a conflict.
  bool commit_start(Committer& committer, JobStart& start) {
    const std::string name = start.waiter->job.name;
    Decision& decision = start.decision;
    const bool is_in_callers_batch = table_.in_batch() && !committer.holds_lock();
    try {
      if (!commit(committer, decision)) return false;
    } catch (const Error& error) {
      // A job that is too large for the journal must not hold up the others.
      if (error.code() != ErrorCode::limit || is_in_callers_batch) throw;
      barred_.insert(name);
      return true;
    }
    for (const Arrival& arrival : decision.arrivals) bytes_ += arrival.query->allocation_bytes();
    left_ -= bytes_ < limits::answer_bytes ? std::min(left_, decision.arrivals.size()) : left_;
    if (++starts_[name] == most_starts_of_a_job) barred_.insert(name);
    yielded_.clear();
    Outcome outcome = outcome_of(std::move(decision));
    served_.started.push_back({name, std::move(outcome.allocations), std::move(outcome.evicted)});
    return true;
  }

  // Grants the requests of the queues that come before this one, or with null of all. Returns
  // whether there were any.
  bool grant(const std::string* before) {
    ScheduleOptions options = options_;
    options.limit = left_;
    auto [version, allocations] = granter_.schedule(table_, options, before);
    served_.granted.version = version;
    left_ -= allocations.size();
    std::ranges::move(allocations, std::back_inserter(served_.granted.allocations));
    return !allocations.empty();
  }

  JobMemory& memory_;
  Granter& granter_;
  table::SharedTable& table_;
  ScheduleOptions options_;
  std::optional<Instant> clock_;  // This is unset if the caller gave the time.
  // This is how many more containers the call may place.
  std::size_t left_ = std::min(options_.limit.value_or(limits::grants), limits::grants);
  std::size_t bytes_ = 0;
  Served served_;
  std::map<std::string, std::size_t> starts_;
  std::set<std::string> barred_;
  std::set<std::string> yielded_;  // No request that comes before these queues can be granted.
};

}  // namespace

Served serve(JobMemory& memory, Granter& granter, table::SharedTable& table,
             const ScheduleOptions& options) {
  table.tidy();
  const auto [waiting, stored] = table.read([](const Snapshot& view) {
    return std::pair(view.get(table::jobs()[&table::Jobs::waiting]), table::all_reservations(view));
  });
  if (waiting == 0 || !options.node.empty())
    return {.granted = granter.schedule(table, options), .reserved = stored};

  // What a batch or a rehearsal sees may never be committed, so it must not be remembered.
  JobMemory fresh{memory.runner, memory.placer};
  if (!options.dry_run)
    return StarterCall(table.in_batch() ? fresh : memory, granter, table, options).run();
  Served served;
  table.rehearse([&] { served = StarterCall(fresh, granter, table, options).run(); });
  served.granted.version = table.read([&](const Snapshot& view) { return table.version_of(view); });
  return served;
}

std::vector<JobState> job_states(const JobMemory& memory, const Snapshot& view,
                                 std::string_view app) {
  JobMemory fresh{memory.runner, memory.placer};
  const ScheduleOptions options{.now = table::current_instant()};
  JobPass pass(fresh, view, options);
  std::vector<JobState> states;
  std::vector<const WaitingJob*> waiters;
  for (const auto job : table::job_index().in_order_of_key(view)) {
    if (const WaitingJob* waiter = fresh.queue.find(key_of(view, job))) {
      waiters.push_back(waiter);
    } else {
      states.push_back(running_state(view, job));
    }
  }
  std::ranges::stable_sort(states, {}, &JobState::started);
  std::ranges::sort(waiters, {}, &WaitingJob::age);
  const auto& reservations = pass.stored_reservations();
  std::map<std::string, std::pair<Wait, std::string>> verdicts;
  for (const WaitingJob* waiter : waiters) {
    JobState& state = states.emplace_back(waiting_state(waiter->job));
    if (!app.empty() && state.app != app) continue;
    const auto own = std::ranges::find(reservations, state.job, &Reservation::job);
    if (own != reservations.end()) state.at = own->at;
    const auto [verdict, is_new] =
        verdicts.try_emplace(table::encode(waiter->line->key, waiter->job.members, state.limit,
                                           own != reservations.end(), pass.is_overdue(*waiter)));
    if (is_new) verdict->second = pass.explain(*waiter);
    std::tie(state.why, state.detail) = verdict->second;
  }
  std::erase_if(states, [&](const JobState& state) { return !app.empty() && state.app != app; });
  for (JobState& state : states) {
    if (const auto queue = table::queue_of(view, state.app)) state.queue = key_of(view, queue);
  }
  return states;
}

}  // namespace berth::engine
