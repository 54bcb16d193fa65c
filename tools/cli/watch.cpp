#include <berth/feed.hpp>

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

// A quiet table gives no write to fail, so a pipeline would otherwise never end.
bool output_is_closed() {
  pollfd output{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  return ::poll(&output, 1, 0) > 0;
}

class Watch final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.flag("--initial", "Start with a dump; no change is missed after it", initial_);
    arguments.add("--from VERSION", "Start with the changes after this version",
                  [this](const std::string& text) { from_ = whole_number(text, UINT64_MAX); });
    arguments.exclusive({"--initial", "--from"});
    arguments.flag("--versions", R"(After each version's operations, print {"version":V})",
                   versions_);
  }

  Status run() override {
    const Table table = open_to_read();
    if (initial_) {
      from_ = table.dump(print_operation);
      mark(*from_);
    }
    Feed feed = from_ ? Feed(table, *from_) : Feed(table);
    while (const auto update = await(feed)) {
      for (const std::string& operation : update->operations) print_operation(operation);
      mark(update->version);
    }
    return Status::done;
  }

  // Nothing once nobody reads the output.
  static std::optional<Update> await(Feed& feed) {
    auto update = feed.next();
    if (!update) flush_output();
    while (!update && !output_is_closed()) update = feed.next(std::chrono::milliseconds(200));
    return update;
  }

  static void print_operation(std::string_view operation) { fmt::print("{}\n", operation); }

  void mark(Version version) const {
    if (versions_) fmt::print("{{\"version\":{}}}\n", version);
  }

  bool initial_ = false;
  bool versions_ = false;
  std::optional<Version> from_;
};

const Subcommand<Watch> watch{"watch", "Print a table's changes as they commit, as operations",
                              "berth watch prod\n"
                              "berth watch prod --initial | berth apply standby > /dev/null"};

}  // namespace
}  // namespace berth::tools
