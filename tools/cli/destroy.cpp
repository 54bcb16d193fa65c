#include <berth/table.hpp>

#include <fmt/core.h>

#include "json_writer.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

class Destroy final : public TableCommand {
  Status run() override {
    Table::retire(table_name);
    if (json) {
      print(JsonWriter().field("ok", true));
    } else {
      fmt::print("Destroyed {}\n", printable(table_name));
    }
    return Status::done;
  }
};

const Subcommand<Destroy> destroy{"destroy", "Remove a table; attached processes keep their view",
                                  "berth destroy prod"};

}  // namespace
}  // namespace berth::tools
