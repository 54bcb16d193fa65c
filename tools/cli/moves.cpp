// The subcommands that move what already runs.

#include <berth/error.hpp>
#include <berth/operations.hpp>

#include <fmt/core.h>

#include "command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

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
}

Status report_moves(const Moves& moves, bool dry_run, bool json) {
  json ? print(to_json(moves)) : print_moves(moves, dry_run);
  return done_if(moves.stuck.empty());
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
  command.flag("--dry-run", "Show the moves, and change nothing", options.dry_run);
  command.parse();

  Scheduler scheduler{command.open(options.dry_run)};
  return report_moves(with_progress([&] { return scheduler.drain(options); }), options.dry_run,
                      command.json);
}

Goal parse_goal(std::string_view text) {
  if (text == "violations") return Goal::violations;
  if (text == "pack") return Goal::pack;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("'{}' is neither violations nor pack", text));
}

Status run_rebalance(TableCommand& command) {
  RebalanceOptions options;
  command.add("--goal GOAL", "violations, to mend broken constraints; or pack, to empty nodes",
              [&](const std::string& text) { options.goal = parse_goal(text); });
  command.require("--goal");
  command.add("--max-moves N", "Move no more containers than this",
              [&](const std::string& text) { options.max_moves = whole_number(text, UINT32_MAX); });
  command.flag("--dry-run", "Show the moves, and change nothing", options.dry_run);
  command.parse();

  Scheduler scheduler{command.open(options.dry_run)};
  return report_moves(with_progress([&] { return scheduler.rebalance(options); }), options.dry_run,
                      command.json);
}

const Subcommand move_command{"move", run_move, "Place a container again, on another node",
                              "berth move prod web-3 --dry-run\n"
                              "berth move prod web-3 n17"};
const Subcommand drain_command{"drain", run_drain,
                               "Cordon a node or a rack, and move what can move",
                               "berth drain prod n17 --dry-run\n"
                               "berth drain prod --rack /r1"};
const Subcommand rebalance_command{"rebalance", run_rebalance,
                                   "Move containers to mend constraints, or to empty nodes",
                                   "berth rebalance prod --goal violations\n"
                                   "berth rebalance prod --goal pack --max-moves 100 --dry-run"};

}  // namespace
}  // namespace berth::tools
