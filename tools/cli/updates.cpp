// These subcommands change allocations, nodes, and how nodes are grouped.

#include <fmt/core.h>
#include <berth/error.hpp>
#include <berth/producer.hpp>

#include "request_options.hpp"
#include "terminal.hpp"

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
  if (ids.empty() == job.empty())
    throw Error(ErrorCode::invalid_argument, "give either ids or --job");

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
template <class Field, class Add>
Command::Reader into(std::optional<Field>& field, Add add) {
  return [&field, add](const std::string& text) {
    if (!field) field.emplace();
    if (!text.empty()) add(*field, text);
  };
}

Status run_update(TableCommand& command) {
  AllocationUpdate update;
  command.add("ID", "The allocation", update.id);
  command.add("--tags TAG,...", "All its tags, or '' for none",
              into(update.tags, [](auto& tags, const auto& tag) { tags.push_back(tag); }));
  command.add("--labels KEY=VALUE,...", "All its labels", into(update.labels, add_label));
  command.add("--resources NAME=N,...", "All that it holds", into(update.resources, add_resource));
  command.add("--precedence N", "The higher may preempt the lower",
              [&](const std::string& text) { update.precedence = signed_number(text); });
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
      if (!table.node(name))
        throw Error(ErrorCode::not_found, fmt::format("there is no node '{}'", name));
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

const Subcommand release_command{"release", run_release, "End containers, and free what they hold",
                                 "berth release prod web-3\nberth release prod --job llama"};
const Subcommand confirm_command{"confirm", run_confirm,
                                 "End the leases of containers, and keep them",
                                 "berth confirm prod web-3"};
const Subcommand update_command{"update", run_update, "Change a container where it is",
                                "berth update prod web-3 --labels app=web,version=v2"};
const Subcommand cordon_command{"cordon", run_cordon<false>, "Keep new containers off nodes",
                                "berth cordon prod n17"};
const Subcommand uncordon_command{"uncordon", run_cordon<true>,
                                  "Let new containers onto nodes again", "berth uncordon prod n17"};
const Subcommand level_command{"level", run_level, "Declare a scope beside node and rack",
                               "berth level prod zone topology.kubernetes.io/zone"};
const Subcommand partition_command{"partition", run_partition, "Declare a partition",
                                   "berth partition prod gpu"};
const Subcommand remove_group{"remove", "Remove a node or an application, with its containers",
                              "berth remove node prod n17"};
const Subcommand remove_node_command{"remove node", run_remove<&Producer::remove_node>,
                                     "Remove a node, and release what runs on it",
                                     "berth remove node prod n17"};
const Subcommand remove_app_command{
    "remove app", run_remove<&Producer::remove_application>,
    "Remove an application, with its containers, constraints and requests",
    "berth remove app prod shop"};

}  // namespace
}  // namespace berth::tools
