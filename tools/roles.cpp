#include <fmt/core.h>
#include <berth/roles.hpp>

#include <algorithm>
#include <array>
#include <sstream>

#include "command.hpp"
#include "input.hpp"
#include "json.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

struct ActionWords {
  RoleAction action;
  const char* name;
  const char* mark;
  const char* planned;
  const char* done;
  Style style;
};

constexpr auto actions = std::to_array<ActionWords>({
    {RoleAction::add, "add", "+", "to add", "added", Style::green},
    {RoleAction::update, "update", "~", "to update", "updated", Style::yellow},
    {RoleAction::move, "move", ">", "to move", "moved", Style::yellow},
    {RoleAction::remove, "remove", "-", "to remove", "removed", Style::red},
    {RoleAction::keep, "keep", "=", "to keep", "kept", Style::plain},
    {RoleAction::missing, "missing", "!", "missing", "missing", Style::red},
});

const ActionWords& words_for(RoleAction action) {
  return *std::ranges::find(actions, action, &ActionWords::action);
}

std::size_t count(const RolePlan& plan, RoleAction action) {
  std::size_t total = 0;
  for (const auto& group : plan.groups) {
    total += std::ranges::count(group.instances, action, &RoleInstance::action);
  }
  return total;
}

std::string text_of(const Explanation& explanation) {
  std::ostringstream text;
  text << explanation;
  return text.str();
}

std::string whereabouts(const RoleInstance& instance) {
  if (instance.old_node.empty()) return instance.node.empty() ? "no node" : instance.node;
  const std::string arrow = instance.node.empty() ? "" : " -> " + instance.node;
  return fmt::format("{}{} ({})", instance.old_node, arrow, instance.why);
}

void print_group(const RoleGroupPlan& group) {
  fmt::print("{}  {}\n", styled(Style::bold, printable(group.role + "/" + group.name)),
             group.config.empty() ? "(not in the document)" : printable(group.config));
  TextTable table;
  for (const RoleInstance& instance : group.instances) {
    const ActionWords& words = words_for(instance.action);
    table.add({fmt::format("  {} {}", words.mark, words.name), instance.id, whereabouts(instance)},
              words.style);
  }
  table.print();
  if (group.shortfall) {
    std::istringstream lines(text_of(*group.shortfall));
    fmt::print("  why no more fit:\n");
    for (std::string line; std::getline(lines, line);) fmt::print("    {}\n", printable(line));
  }
  fmt::print("\n");
}

void print_plan_text(const RolePlan& plan, bool applied) {
  for (const auto& group : plan.groups) print_group(group);
  std::vector<std::string> totals;
  for (const ActionWords& words : actions) {
    if (const std::size_t total = count(plan, words.action); total > 0) {
      totals.push_back(grouped(total) + " " + (applied ? words.done : words.planned));
    }
  }
  fmt::print("{}\n", totals.empty() ? "no instances" : joined(totals, ", "));
}

Json instance_json(const RoleInstance& instance, const RoleGroupPlan& group, const Json& config) {
  Json json = Json::object();
  json.set("id", instance.id).set("role", group.role).set("group", group.name);
  json.set("action", words_for(instance.action).name);
  if (!instance.node.empty()) json.set("node", instance.node).set("config", config);
  if (!instance.old_node.empty()) json.set("old_node", instance.old_node).set("why", instance.why);
  return json;
}

Json shortfall_json(const RoleGroupPlan& group) {
  Json reasons = Json::array();
  for (const Reason& reason : group.shortfall->reasons) {
    reasons.push(Json::object()
                     .set("level", to_string(reason.level))
                     .set("constraint", reason.constraint)
                     .set("rejected", reason.rejected));
  }
  Json json = Json::object();
  json.set("role", group.role).set("group", group.name);
  json.set("missing",
           std::ranges::count(group.instances, RoleAction::missing, &RoleInstance::action));
  return json.set("reasons", reasons).set("hints", group.shortfall->hints);
}

void print_plan_json(const RolePlan& plan, bool applied) {
  Json placed = Json::array();
  Json removed = Json::array();
  Json missing = Json::array();
  Json shortfalls = Json::array();
  for (const auto& group : plan.groups) {
    const Json config = group.config.empty() ? Json() : Json::parse(group.config);
    for (const RoleInstance& instance : group.instances) {
      Json& absent = instance.action == RoleAction::missing ? missing : removed;
      (instance.node.empty() ? absent : placed).push(instance_json(instance, group, config));
    }
    if (group.shortfall) shortfalls.push(shortfall_json(group));
  }
  print(Json::object()
            .set("ok", true)
            .set("version", plan.version)
            .set("applied", applied)
            .set("complete", plan.complete())
            .set("instances", std::move(placed))
            .set("removed", std::move(removed))
            .set("missing", std::move(missing))
            .set("shortfalls", std::move(shortfalls))
            .set("warnings", plan.warnings));
}

template <bool applies>
class RolesCommand final : public TableCommand {
 public:
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("FILE", "Role groups in YAML or JSON; - is standard input", file_);
    arguments.add("--app APP", "The application that the instances belong to", app_);
    arguments.require("--app");
  }

  Status run() override {
    const Roles roles(read_input(file_), input_name(file_));
    const Table table = attach(!applies);
    const RolePlan plan = applies ? roles.apply(table, app_) : roles.plan(table, app_);
    print_warnings(plan.warnings);
    (json ? print_plan_json : print_plan_text)(plan, applies);
    return plan.complete() ? Status::done : Status::no;
  }

 private:
  std::string file_;
  std::string app_;
};

const Group roles_group{"roles", "Place an application's role groups from a document",
                        "berth roles plan prod spark.yaml --app spark\n"
                        "berth roles apply prod spark.yaml --app spark"};

const Subcommand<RolesCommand<false>> roles_plan{"roles plan", "Show what apply would change",
                                                 "berth roles plan prod spark.yaml --app spark"};

const Subcommand<RolesCommand<true>> roles_apply{"roles apply", "Make the table match the document",
                                                 "berth roles apply prod spark.yaml --app spark"};

}  // namespace
}  // namespace berth::tools
