#include <berth/roles.hpp>

#include <sstream>

#include "command.hpp"

namespace berth::tools {
namespace {

struct ActionWords {
  RoleAction action;
  const char* mark;
  const char* planned;
  const char* done;
  Style style;
};

constexpr auto actions = std::to_array<ActionWords>({
    {RoleAction::add, "+", "to add", "added", Style::green},
    {RoleAction::update, "~", "to update", "updated", Style::yellow},
    {RoleAction::move, ">", "to move", "moved", Style::yellow},
    {RoleAction::remove, "-", "to remove", "removed", Style::red},
    {RoleAction::keep, "=", "to keep", "kept", Style::plain},
    {RoleAction::missing, "!", "missing", "missing", Style::red},
});

std::string whereabouts(const RoleInstance& instance) {
  if (instance.old_node.empty()) return instance.node.empty() ? "no node" : instance.node;
  const std::string arrow = instance.node.empty() ? "" : " -> " + instance.node;
  return fmt::format("{}{} ({})", instance.old_node, arrow, instance.why);
}

void print_group(const RoleGroupPlan& group) {
  const std::string cluster = group.cluster.empty() ? "" : group.cluster + " ";
  fmt::print("{}  {}\n", styled(Style::bold, printable(cluster + group.role + "/" + group.name)),
             group.config.empty() ? "(not in the document)" : printable(group.config));
  TextTable table;
  for (const RoleInstance& instance : group.instances) {
    const ActionWords& words = *std::ranges::find(actions, instance.action, &ActionWords::action);
    table.add({fmt::format("  {} {}", words.mark, to_string(instance.action)), instance.id,
               whereabouts(instance)},
              words.style);
  }
  table.print();
  if (group.shortfall) {
    std::istringstream lines((std::ostringstream{} << *group.shortfall).str());
    fmt::print("  why no more fit:\n");
    for (std::string line; std::getline(lines, line);) fmt::print("    {}\n", printable(line));
  }
  fmt::print("\n");
}

void print_plan_text(const RolePlan& plan, bool applied) {
  for (const auto& group : plan.groups) print_group(group);
  std::vector<std::string> totals;
  for (const ActionWords& words : actions) {
    std::size_t total = 0;
    for (const auto& group : plan.groups)
      total += std::ranges::count(group.instances, words.action, &RoleInstance::action);
    if (total > 0) totals.push_back(grouped(total) + " " + (applied ? words.done : words.planned));
  }
  fmt::print("{}\n", totals.empty() ? "no instances" : joined(totals, ", "));
}

template <bool applies>
Status run_roles(TableCommand& command) {
  std::string file;
  std::string app;
  command.add("FILE", "Role groups in YAML or JSON; - is standard input", file);
  command.add_encoding();
  command.add("--app APP", "The application that the instances belong to", app);
  command.require("--app");
  command.parse();

  const Roles roles(read_input(file), input_name(file));
  const Table table = command.open(!applies);
  const RolePlan plan = applies ? roles.apply(table, app) : roles.plan(table, app);
  print_warnings(plan.warnings);
  command.json ? print(to_json(plan, applies)) : print_plan_text(plan, applies);
  return done_if(plan.complete());
}

const Subcommands role_commands{
    {"roles", "Place an application's role groups from a document",
     "berth roles plan prod spark.yaml --app spark\n"
     "berth roles apply prod spark.yaml --app spark"},
    {"roles plan", run_roles<false>, "Show what apply would change",
     "berth roles plan prod spark.yaml --app spark"},
    {"roles apply", run_roles<true>, "Make the table match the document",
     "berth roles apply prod spark.yaml --app spark"}};

}  // namespace
}  // namespace berth::tools
