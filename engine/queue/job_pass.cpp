#include "job_pass.hpp"

#include <queue>

#include "reclaim.hpp"

namespace berth::engine {
namespace {

// A reservation's searches, of which there may be a few dozen, each get this part of the budget.
constexpr std::size_t planning_divisor = 16;

}  // namespace

JobPass::JobPass(JobMemory& memory, const Snapshot& view, const ScheduleOptions& options)
    : memory_(memory),
      view_(view),
      options_(options),
      planner_(memory.runner, view, *options.now, memory.placer.budget() / planning_divisor),
      stored_(table::all_reservations(view)) {
  memory.queue.catch_up(view);
  memory.shares.catch_up(view);
  for (const auto& [path, lines] : memory.queue.queues())
    queues_.emplace(memory.shares.key(view, queue_of(lines.begin()->second)), &lines);
  claim_quotas();
}

// ---- The order

bool JobPass::walk(JobOrder order, const Visit& visit,
                   const std::function<bool(const JobLine&)>& admits) {
  std::vector<const JobLine*> lines;
  for (const auto& queue : queues_) {
    for (const auto& [key, line] : *queue.second) {
      if (order == JobOrder::by_age && !is_overdue(**line.by_age.begin())) continue;
      if ((!admits || admits(line)) && !failed_.contains(&line)) lines.push_back(&line);
    }
    if (order == JobOrder::by_turn && merge(order, std::exchange(lines, {}), visit)) return true;
  }
  return merge(order, lines, visit);
}

bool JobPass::merge(JobOrder order, const std::vector<const JobLine*>& lines, const Visit& visit) {
  struct Cursor {
    JobLine::Jobs::const_iterator at;
    const WaitingJob* failed = nullptr;
  };
  const auto later = [before = JobLine::Before{order}](const Cursor& left, const Cursor& right) {
    return before(*right.at, *left.at);
  };
  const auto start_of = [&](const JobLine* line) { return Cursor{line->jobs(order).begin()}; };
  std::priority_queue cursors(later, transformed(lines, start_of));
  while (!cursors.empty()) {
    Cursor cursor = cursors.top();
    cursors.pop();
    const WaitingJob& waiter = **cursor.at;
    if (order == JobOrder::by_age && !is_overdue(waiter)) return false;
    const bool is_known =
        tried_.contains(&waiter) ||
        (cursor.failed != nullptr && cursor.failed->job.members == waiter.job.members);
    const Next next =
        !is_known && memory_.queue.still_waits(view_, waiter) ? visit(waiter) : Next::job;
    if (next == Next::stop) return true;
    if (next == Next::unlike_job) cursor.failed = &waiter;
    if (next != Next::line && ++cursor.at != waiter.line->jobs(order).end()) cursors.push(cursor);
  }
  return false;
}

std::optional<JobStart> JobPass::run(const std::set<std::string>& barred) {
  barred_ = barred;
  const Visit visit = [&](const WaitingJob& waiter) { return start_or_reserve(waiter); };
  if (!options_.app.empty()) {
    held_ = stored_;  // A pass for one application cannot tell who is first.
  } else if (!walk(JobOrder::by_age, visit)) {
    walk(JobOrder::by_turn, visit);
  }
  if (!start_) backfill(nullptr);
  if (start_ && memory_.shares.has_queues() && !is_entitled(*start_->waiter->line))
    backfill(start_->waiter);
  return std::move(start_);
}

JobPass::Next JobPass::start_or_reserve(const WaitingJob& waiter) {
  const JobLine& line = *waiter.line;
  // Adding up all the limits is dear, and pays only where many jobs may get no time.
  if (has_met_no_time_ && !is_overdue(waiter) && !may_start(line) &&
      !may_hold(Horizon::after_limits, line))
    return Next::line;
  auto compiled = compile(waiter);
  if (!compiled) return Next::job;
  if (std::ranges::count(held_, compiled->partition(), &Reservation::partition) > 0)
    return Next::line;
  if (const auto next = try_if_over_quota(waiter, *compiled)) return *next;

  const Next next = try_to_start(waiter, *compiled);
  if (next == Next::stop) return next;
  if (next == Next::line && held_.empty()) failed_.insert(&line);
  if (held_.empty()) tried_.insert(&waiter);
  if (!reserve(waiter, *compiled)) return next;
  tried_.insert(&waiter);
  return compiled->queries[0]->policies().has_partition ? Next::line : Next::stop;
}

// Given an outsider that could start, this looks only for an entitled job that goes before it.
void JobPass::backfill(const WaitingJob* outsider) {
  const auto visit = [&](const WaitingJob& waiter) {
    if (!options_.app.empty() && waiter.job.members[0].request.app != options_.app)
      return Next::unlike_job;
    auto compiled = compile(waiter);
    if (!compiled) return Next::job;
    const auto next = try_if_over_quota(waiter, *compiled);
    return next ? *next : try_to_start(waiter, *compiled);
  };
  walk(JobOrder::by_turn, visit, [&](const JobLine& line) {
    return may_start(line) && (outsider == nullptr || overtakes(line, *outsider->line));
  });
}

// ---- One job

// A job that cannot be compiled, or whose ids are taken, must not fail the others.
std::optional<CompiledJob> JobPass::compile(const WaitingJob& waiter, std::string* refusal) {
  if (barred_.contains(waiter.job.name) || id_in_use(view_, waiter.job) != nullptr)
    return std::nullopt;
  try {
    return CompiledJob(view_, memory_.runner.evaluator().cache(), waiter.job);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::bad_table) throw;
    if (refusal != nullptr) *refusal = error.what();
    return std::nullopt;
  }
}

