#include <fmt/core.h>

#include "table_command.hpp"

namespace berth::tools {
namespace {

class Dump final : public TableCommand {
  Status run() override {
    open_to_read().dump([](std::string_view operation) { fmt::print("{}\n", operation); });
    return Status::done;
  }
};

const Subcommand<Dump> dump{"dump", "Print the operations that rebuild a table",
                            "berth dump prod > prod.jsonl\n"
                            "berth create copy && berth apply copy prod.jsonl"};

}  // namespace
}  // namespace berth::tools
