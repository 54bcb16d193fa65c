#include <berth/scheduler.hpp>

#include <fmt/core.h>

#include <random>

#include "explain.hpp"
#include "internals.hpp"
#include "mover.hpp"
#include "table/records/nodes.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using detail::Internals;
using store::Snapshot;

enum class Names : std::uint8_t { now, when_asked };

// Notes which state of which table the answer is about. A batch's changes to nodes may never be
// committed, so after one the names cannot be looked up later.
void label(NodeSet& nodes, const Table& handle, const Snapshot& view, Names names) {
  auto& answer = Internals::of(nodes);
  const table::SharedTable& table = Internals::of(handle);
  if (!answer.table || &Internals::of(*answer.table) != &table) answer.table = handle;
  answer.version = answer.committed_version = table.version_of(view);
  answer.names.reset();
  answer.position = view.position();
  if (!view.is_commit()) {
    const Snapshot committed = view.last_commit();
    if (table::nodes_stamp(committed) != table::nodes_stamp(view)) names = Names::now;
    if (names == Names::when_asked) answer.committed_version = committed.version();
    answer.position = committed.is_commit() ? std::optional(committed.position()) : std::nullopt;
  }
  if (names == Names::now) answer.names = answer.read_names(view, SIZE_MAX);
}

// Calls `reader(view, query)` with the query refreshed.
template <class Reader>
auto read_for(auto& scheduler, const PreparedRequest& request, const Reader& reader) {
  const table::SharedTable& table = Internals::of(scheduler.table);
  engine::Query& query = Internals::of(request, scheduler);
  return table.read_at_length([&](const Snapshot& view) {
    query.refresh(view);
    return reader(view, query);
  });
}

void deal_ids(const std::vector<std::string>& ids, std::vector<Member>& gang) {
  std::size_t containers = 0;
  for (const Member& member : gang) containers += member.count;
  if (ids.size() != containers)
    refuse(fmt::format("{} ids for the spec's {} containers", ids.size(), containers));
  const std::string* next = ids.data();
  for (Member& member : gang) {
    member.ids.assign(next, next + member.count);
    next += member.count;
  }
}

std::vector<engine::Probe> probes_for(const std::vector<Count>& counts,
                                      const engine::Query& query) {
  const auto& levels = query.policies().levels;
  return transformed(counts, [&](const Count& count) {
    auto term = constraint::parse_target(count.scope, count.tag, {.levels = levels});
    engine::resolve_namespace(term, query.request().app);
    return engine::Probe(term, levels);
  });
}

}  // namespace

PreparedRequest::PreparedRequest(std::shared_ptr<State> state) : state_(std::move(state)) {}

const Request& PreparedRequest::request() const noexcept {
  return state_->query.request();
}

const std::vector<std::string>& PreparedRequest::warnings() const noexcept {
  return state_->query.merged().warnings;
}

Scheduler::Scheduler(Table table, const SchedulerOptions& options)
    : state_(std::make_unique<State>(std::move(table), options,
                                     options.seed ? *options.seed : std::random_device()())) {}

Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

PreparedRequest Scheduler::prepare(const Request& request) {
  engine::Cache& cache = state_->runner.evaluator().cache();
  PreparedRequest prepared(std::make_shared<PreparedRequest::State>(request, cache));
  read_for(*state_, prepared, [&](const Snapshot& view, const engine::Query& query) {
    state_->runner.evaluator().reserve(view, query.plan());
  });
  return prepared;
}

PreparedRequest Scheduler::prepare_cached(const Request& request) {
  engine::Cache& cache = state_->runner.evaluator().cache();
  return PreparedRequest(
      cache.get<PreparedRequest::State>([&] { return prepare(request).state_; }, request));
}

std::vector<Member> Scheduler::prepare_spec(std::string_view spec, const Request& common,
                                            const std::vector<std::string>& ids) {
  const auto levels = Internals::of(state_->table).read(engine::level_names);
  // The expression is parsed alone first, so that an error points into the caller's own text.
  if (!common.expression.empty())
    constraint::parse_expression(common.expression, {.levels = levels});
  std::vector<Member> members;
  for (const auto& entry : constraint::parse_spec(spec, {.levels = levels}).entries) {
    Request request = common;
    request.tags.push_back(entry.tag);
    if (!request.expression.empty() && !entry.expression.empty()) request.expression += ':';
    request.expression += entry.expression;
    members.push_back({.request = prepare(request), .count = entry.count});
  }
  if (!ids.empty()) deal_ids(ids, members);
  return members;
}

void Scheduler::query(const PreparedRequest& request, NodeSet& nodes) {
  query({&request, 1}, {&nodes, 1});
}

void Scheduler::query_with_names(const PreparedRequest& request, NodeSet& nodes) {
  read_for(*state_, request, [&](const Snapshot& view, const engine::Query& query) {
    state_->runner.run(view, {.plan = &query.plan(), .answer = &Internals::of(nodes).slots});
    label(nodes, state_->table, view, Names::now);
  });
}