// A job that a quota holds back may evict under that quota, unless an overdue job claims the room.
// Returns nothing for any other job.
std::optional<JobPass::Next> JobPass::try_if_over_quota(const WaitingJob& waiter,
                                                        CompiledJob& compiled) {
  const auto blocked = blocked_by_quota(waiter, compiled);
  if (!blocked || (!waiter.line->evicts && !may_reclaim(*waiter.line))) return blocked;
  if (takes_claimed_room(waiter, quota_check(view_, compiled.members))) return Next::job;
  const Next next = try_to_start(waiter, compiled);
  return next == Next::stop ? next : std::min(next, *blocked);
}

JobPass::Next JobPass::try_to_start(const WaitingJob& waiter, CompiledJob& compiled) {
  auto decision = decide(waiter, compiled);
  if (!decision) {
    for (const auto& query : compiled.queries) query->refresh(view_);
    return after_failure(compiled);
  }
  // The room that overdue jobs claim is not tested at the commit.
  decision->premise = [&waiter, holds = std::move(decision->premise), has_claims = !claims_.empty(),
                       stored = stored_](const Snapshot& now) {
    return !has_claims && holds(now) && waiter.waits_in(now) &&
           id_in_use(now, waiter.job) == nullptr && table::all_reservations(now) == stored;
  };
  start_ = {&waiter, std::move(compiled.queries), std::move(*decision)};
  return Next::stop;
}

// A job takes idle room if it can, then what others have borrowed, and last what it may preempt.
std::optional<Decision> JobPass::decide(const WaitingJob& waiter, CompiledJob& compiled) {
  const JobLine& line = *waiter.line;
  const PlaceOptions& options = waiter.job.options;
  const std::vector<Reservation> held = held_against(waiter);
  QuotaCheck with_spares(view_);
  for (const Member& member : claims_.empty() ? std::span<const Member>() : compiled.members)
    with_spares.add(member.query->request(), member.count);
  const bool spares_take_claimed_room = takes_claimed_room(waiter, with_spares);
  const auto attempt = [&](std::vector<Member> members, VictimRule* rule, bool may_have_spares) {
    if (!may_have_spares || spares_take_claimed_room) members = least_gang(members);
    return memory_.placer.start(
        view_, members, options,
        {.now = *options_.now, .held = held, .rule = rule, .may_evict = rule != nullptr});
  };
  // What a job has by its entitlement alone does not reach beyond the guarantee.
  const bool is_wholly_entitled = memory_.shares.is_entitled(view_, queue_of(line), line.most);
  const bool may_have_spares =
      is_wholly_entitled || held.size() == held_.size() || !is_entitled(line);

  std::optional<Decision> decision;
  if (!options.evict.empty() || room_beside(held).may_hold(line.sizes))
    decision = attempt(compiled.members, nullptr, may_have_spares);
  if (!decision && may_reclaim(line) && may_hold(Horizon::empty_cluster, line)) {
    Reclaim rule(view_, memory_.shares, queue_of(line), line.least);
    decision = attempt(compiled.members, &rule, is_wholly_entitled);
  }
  if (!decision && (options.preempt || !options.may_evict.empty())) {
    OwnQueueOnly rule(view_, queue_of(line));
    decision = attempt(compiled.members, &rule, may_have_spares);
  }
  return decision;
}

bool JobPass::reserve(const WaitingJob& waiter, const CompiledJob& compiled) {
  auto reservation = planner_.plan(compiled, held_);
  has_met_no_time_ = has_met_no_time_ || !reservation;
  if (!reservation && is_overdue(waiter) && may_hold(Horizon::empty_cluster, *waiter.line))
    reservation = planner_.plan_without_time(compiled, held_);
  if (!reservation) return false;
  reservation->partition = compiled.partition();
  reservation->job = waiter.job.name;
  reservation->precedence = waiter.precedence;
  held_.push_back(std::move(*reservation));
  return true;
}

// ---- Room

std::vector<Reservation> JobPass::held_against(const WaitingJob& waiter) const {
  const auto end = end_of(*options_.now, waiter.job.options.limit);
  std::vector<Reservation> held;
  for (const Reservation& each : held_) {
    if (each.job == waiter.job.name || !outlasts(end, each)) continue;
    const WaitingJob* holder = memory_.queue.find(each.job);
    if (holder == nullptr || !overtakes(*waiter.line, *holder->line)) held.push_back(each);
  }
  return held;
}

