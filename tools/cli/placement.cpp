// These subcommands place containers, now or when their turn comes, and move those that run.

#include <berth/producer.hpp>

#include <utility>

#include "command.hpp"

namespace berth::tools {
namespace {

// Returns the devices as "gpu=0+1".
std::string devices_text(const DeviceIndexes& devices) {
  std::vector<std::string> resources;
  for (const auto& [name, indexes] : devices) {
    std::string& text = resources.emplace_back(name);
    for (const auto& index : indexes)
      text += fmt::format("{}{}", index == indexes[0] ? '=' : '+', index);
  }
  return joined(resources);
}

// The text is "worker=8", for the members that have that tag, or "8", for all.
void set_min_count(std::string_view text, std::vector<Member>& gang) {
  const std::size_t equals = text.rfind('=');
  const bool names_tag = equals != std::string_view::npos;
  const std::string_view tag = names_tag ? text.substr(0, equals) : "";
  const std::size_t least = whole_number(names_tag ? text.substr(equals + 1) : text, UINT32_MAX);
  bool found = false;
  for (Member& member : gang) {
    if (names_tag && std::ranges::count(member.request.request().tags, tag) == 0) continue;
    member.min_count = least;
    found = true;
  }
  if (!found) refuse(fmt::format("--min-count: no entry of the spec has the tag '{}'", tag));
}

void print_placed(const Outcome& outcome, bool dry_run) {
  if (!outcome.placed()) return print_lines(outcome.explanation());
  TextTable table{{"ID", "NODE", "TAGS", "DEVICES?"}};
  for (const Allocation& each : outcome.allocations)
    table.add({each.id, each.node, joined(each.tags), devices_text(each.devices)});
  table.print();
  fmt::print("{} {}{}\n", styled(Style::green, dry_run ? "Would place" : "Placed"),
             counted(outcome.allocations.size(), "container"),
             outcome.evicted.empty() ? "" : ", evicting " + shortened(outcome.evicted));
}

Strategy parse_strategy(const std::string& text) {
  if (text == "first-fit") return Strategy::first_fit;
  if (text == "pack") return Strategy::pack;
  if (text == "balance") return Strategy::balance;
  if (text == "least-waste") return Strategy::least_waste;
  refuse("'" + text + "' is not like first-fit, pack, balance or least-waste");
}

// Adds the options of a request that only a placement looks at.
void add_preferences(Command& command, Request& request) {
  command.add("--strategy NAME", "first-fit (the default), pack, balance or least-waste",
              [&](const std::string& text) { request.strategy = parse_strategy(text); });
  command.add("--prefer EXPRESSION", "Take nodes where this holds, if any fit",
              [&](const std::string& text) { request.prefer.push_back({.expression = text}); });
  command.add("--soft-spread SCOPE:TAG,...", "Take the emptiest domain that has room",
              [&](const std::string& text) {
                read_value(text, request.spread);
                request.spread.back().soft = true;
              });
  command.flag("--guard", "Its `notin` and `at-most` terms also bind newcomers", request.guard);
}

// The arguments that `place` and `submit` share.
struct GangArguments {
  explicit GangArguments(Command& command) {
    command.add("SPEC", "TAG(COUNT),EXPRESSION entries, separated by colons", spec);
    command.add_request(common);
    command.require("--app");
    add_preferences(command, common);
    command.add("--within SCOPE", "Keep the gang in one domain, such as one rack", options.within);
    command.add("--compact SCOPE,...", "Keep it as close as it can be; the narrowest scope first",
                options.compact);
    command.add("--min-count [TAG=]N,...", "Place as many as fit, and at least N", min_counts);
    command.add("--lease-ms MS", "Release them after this, unless confirmed",
                [&](const std::string& text) {
                  options.lease = std::chrono::milliseconds{whole_number(text, UINT32_MAX)};
                });
    command.add("--evict ID,...", "Release these if, and only if, it succeeds", options.evict);
    command.add("--precedence N", "Its own: the higher may preempt the lower (0)",
                common.precedence);
    command.flag("--preempt", "If it does not fit, evict what has a lower precedence",
                 options.preempt);
    command.add("--may-evict ID,...", "If it does not fit, evict what it must of these",
                options.may_evict);
    command.add("--ids ID,...", "One for each container. A repeat then changes nothing", ids);
    command.add("--node NODE", "Take this node, if it passes", node);
    command.flag("--dry-run", "Show what it would do, and change nothing", options.dry_run);
    command.add("--job NAME", "Make it a job, which is evicted whole or not at all", options.job);
    command.add("--limit TIME", "How long it may run, such as 2h. Shorter jobs go first",
                options.limit);
  }