void Scheduler::query(std::span<const PreparedRequest> requests, std::span<NodeSet> answers) {
  if (requests.size() != answers.size()) refuse("a batch needs one NodeSet for each request");
  Internals::of(state_->table).read([&](const Snapshot& view) {
    state_->tasks.clear();
    for (std::size_t i = 0; i < requests.size(); ++i) {
      engine::Query& query = Internals::of(requests[i], *state_);
      query.refresh(view);
      state_->tasks.push_back({.plan = &query.plan(), .answer = &Internals::of(answers[i]).slots});
    }
    state_->runner.run(view, state_->tasks);
    for (NodeSet& answer : answers) label(answer, state_->table, view, Names::when_asked);
  });
}

TopNodes Scheduler::top(const PreparedRequest& request, std::size_t most) {
  return read_for(*state_, request, [&](const Snapshot& view, const engine::Query& query) {
    static const engine::RankKey zero =
        std::make_shared<engine::ScorePlan>(score::Formula(), engine::Levels());
    const engine::RankingPlan& ranking = query.ranking();
    const engine::RankKey& key = ranking.score ? ranking.keys[*ranking.score] : zero;
    state_->runner.evaluator().bind(state_->binding, view, query.plan());
    const auto best = state_->ranker.top(state_->binding, {{&key, 1}, query.request().resources},
                                         most, state_->slots);
    TopNodes found{.version = Internals::of(state_->table).version_of(view),
                   .count = engine::count_bits(state_->slots)};
    for (const engine::Scored each : best) {
      found.nodes.push_back(key_of(view, table::node_at(view, each.slot)));
      found.scores.push_back(each.score);
    }
    return found;
  });
}

Explanation Scheduler::explain(const PreparedRequest& request, std::string_view node) {
  return read_for(*state_, request, [&](const Snapshot& view, const engine::Query& query) {
    Explanation explanation = engine::explain(state_->runner.evaluator(), view, query, node);
    engine::QuotaCheck(view).add(query.request()).add_to(explanation);
    engine::BudgetCheck(view).add_to(explanation);
    explanation.version = Internals::of(state_->table).version_of(view);
    return explanation;
  });
}

std::vector<std::optional<Reason>> Scheduler::objections(const PreparedRequest& request,
                                                         std::span<const std::string> nodes) {
  return read_for(*state_, request, [&](const Snapshot& view, const engine::Query& query) {
    return engine::objections(state_->runner.evaluator(), view, query, nodes);
  });
}

void Scheduler::view_columns(const PreparedRequest& request, const std::vector<Count>& counts,
                             Columns& columns) {
  check_limit("counts", counts.size(), limits::counts);
  const table::SharedTable& table = Internals::of(state_->table);
  read_for(*state_, request, [&](const Snapshot& view, const engine::Query& query) {
    const auto probes = probes_for(counts, query);
    state_->runner.run(view, {.plan = &query.plan(), .answer = &state_->slots});
    auto& filled = Internals::of(columns);
    filled.read(state_->runner.evaluator(), view, table.serial(), state_->slots, probes);
    filled.version = table.version_of(view);
  });
}

Outcome Scheduler::place(const PreparedRequest& request, std::size_t count,
                         const PlaceOptions& options) {
  const engine::Member member{.query = &Internals::of(request, *state_), .count = count};
  return state_->placer.place(Internals::of(state_->table), {&member, 1}, options);
}

Outcome Scheduler::place(const std::vector<Member>& gang, const PlaceOptions& options) {
  const auto members = transformed(gang, [&](const Member& member) {
    return engine::Member{.query = &Internals::of(member.request, *state_),
                          .count = member.count,
                          .ids = member.ids,
                          .node = member.node,
                          .spare = engine::spares_of(member.count, member.min_count)};
  });
  return state_->placer.place(Internals::of(state_->table), members, options);
}

Outcome Scheduler::move(std::string_view id, const MoveOptions& options) {
  return engine::move_container(state_->runner, Internals::of(state_->table),
                                state_->placer.chooser(), id, options);
}

Moves Scheduler::drain(const DrainOptions& options) {
  return engine::drain(state_->runner, Internals::of(state_->table), options,
                       state_->placer.budget());
}

Moves Scheduler::rebalance(const RebalanceOptions& options) {
  return engine::rebalance(state_->runner, Internals::of(state_->table), options);
}

Scheduled Scheduler::schedule(const ScheduleOptions& options) {
  auto [granted, started, reserved] =
      engine::serve(state_->jobs, state_->granter, Internals::of(state_->table), options);
  return {
      {granted.version, std::move(granted.allocations)}, std::move(started), std::move(reserved)};
}

Listing<JobState> Scheduler::jobs(std::string_view app) {
  return list(Internals::of(state_->table),
              [&](const Snapshot& view) { return engine::job_states(state_->jobs, view, app); });
}

std::vector<Reason> Scheduler::quotas_reached() const {
  return transformed(state_->granter.objections(), [](const auto& entry) { return entry.second; });
}

Listing<Pending> Scheduler::pending(std::string_view app) {
  return list(Internals::of(state_->table), [&](const Snapshot& view) {
    return engine::pending(state_->runner.evaluator(), state_->placer.chooser(), view, app);
  });
}

std::vector<JobMember> job_members(const std::vector<Member>& gang) {
  return transformed(gang, [](const Member& each) {
    return JobMember{each.request.request(), each.count, each.ids, each.node, each.min_count};
  });
}

std::string_view instruction_set() {
  return engine::kernels->instruction_set;
}

}  // namespace berth::inline BERTH_ABI
