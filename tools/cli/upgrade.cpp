#include <berth/table.hpp>

#include <fmt/core.h>

#include "json_writer.hpp"
#include "progress_line.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

class Upgrade final : public TableCommand {
  Status run() override {
    const std::uint32_t before = with_progress([&] { return Table::upgrade(table_name); });
    const Stats stats = open_to_read().stats();
    if (json) {
      print(JsonWriter()
                .field("ok", true)
                .field("upgraded", stats.format != before)
                .field("format", stats.format)
                .field("version", stats.version));
    } else if (stats.format == before) {
      fmt::print("{} has format {} already\n", printable(table_name), before);
    } else {
      fmt::print("Upgraded {} from format {} to {}: processes must open it again\n",
                 printable(table_name), before, stats.format);
    }
    return Status::done;
  }
};

const Subcommand<Upgrade> upgrade{"upgrade", "Bring a table of an earlier format to this one",
                                  "berth upgrade prod"};

}  // namespace
}  // namespace berth::tools
