// The subcommands that change single allocations.

#include <berth/producer.hpp>

#include <fmt/core.h>

#include "json_writer.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

class Release final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("ID...", "The allocations. An unknown one is harmless", ids_);
  }

  Status run() override {
    const Table table = attach(false);
    std::vector<std::string> released;
    std::vector<std::string> warnings;
    const Version version = table.batch([&] {
      for (const auto& id : ids_) {
        const bool is_known = !Producer(table).release(id).ids.empty();
        is_known ? released.push_back(id)
                 : warnings.push_back("there is no allocation " + quote(id));
      }
    });
    print_warnings(warnings);
    return report(reply(version).field("released", released),
                  "Released " + counted(released.size(), "container"));
  }

  std::vector<std::string> ids_;
};

class Confirm final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("ID...", "The allocations. If one has expired, none is confirmed", ids_);
  }

  Status run() override {
    const Table table = attach(false);
    const Version version = table.batch([&] {
      for (const auto& id : ids_) Producer(table).confirm(id);
    });
    return report(reply(version), "Confirmed " + counted(ids_.size(), "container"));
  }

  std::vector<std::string> ids_;
};

class UpdateAllocation final : public TableCommand {
  // An empty value clears the field.
  template <class Field, class Add>
  static Arguments::Reader into(std::optional<Field>& field, Add add) {
    return [&field, add](const std::string& text) {
      if (!field) field.emplace();
      if (!text.empty()) add(*field, text);
    };
  }

  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("ID", "The allocation", update_.id);
    arguments.add("--tags TAG,...", "All its tags, or '' for none",
                  into(update_.tags, [](auto& tags, const auto& tag) { tags.push_back(tag); }));
    arguments.add("--labels KEY=VALUE,...", "All its labels", into(update_.labels, add_label));
    arguments.add("--resources NAME=N,...", "All that it holds",
                  into(update_.resources, add_resource));
    arguments.add("--precedence N", "The higher may preempt the lower",
                  [this](const std::string& text) { update_.precedence = signed_number(text); });
  }

  Status run() override {
    return report(reply(Producer(attach(false)).update(update_)), "Updated " + update_.id);
  }

  AllocationUpdate update_;
};

const Subcommand<Release> release{"release", "End containers, and free what they hold",
                                  "berth release prod web-3"};
const Subcommand<Confirm> confirm{"confirm", "End the leases of containers, and keep them",
                                  "berth confirm prod web-3"};
const Subcommand<UpdateAllocation> update{"update", "Change a container where it is",
                                          "berth update prod web-3 --labels app=web,version=v2"};

}  // namespace
}  // namespace berth::tools
