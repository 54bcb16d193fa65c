// These subcommands store and remove constraints, quotas and budgets.

#include <berth/producer.hpp>

#include "command.hpp"

namespace berth::tools {
namespace {

constexpr const char* remove_help = "Remove it instead";

// Leaving out `what` by mistake must not remove the rule.
void require_one_of(bool removes, bool is_given, const std::string& what) {
  if (is_given == removes) refuse("give either " + what + " or --remove");
}

Status run_constraint(TableCommand& command) {
  Constraint constraint;
  bool removes = false;
  command.flag("--remove", remove_help, removes);
  command.add("[EXPRESSION]", "What must hold", constraint.expression);
  // An unset variable in a script must not turn into a rule for the whole cluster.
  command.add("--app APP", "Whose requests it binds (default: everyone's)",
              [&](const std::string& app) {
                if (app.empty()) refuse("it cannot be empty");
                constraint.app = app;
              });
  command.add("--source-tags TAG,...", "Bind only the requests that have all these",
              constraint.source_tags);
  command.add("--name NAME", "Tells it from others of that application and those tags",
              constraint.name);
  command.parse();

  require_one_of(removes, !constraint.expression.empty(), "an expression");
  const Table table = command.open_to_write(constraint.app);
  if (removes) {
    const auto change = Producer(table).remove_constraint(constraint);
    return command.report(
        reply(change.version).field("removed", change.existed),
        change.existed ? "Removed the constraint" : "There was no such constraint");
  }
  const auto change = Producer(table).put_constraint(constraint);
  print_warnings(change.warnings);
  return command.report(
      reply(change.version).field("replaced", change.existed).field("warnings", change.warnings),
      change.existed ? "Replaced the constraint" : "Stored the constraint");
}

Command::Reader into_size(Resources& amounts, std::optional<Quantity>& percent) {
  return [&](const std::string& text) {
    if (!text.ends_with('%') || text.find('=') != std::string::npos)
      return read_value(text, amounts);
    percent = Quantity(text.substr(0, text.size() - 1));
  };
}

Status run_quota(TableCommand& command) {
  Quota quota;
  bool removes = false;
  command.flag("--remove", remove_help, removes);
  command.add("NAME", "The quota", quota.name);
  command.add("--resources NAME=N,...", "The most that may be held; for a queue, also as 25%",
              into_size(quota.resources, quota.resources_percent));
  command.add("--guaranteed NAME=N,...", "What a queue can count on, likewise",
              into_size(quota.guaranteed, quota.guaranteed_percent));
  command.add("--app APP", "By this application", quota.app);
  command.add("--app-tag TAG", "By the applications with this tag, together", quota.app_tag);
  command.add("--queue QUEUE", "By those in this queue and below it, together", quota.queue);
  command.parse();

  const bool has_size = !quota.resources.empty() || !quota.guaranteed.empty() ||
                        quota.resources_percent || quota.guaranteed_percent;
  require_one_of(removes, has_size, "--resources");
  Producer producer(command.open_to_write(quota.app));
  return command.report(
      reply(removes ? producer.remove_quota(quota.name) : producer.put_quota(quota)),
      (removes ? "There is now no quota " : "Stored the quota ") + quota.name);
}

Status run_budget(TableCommand& command) {
  Budget budget;
  std::optional<std::uint32_t> min_running;
  bool removes = false;
  command.flag("--remove", remove_help, removes);
  command.add("NAME", "The budget", budget.name);
  command.add("[TARGET]", "The containers that it covers: a tag, or '[app=db]'", budget.target);
  command.add("--min-running N", "How many of them must keep running", min_running);
  command.flag("--strict", "Never break it, even as a last resort", budget.strict);
  command.parse();

  require_one_of(removes, !budget.target.empty() && min_running, "a target with --min-running,");
  budget.min_running = min_running.value_or(0);
  Producer producer(command.open_to_write());
  return command.report(
      reply(removes ? producer.remove_budget(budget.name) : producer.put_budget(budget)),
      (removes ? "There is now no budget " : "Stored the budget ") + budget.name);
}

const Subcommands policy_commands{
    {"constraint", run_constraint, "Store a constraint for an application, or for all",
     "berth constraint prod 'at-most,node,all/*,30' --name density\n"
     "berth constraint prod --name density --remove"},
    {"quota", run_quota, "Cap what some applications hold",
     "berth quota prod night --app batch --resources cpu=400,gpu=16\n"
     "berth quota prod research --queue root.research --guaranteed 25%"},
    {"budget", run_budget, "Keep some containers running through preemptions and moves",
     "berth budget prod quorum '[app=db]' --min-running 2 --strict"}};

}  // namespace
}  // namespace berth::tools
