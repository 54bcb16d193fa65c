#include <fmt/core.h>

#include "json_writer.hpp"
#include "progress_line.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

class Check final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.flag("--repair", "Rebuild it if it is damaged, or from another boot", repair_);
  }

  Status run() override {
    const Audit audit =
        with_progress([&] { return repair_ ? Table::repair(table_name) : open_to_read().check(); });
    const bool sound = audit.problems.empty();
    if (json) {
      print(JsonWriter()
                .field("ok", sound || repair_)
                .field("repaired", !sound && repair_)
                .field("version", audit.version)
                .field("problems", audit.problems));
    } else if (sound) {
      fmt::print("{} is {} at version {}\n", printable(table_name), styled(Style::green, "sound"),
                 audit.version);
    } else {
      for (const auto& problem : audit.problems) fmt::print("{}\n", printable(problem));
      fmt::print("{} {} {} at version {}. {}\n", printable(table_name), repair_ ? "had" : "has",
                 styled(Style::red, counted(audit.problems.size(), "problem")), audit.version,
                 repair_ ? "It is rebuilt: processes must open it again."
                         : "'berth check --repair' rebuilds it.");
    }
    return sound || repair_ ? Status::done : Status::no;
  }

  bool repair_ = false;
};

const Subcommand<Check> check{"check", "Recompute a table's columns from its records, and compare",
                              "berth check prod\nberth check prod --repair"};

}  // namespace
}  // namespace berth::tools
