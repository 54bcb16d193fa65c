#include "job_queue.hpp"

#include "placer.hpp"
#include "table/records/apps.hpp"

namespace berth::engine {
namespace {

// Jobs that no longer wait are noticed only when tried, so they can pile up to this many.
constexpr std::size_t spare_jobs = 256;

// Jobs in one line differ in their applications, names and limits alone.
std::string line_key(Job job) {
  for (JobMember& member : job.members) {
    member.request.app.clear();
    member.request.tags.clear();
    member.request.labels.clear();
    member.ids.clear();
  }
  job.options.limit.reset();
  return table::encode(job.members, job.options);
}

void measure(const Job& job, JobLine& line) {
  for (const JobMember& member : job.members) {
    Resources each = member.request.resources;
    std::erase_if(each, [](const auto& entry) { return entry.second == Quantity(); });
    const std::size_t least = member.min_count.value_or(member.count);
    for (const auto& [name, amount] : each) {
      if (least > 0) line.least[name] += table::Wide{amount.thousandths()} * least;
      if (member.count > 0) line.most[name] += table::Wide{amount.thousandths()} * member.count;
    }
    if (least > 0) line.sizes[std::move(each)] += static_cast<std::int64_t>(least);
  }
  line.evicts = job.options.preempt || !job.options.may_evict.empty() || !job.options.evict.empty();
}

std::vector<Member> members_of(const Job& job) {
  return transformed(job.members, [](const JobMember& each) {
    const std::size_t spare = spares_of(each.count, each.min_count);
    return Member{.count = each.count, .ids = each.ids, .node = each.node, .spare = spare};
  });
}

}  // namespace

std::vector<std::string> check_job(const Snapshot& view, Job& job) {
  check_name("the job's name", job.name);
  job.options.job.reset();
  job.options.dry_run = false;
  for (JobMember& member : job.members) {
    member.request.app = owner_of(member.request);
    normalise(member.request);
    if (member.min_count == member.count) member.min_count.reset();
  }
  const std::vector<Member> members = members_of(job);
  check_placement(members, job.options);
  if (std::ranges::all_of(members, [](const Member& each) { return each.least() == 0; }))
    refuse("a job must have a container that it cannot do without");
  for (const auto* ids : {&job.options.evict, &job.options.may_evict}) {
    for (const auto& id : *ids) check_name("an id to evict", id);
  }
  closeness_of(view, job.options);
  if (job.sequence != 0) return {};

  Cache cache;
  const CompiledJob compiled(view, cache, job);
  if (const std::string* id = id_in_use(view, job);
      id != nullptr && !table::job_index().find(view, job.name))
    throw Error(ErrorCode::conflict, "allocation " + quote(*id) + " exists: release it first");
  std::vector<std::string> warnings;
  for (const auto& query : compiled.queries)
    std::ranges::copy(query->merged().warnings, std::back_inserter(warnings));
  return warnings;
}

CompiledJob::CompiledJob(const Snapshot& view, Cache& cache, const Job& job)
    : members(members_of(job)), within(closeness_of(view, job.options).within) {
  for (const JobMember& member : job.members) {
    table::check_admitted(view, member.request.app);
    const auto compile = [&] { return std::make_shared<Query>(member.request, cache); };
    Member& compiled = members[queries.size()];
    compiled.query = queries.emplace_back(cache.get<Query>(compile, member.request)).get();
    compiled.query->refresh(view);
    pinned_slot(view, compiled);
  }
  check_size_of_answer(members);
}

bool CompiledJob::is_like_its_line() const {
  return std::ranges::all_of(queries, [](const std::shared_ptr<Query>& query) {
    return query->policies().constraints.empty() &&
           std::ranges::none_of(query->plan().probes,
                                [](const Probe& probe) { return counts_containers(probe.term); });
  });
}

const std::string* id_in_use(const Snapshot& view, const Job& job) {
  for (const JobMember& member : job.members) {
    for (const auto& id : member.ids) {
      if (table::allocation_index().find(view, id) &&
          std::ranges::count(job.options.evict, id) == 0)
        return &id;
    }
  }
  return nullptr;
}

void JobQueue::catch_up(const Snapshot& view) {
  for (const auto& name : std::exchange(gone_, {})) drop(name);
  const table::Jobs state = view.get(table::jobs());
  if (jobs_.size() > (2 * std::size_t{state.waiting}) + spare_jobs) *this = {};
  const auto list = table::waiting_jobs();
  for (auto job = list.first(view); job && view.get(job[&table::JobRecord::revision]) > revisions_;
       job = list.next(view, job))
    add(view, job);
  revisions_ = state.revisions;
}

void JobQueue::add(const Snapshot& view, store::Ref<table::JobRecord> record) {
  WaitingJob read{.job = read_job(view, record),
                  .revision = view.get(record).revision,
                  .precedence = INT32_MAX};
  const auto queue = table::queue_of(view, read.job.members[0].request.app);
  const std::string path = queue ? key_of(view, queue) : "";
  for (const JobMember& member : read.job.members) {
    if (member.count > 0) read.precedence = std::min(read.precedence, member.request.precedence);
  }
  const std::string key = line_key(read.job);
  read.job.options.job = read.job.name;

  drop(read.job.name);
  const auto [line, fresh] = queues_[path].try_emplace(key, JobLine{path, key});
  if (fresh) measure(read.job, line->second);
  read.line = &line->second;
  WaitingJob& waiter = jobs_[read.job.name];
  waiter = std::move(read);
  waiter.line->by_turn.insert(&waiter);
  waiter.line->by_age.insert(&waiter);
}

void JobQueue::drop(const std::string& name) {
  const auto found = jobs_.find(name);
  if (found == jobs_.end()) return;
  JobLine& line = *found->second.line;
  line.by_turn.erase(&found->second);
  line.by_age.erase(&found->second);
  jobs_.erase(found);
  if (!line.by_turn.empty()) return;
  const auto lines = queues_.find(line.queue);
  lines->second.erase(lines->second.find(line.key));
  if (lines->second.empty()) queues_.erase(lines);
}

}  // namespace berth::engine
