// This subcommand serves what waits.

#include <berth/operations.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "command.hpp"
#include "input.hpp"
#include "request_options.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

void print_scheduled(const Scheduled& scheduled, bool dry_run) {
  for (const auto& [job, allocations, evicted] : scheduled.started) {
    std::vector<std::string> nodes(allocations.size());
    std::ranges::transform(allocations, nodes.begin(), &Allocation::node);
    std::ranges::sort(nodes);
    nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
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

bool has_served(const Scheduled& scheduled) {
  return !scheduled.started.empty() || !scheduled.items.empty();
}

Status run_schedule(TableCommand& command) {
  ScheduleOptions options;
  bool follows = false;
  command.flag("--reclaim", "Let a job within its queue's guarantee evict borrowers",
               options.reclaim);
  command.flag("--follow", "Go on, whenever the table changes", follows);
  command.add("--overdue TIME", "A job that has waited longer goes first (2d)",
              [&](const std::string& text) { options.overdue = duration_in(text); });
  command.flag("--dry-run", "Show what would start, and change nothing", options.dry_run);
  command.exclusive({"--follow", "--dry-run"});
  command.parse();

  const Table table = command.open(options.dry_run);
  Scheduler scheduler{table};
  std::vector<std::string> holders_shown;
  do {
    const Version seen = table.version();
    const Scheduled scheduled = scheduler.schedule(options);
    std::vector<std::string> holders(scheduled.reserved.size());
    std::ranges::transform(scheduled.reserved, holders.begin(), &Reservation::job);
    const bool is_news = std::exchange(holders_shown, holders) != holders || has_served(scheduled);
    if (command.json ? is_news || !follows : is_news)
      command.json ? print(to_json(scheduled)) : print_scheduled(scheduled, options.dry_run);
    if (!command.json && !follows && !has_served(scheduled)) print("Nothing can start");
    flush_output();
    // Time alone makes a job overdue and ends a locality wait.
    if (follows) table.wait(seen, std::chrono::seconds(1));
  } while (follows && !output_is_closed());
  return Status::done;
}

const Subcommand schedule_command{"schedule", run_schedule,
                                  "Start waiting jobs, and grant resource requests",
                                  "berth schedule prod\n"
                                  "berth schedule prod --reclaim --follow"};

}  // namespace
}  // namespace berth::tools