Room& JobPass::room_beside(const std::vector<Reservation>& held) {
  if (held.empty()) return planner_.room(Horizon::now);
  const auto known = std::ranges::find(unheld_, held, &UnheldRoom::held);
  return known != unheld_.end() ? known->room : unheld_.emplace_back(view_, held).room;
}

bool JobPass::is_too_large(const WaitingJob& waiter, const CompiledJob& compiled) {
  const QuotaCheck quotas = quota_check(view_, compiled.members);
  const auto exceeds_all = [](const auto& charge) { return charge.wanted > charge.line.most; };
  if (std::ranges::any_of(quotas.charges(), exceeds_all) ||
      !may_hold(Horizon::empty_cluster, *waiter.line))
    return true;
  // A job that needs company fails on an empty cluster, which says nothing of its size.
  const auto needs_company = [](const std::shared_ptr<Query>& query) {
    return std::ranges::any_of(query->plan().probes, [](const Probe& probe) {
      return counts_containers(probe.term) && probe.term.min > 0 &&
             probe.term.bounds != constraint::Bounds::bootstrap;
    });
  };
  return std::ranges::none_of(compiled.queries, needs_company) &&
         !planner_.plan_without_time(compiled, {});
}

// ---- Quotas

void JobPass::claim_quotas() {
  if (!table::has_quotas(view_)) return;
  walk(JobOrder::by_age, [&](const WaitingJob& waiter) {
    const auto compiled = compile(waiter);
    if (!compiled) return Next::job;
    const QuotaCheck quotas = quota_check(view_, compiled->members);
    if (!quotas.charges().empty() && !is_too_large(waiter, *compiled)) {
      for (const auto& [line, wanted] : quotas.charges())
        claims_[line.key()].push_back({waiter.age(), wanted});
    }
    return table::has_counting_quotas(view_) ? Next::unlike_job : after_failure(*compiled);
  });
}

// Overdue jobs start one at a time, so it is the largest that must have room.
table::Wide JobPass::claimed(const table::QuotaLine& line, const WaitingJob& against) const {
  table::Wide most = 0;
  const auto claims = claims_.find(line.key());
  if (claims == claims_.end()) return most;
  for (const Claim& claim : claims->second) {
    if (claim.age < against.age()) most = std::max(most, claim.wanted);
  }
  return most;
}

bool JobPass::takes_claimed_room(const WaitingJob& waiter, const QuotaCheck& quotas) const {
  return std::ranges::any_of(quotas.charges(), [&](const QuotaCheck::Charge& each) {
    const table::Wide claim = claimed(each.line, waiter);
    return claim > 0 && each.wanted > 0 && each.line.used + each.wanted + claim > each.line.most;
  });
}

// Returns nothing if no quota holds the job back.
std::optional<JobPass::Next> JobPass::blocked_by_quota(const WaitingJob& waiter,
                                                       const CompiledJob& compiled) {
  std::optional<Next> next;
  const QuotaCheck quotas = quota_check(view_, compiled.members);
  for (const QuotaCheck::Charge& each : quotas.charges()) {
    const auto is_short_for = [&](const WaitingJob& job) {
      return each.wanted > 0 &&
             each.line.used + each.wanted + claimed(each.line, job) > each.line.most;
    };
    if (!is_short_for(waiter)) continue;
    // The oldest of a line has the fewest claims before it.
    const Next at_most = each.line.is_of_queue ? Next::line : Next::unlike_job;
    next = std::max(next.value_or(Next::job),
                    is_short_for(**waiter.line->by_age.begin()) ? at_most : Next::job);
  }
  return next;
}

// ---- Why a job waits

std::pair<Wait, std::string> JobPass::explain(const WaitingJob& waiter) {
  if (const std::string* id = id_in_use(view_, waiter.job))
    return {Wait::no_node, "the allocation " + quote(*id) + " exists"};
  std::string refusal;
  auto compiled = compile(waiter, &refusal);
  if (!compiled) return {Wait::too_large, refusal};
  const auto quotas = quota_check(view_, compiled->members).objections();
  held_.clear();
  const bool fits = quotas.empty() && decide(waiter, *compiled);
  for (const auto& query : compiled->queries) query->refresh(view_);
  const std::string quota =
      quotas.empty() ? "" : quotas[0].constraint + ": " + quotas[0].on_node->detail;
  if (!fits && is_too_large(waiter, *compiled))
    return {Wait::too_large, quota.empty() ? "it would not fit an empty cluster" : quota};
  if (!quota.empty()) return {Wait::quota, quota};
  if (!fits) return {Wait::no_node, "there is no room for it now"};
  if (blocked_by_quota(waiter, *compiled))
    return {Wait::quota, "an overdue job has the first claim on its quota"};
  held_ = stored_;
  const auto held = held_against(waiter);
  if (!held.empty() && !decide(waiter, *compiled))
    return {Wait::reserved, "it fits only in room that is held for the job " + quote(held[0].job)};
  return {Wait::scheduler, "it fits: waiting for a scheduler"};
}

}  // namespace berth::engine