  [[nodiscard]] std::vector<Member> gang(Scheduler& scheduler) const {
    auto members = scheduler.prepare_spec(spec, common, ids);
    for (Member& member : members) member.node = node;
    for (const auto& text : min_counts) set_min_count(text, members);
    for (const Member& member : members) print_warnings(member.request.warnings());
    return members;
  }

  std::string spec;
  std::vector<std::string> min_counts;
  std::vector<std::string> ids;
  std::string node;
  Request common;
  PlaceOptions options;
};

Status run_place(TableCommand& command) {
  GangArguments given(command);  // NOLINT(misc-const-correctness): parsing fills it
  command.parse();

  Scheduler scheduler{command.open(given.options.dry_run, given.common.app)};
  const Outcome outcome = scheduler.place(given.gang(scheduler), given.options);
  command.json ? print(to_json(outcome)) : print_placed(outcome, given.options.dry_run);
  return done_if(outcome.placed());
}

Status run_submit(TableCommand& command) {
  GangArguments given(command);  // NOLINT(misc-const-correctness): parsing fills it
  command.require("--job");
  command.parse();

  const Table table = command.open(given.options.dry_run, given.common.app);
  Scheduler scheduler{table};
  const Job job{given.options.job.value_or(""), job_members(given.gang(scheduler)), given.options};
  return command.report(
      reply(Producer(table).submit(job).version),
      (job.options.dry_run ? "Would submit the job " : "Submitted the job ") + job.name);
}

void print_scheduled(const Scheduled& scheduled, bool dry_run) {
  for (const auto& [job, allocations, evicted] : scheduled.started) {
    auto nodes = transformed(allocations, &Allocation::node);
    sort_unique(nodes);
    fmt::print("{} {} on {}{}\n", styled(Style::green, dry_run ? "Would start" : "Started"),
               printable(job), shortened(nodes),
               evicted.empty() ? "" : ", evicting " + shortened(evicted));
  }
  if (!scheduled.items.empty()) {
    fmt::print("{} {}\n", styled(Style::green, dry_run ? "Would grant" : "Granted"),
               counted(scheduled.items.size(), "container"));
  }
  for (const Reservation& each : scheduled.reserved) {
    fmt::print("Holding room on {} for {}{}\n", counted(each.nodes().size(), "node"),
               printable(each.job), each.at ? ", which fits " + time_from_now(*each.at) : "");
  }
}

Status run_schedule(TableCommand& command) {
  ScheduleOptions options;
  bool follows = false;
  command.flag("--reclaim", "Let a job within its queue's guarantee evict borrowers",
               options.reclaim);
  command.flag("--follow", "Go on, whenever the table changes", follows);
  command.add("--overdue TIME", "A job that has waited longer goes first (2d)", options.overdue);
  command.flag("--dry-run", "Show what would start, and change nothing", options.dry_run);
  command.exclusive({"--follow", "--dry-run"});
  command.parse();

  const Table table = command.open(options.dry_run);
  Scheduler scheduler{table};
  std::vector<std::string> holders_shown;
  do {
    const Version seen = table.version();
    const Scheduled scheduled = scheduler.schedule(options);
    const auto holders = transformed(scheduled.reserved, &Reservation::job);
    const bool has_served = !scheduled.started.empty() || !scheduled.items.empty();
    const bool is_news = std::exchange(holders_shown, holders) != holders || has_served;
    if (is_news || (command.json && !follows))
      command.json ? print(to_json(scheduled)) : print_scheduled(scheduled, options.dry_run);
    if (!command.json && !follows && !has_served) print("Nothing can start");
    flush_output();
    // Time alone makes a job overdue and ends a locality wait.
    if (follows) table.wait(seen, std::chrono::seconds(1));
  } while (follows && !output_is_closed());
  return Status::done;
}

void print_moves(const Moves& moves, bool dry_run) {
  TextTable moved{{"ID", "FROM", "TO"}};
  for (const auto& [id, from, to] : moves.moves) moved.add({id, from, to});
  if (!moves.moves.empty()) moved.print();
  TextTable stuck{{"STUCK", "WHY"}};
  for (const auto& [id, reasons] : moves.stuck) stuck.add({id, reasons_text(reasons)});
  if (!moves.stuck.empty()) stuck.print();
  fmt::print("{} {}{}\n", styled(Style::green, dry_run ? "Would move" : "Moved"),
             counted(moves.moves.size(), "container"),
             moves.stuck.empty()
                 ? ""
                 : styled(Style::red, fmt::format("; {} stuck", grouped(moves.stuck.size()))));
  if (!moves.finished)
    fmt::print("{}: run it again, or raise --time-limit\n", styled(Style::red, "Out of time"));
}

// Adds the options that `drain` and `rebalance` share, and then runs `plan`.
template <class Options>
Status run_moves(TableCommand& command, Options& options,
                 Moves (Scheduler::*plan)(const Options&)) {
  command.add("--time-limit TIME", "Plan for no longer than this: 1m by default",
              options.time_limit);
  command.flag("--dry-run", "Show the moves, and change nothing", options.dry_run);
  command.parse();

  Scheduler scheduler{command.open(options.dry_run)};
  const Moves moves = with_progress([&] { return (scheduler.*plan)(options); });
  command.json ? print(to_json(moves)) : print_moves(moves, options.dry_run);
  return done_if(moves.stuck.empty() && moves.finished);
}

Status run_move(TableCommand& command) {
  std::string id;
  MoveOptions options;
  command.add("ID", "The allocation", id);
  command.add("[NODE]", "Where to; by default, the best of the other nodes", options.node);
  command.flag("--dry-run", "Show where it would go, and change nothing", options.dry_run);
  command.parse();

  const Outcome outcome = Scheduler{command.open(options.dry_run)}.move(id, options);
  if (command.json) {
    print(to_json(outcome));
  } else if (outcome.placed()) {
    fmt::print("{} {} to {}\n", styled(Style::green, options.dry_run ? "Would move" : "Moved"),
               printable(id), printable(outcome.allocations[0].node));
  } else {
    print_lines(outcome.explanation());
  }
  return done_if(outcome.placed());
}

Status run_drain(TableCommand& command) {
  DrainOptions options;
  command.add("[NODE]", "The node to empty", options.node);
  command.add("--rack RACK", "Empty every node of this rack instead", options.rack);
  return run_moves(command, options, &Scheduler::drain);
}

Goal parse_goal(std::string_view text) {
  if (text == "violations") return Goal::violations;
  if (text == "pack") return Goal::pack;
  refuse(fmt::format("'{}' is neither violations nor pack", text));
}

Status run_rebalance(TableCommand& command) {
  RebalanceOptions options;
  command.add("--goal GOAL", "violations, to mend broken constraints; or pack, to empty nodes",
              [&](const std::string& text) { options.goal = parse_goal(text); });
  command.require("--goal");
  command.add("--max-moves N", "Move no more containers than this",
              [&](const std::string& text) { options.max_moves = whole_number(text, UINT32_MAX); });
  return run_moves(command, options, &Scheduler::rebalance);
}

const Subcommands placement_commands{
    {"place", run_place, "Place a gang of containers: all of them or none",
     "berth place prod 'zk(3),notin,node,zk:hbase(5),in,rack,zk' --app hbase\n"
     "berth place prod 'web(20)' --app shop --resources cpu=2 --spread rack:web --dry-run\n"
     "berth place prod 'worker(32)' --app train --resources gpu=8 --within rack --min-count 8\n"
     "berth place prod 'api(2)' --app shop --resources cpu=8 --precedence 10 --preempt"},
    {"submit", run_submit, "Leave a job to wait its turn",
     "berth submit prod 'worker(16)' --app train --resources gpu=8 --job llama --limit 2h"},
    {"schedule", run_schedule, "Start waiting jobs, and grant resource requests",
     "berth schedule prod\n"
     "berth schedule prod --reclaim --follow"},
    {"move", run_move, "Place a container again, on another node",
     "berth move prod web-3 --dry-run\n"
     "berth move prod web-3 n17"},
    {"drain", run_drain, "Cordon a node or a rack, and move what can move",
     "berth drain prod n17 --dry-run\n"
     "berth drain prod --rack /r1"},
    {"rebalance", run_rebalance, "Move containers to mend constraints, or to empty nodes",
     "berth rebalance prod --goal violations\n"
     "berth rebalance prod --goal pack --max-moves 100 --dry-run"}};

}  // namespace
}  // namespace berth::tools
