// These subcommands each change what a table holds: allocations, nodes, scopes, constraints,
// quotas and budgets.

#include <berth/producer.hpp>

#include "command.hpp"

namespace berth::tools {
namespace {

Status release_job(const TableCommand& command, const Table& table, const std::string& job) {
  Released gone;
  bool has_changed = false;
  table.batch([&] {
    const Version before = table.version();
    gone = Producer(table).release_job(job);
    has_changed = gone.version != before;
  });
  if (!has_changed) print_warnings({"there is no job " + quote(job)});
  return command.report(reply(gone.version).field("released", gone.ids),
                        has_changed && gone.ids.empty()
                            ? "Withdrew the job " + job
                            : "Released " + counted(gone.ids.size(), "container"));
}

Status run_release(TableCommand& command) {
  std::vector<std::string> ids;
  std::string job;
  command.add("[ID...]", "The allocations. An unknown one is harmless", ids);
  command.add("--job JOB", "All of this job instead. One that waits is withdrawn", job);
  command.parse();
  if (ids.empty() == job.empty()) refuse("give either ids or --job");

  const Table table = command.open_to_write();
  if (!job.empty()) return release_job(command, table, job);
  std::vector<std::string> released;
  std::vector<std::string> warnings;
  const Version version = table.batch([&] {
    for (const auto& id : ids) {
      const bool is_known = !Producer(table).release(id).ids.empty();
      is_known ? released.push_back(id) : warnings.push_back("there is no allocation " + quote(id));
    }
  });
  print_warnings(warnings);
  return command.report(reply(version).field("released", released),
                        "Released " + counted(released.size(), "container"));
}

Status run_confirm(TableCommand& command) {
  std::vector<std::string> ids;
  command.add("ID...", "The allocations. If one has expired, none is confirmed", ids);
  command.parse();

  const Table table = command.open_to_write();
  const Version version = table.batch([&] {
    for (const auto& id : ids) Producer(table).confirm(id);
  });
  return command.report(reply(version), "Confirmed " + counted(ids.size(), "container"));
}

// An empty value clears the field.
template <class Field>
Command::Reader clearable(std::optional<Field>& field) {
  return [&field](const std::string& text) {
    if (!field) field.emplace();
    if (!text.empty()) read_value(text, *field);
  };
}

Status run_update(TableCommand& command) {
  AllocationUpdate update;
  command.add("ID", "The allocation", update.id);
  command.add("--tags TAG,...", "All its tags, or '' for none", clearable(update.tags));
  command.add("--labels KEY=VALUE,...", "All its labels", clearable(update.labels));
  command.add("--resources NAME=N,...", "All that it holds", clearable(update.resources));
  command.add("--precedence N", "The higher may preempt the lower", update.precedence);
  command.parse();

  return command.report(reply(Producer(command.open_to_write()).update(update)),
                        "Updated " + update.id);
}

template <bool Schedulable>
Status run_cordon(TableCommand& command) {
  std::vector<std::string> nodes;
  command.add("NODE...", "The nodes. What runs on them stays", nodes);
  command.parse();

  const Table table = command.open_to_write();
  const Version version = table.batch([&] {
    for (const auto& name : nodes) {
      // An update would create a node that is missing.
      if (!table.node(name)) refuse("there is no node '" + name + "'", ErrorCode::not_found);
      Producer(table).update_node({.name = name, .schedulable = Schedulable});
    }
  });
  return command.report(
      reply(version), (Schedulable ? "Uncordoned " : "Cordoned ") + counted(nodes.size(), "node"));
}

Status run_level(TableCommand& command) {
  Level level;
  command.add("NAME", "The scope's name in expressions. It cannot be changed or removed",
              level.name);
  command.add("LABEL", "The node label whose values are its domains", level.label);
  command.parse();

  const Version version = Producer(command.open_to_write()).put_level(level);
  return command.report(reply(version), fmt::format("Declared the scope {}, by the label {}",
                                                    level.name, level.label));
}

Status run_partition(TableCommand& command) {
  std::string name;
  bool is_shared = false;
  command.add("NAME", "The partition", name);
  command.flag("--shared", "Open it to requests that do not name it", is_shared);
  command.parse();

  const Version version =
      Producer(command.open_to_write()).put_partition({.name = name, .exclusive = !is_shared});
  return command.report(reply(version), "Declared the partition " + name);
}

template <Released (Producer::*Erase)(std::string_view)>
Status run_remove(TableCommand& command) {
  std::string name;
  command.add("NAME", "Its name", name);
  command.parse();

  const Table table = command.open_to_write(Erase == &Producer::remove_application ? name : "");
  const Released gone = (Producer(table).*Erase)(name);
  return command.report(reply(gone.version).field("released", gone.ids),
                        "Released " + counted(gone.ids.size(), "container"));
}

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

const Subcommands update_commands{
    {"release", run_release, "End containers, and free what they hold",
     "berth release prod web-3\nberth release prod --job llama"},
    {"confirm", run_confirm, "End the leases of containers, and keep them",
     "berth confirm prod web-3"},
    {"update", run_update, "Change a container where it is",
     "berth update prod web-3 --labels app=web,version=v2"},
    {"cordon", run_cordon<false>, "Keep new containers off nodes", "berth cordon prod n17"},
    {"uncordon", run_cordon<true>, "Let new containers onto nodes again",
     "berth uncordon prod n17"},
    {"level", run_level, "Declare a scope beside node and rack",
     "berth level prod zone topology.kubernetes.io/zone"},
    {"partition", run_partition, "Declare a partition", "berth partition prod gpu"},
    {"remove", "Remove a node or an application, with its containers",
     "berth remove node prod n17"},
    {"remove node", run_remove<&Producer::remove_node>,
     "Remove a node, and release what runs on it", "berth remove node prod n17"},
    {"remove app", run_remove<&Producer::remove_application>,
     "Remove an application, with its containers, constraints and requests",
     "berth remove app prod shop"},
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
