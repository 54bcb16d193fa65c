#include <berth/table.hpp>

#include <fmt/core.h>

#include "json_writer.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

Arguments::Reader size_into(std::uint64_t& bytes) {
  return [&bytes](const std::string& text) { bytes = Quantity(text).thousandths() / 1000; };
}

class Create final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("--mode OCTAL", "Who may read and write it (600, or 660 with a group)",
                  [this](const std::string& text) { options_.mode = whole_number(text, 0777, 8); });
    arguments.add("--group GROUP", "Share it with this group", options_.group);
    arguments.add("--max-size SIZE", "How far it may grow (16Gi); memory is taken as needed",
                  size_into(options_.max_bytes));
    arguments.add("--journal-size SIZE", "Bounds one transaction (16Mi); a power of two",
                  size_into(options_.journal_bytes));
    arguments.add("--change-log-size SIZE", "How far a watcher may lag (16Mi); a power of two",
                  size_into(options_.change_log_bytes));
  }

  Status run() override {
    const auto table = Table::create(table_name, options_);
    if (json) {
      print(JsonWriter().field("ok", true).field("version", table.version()));
    } else {
      fmt::print("Created {}\n", printable(table_name));
    }
    return Status::done;
  }

  CreateOptions options_;
};

const Subcommand<Create> create{"create", "Make an empty table",
                                "berth create prod\n"
                                "berth create /run/berth/prod --group schedulers --max-size 1Gi"};

}  // namespace
}  // namespace berth::tools
