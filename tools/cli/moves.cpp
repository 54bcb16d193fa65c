// The subcommands that move what already runs.

#include <berth/error.hpp>
#include <berth/operations.hpp>

#include <fmt/core.h>

#include "progress_line.hpp"
#include "table_command.hpp"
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
  if (json) {
    fmt::print("{}\n", to_json(moves));
  } else {
    print_moves(moves, dry_run);
  }
  return moves.stuck.empty() ? Status::done : Status::no;
}

class MoveOne final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("ID", "The allocation", id_);
    arguments.add("[NODE]", "Where to; by default, the best of the other nodes", options_.node);
    arguments.flag("--dry-run", "Show where it would go, and change nothing", options_.dry_run);
  }

  Status run() override {
    const Outcome outcome = Scheduler{attach(options_.dry_run)}.move(id_, options_);
    if (json) {
      fmt::print("{}\n", to_json(outcome));
    } else if (outcome.placed()) {
      fmt::print("{} {} to {}\n", styled(Style::green, options_.dry_run ? "Would move" : "Moved"),
                 printable(id_), printable(outcome.allocations[0].node));
    } else {
      print_lines(outcome.explanation());
    }
    return outcome.placed() ? Status::done : Status::no;
  }

  std::string id_;
  MoveOptions options_;
};

class Drain final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("[NODE]", "The node to empty", options_.node);
    arguments.add("--rack RACK", "Empty every node of this rack instead", options_.rack);
    arguments.flag("--dry-run", "Show the moves, and change nothing", options_.dry_run);
  }

  Status run() override {
    Scheduler scheduler{attach(options_.dry_run)};
    return report_moves(with_progress([&] { return scheduler.drain(options_); }), options_.dry_run,
                        json);
  }

  DrainOptions options_;
};

Goal parse_goal(std::string_view text) {
  if (text == "violations") return Goal::violations;
  if (text == "pack") return Goal::pack;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("'{}' is neither violations nor pack", text));
}

class Rebalance final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("--goal GOAL", "violations, to mend broken constraints; or pack, to empty nodes",
                  [this](const std::string& text) { options_.goal = parse_goal(text); });
    arguments.require("--goal");
    arguments.add(
        "--max-moves N", "Move no more containers than this",
        [this](const std::string& text) { options_.max_moves = whole_number(text, UINT32_MAX); });
    arguments.flag("--dry-run", "Show the moves, and change nothing", options_.dry_run);
  }

  Status run() override {
    Scheduler scheduler{attach(options_.dry_run)};
    return report_moves(with_progress([&] { return scheduler.rebalance(options_); }),
                        options_.dry_run, json);
  }

  RebalanceOptions options_;
};

const Subcommand<MoveOne> move_one{"move", "Place a container again, on another node",
                                   "berth move prod web-3 --dry-run\n"
                                   "berth move prod web-3 n17"};
const Subcommand<Drain> drain{"drain", "Cordon a node or a rack, and move what can move",
                              "berth drain prod n17 --dry-run\n"
                              "berth drain prod --rack /r1"};
const Subcommand<Rebalance> rebalance{"rebalance",
                                      "Move containers to mend constraints, or to empty nodes",
                                      "berth rebalance prod --goal violations\n"
                                      "berth rebalance prod --goal pack --max-moves 100 --dry-run"};

}  // namespace
}  // namespace berth::tools
