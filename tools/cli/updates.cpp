// These subcommands each change what a table holds: allocations, nodes and scopes.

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
     "berth remove app prod shop"}};

}  // namespace
}  // namespace berth::tools
