#include <fmt/core.h>

#include "json.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

class Check final : public TableCommand {
  Status run() override {
    const Audit audit = open_to_read().check();
    const bool sound = audit.problems.empty();
    if (json) {
      print(Json::object()
                .set("ok", sound)
                .set("version", audit.version)
                .set("problems", audit.problems));
    } else if (sound) {
      fmt::print("{} is {} at version {}\n", printable(table_name), styled(Style::green, "sound"),
                 audit.version);
    } else {
      for (const auto& problem : audit.problems) fmt::print("{}\n", printable(problem));
      fmt::print("{} has {} at version {}. Make a new table, and fill it from a dump.\n",
                 printable(table_name),
                 styled(Style::red, counted(audit.problems.size(), "problem")), audit.version);
    }
    return sound ? Status::done : Status::no;
  }
};

const Subcommand<Check> check{"check", "Recompute a table's columns from its records, and compare",
                              "berth check prod"};

}  // namespace
}  // namespace berth::tools
