// The subcommands that change nodes, and how they are grouped.

#include <berth/error.hpp>
#include <berth/producer.hpp>

#include <fmt/core.h>

#include "json_writer.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

template <bool Schedulable>
class Cordon final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("NODE...", "The nodes. What runs on them stays", nodes_);
  }

  Status run() override {
    const Table table = attach(false);
    const Version version = table.batch([&] {
      for (const auto& name : nodes_) {
        // An update would make it.
        if (!table.node(name))
          throw Error(ErrorCode::not_found, fmt::format("there is no node '{}'", name));
        Producer(table).update_node({.name = name, .schedulable = Schedulable});
      }
    });
    return report(reply(version),
                  (Schedulable ? "Uncordoned " : "Cordoned ") + counted(nodes_.size(), "node"));
  }

  std::vector<std::string> nodes_;
};

class DeclareLevel final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("NAME", "The scope's name in expressions. It cannot be changed or removed",
                  level_.name);
    arguments.add("LABEL", "The node label whose values are its domains", level_.label);
  }

  Status run() override {
    const Table table = attach(false);
    const Version version = Producer(table).put_level(level_);
    return report(reply(version),
                  fmt::format("Declared the scope {}, by the label {}", level_.name, level_.label));
  }

  Level level_;
};

class DeclarePartition final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("NAME", "The partition", name_);
    arguments.flag("--shared", "Open it to requests that do not name it", is_shared_);
  }

  Status run() override {
    const Version version =
        Producer(attach(false)).put_partition({.name = name_, .exclusive = !is_shared_});
    return report(reply(version), "Declared the partition " + name_);
  }

  std::string name_;
  bool is_shared_ = false;
};

template <Released (Producer::*Erase)(std::string_view)>
class Remove final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("NAME", "Its name", name_);
  }

  Status run() override {
    const Table table = attach(false);
    if (Erase == &Producer::remove_application) warn_of_unknown_app(table, name_);
    const Released gone = (Producer(table).*Erase)(name_);
    return report(reply(gone.version).field("released", gone.ids),
                  "Released " + counted(gone.ids.size(), "container"));
  }

  std::string name_;
};

const Subcommand<Cordon<false>> cordon{"cordon", "Keep new containers off nodes",
                                       "berth cordon prod n17"};
const Subcommand<Cordon<true>> uncordon{"uncordon", "Let new containers onto nodes again",
                                        "berth uncordon prod n17"};
const Subcommand<DeclareLevel> level_command{"level", "Declare a scope beside node and rack",
                                             "berth level prod zone topology.kubernetes.io/zone"};
const Subcommand<DeclarePartition> partition_command{"partition", "Declare a partition",
                                                     "berth partition prod gpu"};
const Group remove_group{"remove", "Remove a node or an application, with its containers",
                         "berth remove node prod n17"};
const Subcommand<Remove<&Producer::remove_node>> remove_node{
    "remove node", "Remove a node, and release what runs on it", "berth remove node prod n17"};
const Subcommand<Remove<&Producer::remove_application>> remove_app{
    "remove app", "Remove an application, with its containers, constraints and requests",
    "berth remove app prod shop"};

}  // namespace
}  // namespace berth::tools
