#include <berth/operations.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

bool fits(const Explanation& explanation) {
  const auto fails = [](const Reason& reason) { return reason.on_node && !reason.on_node->holds; };
  return explanation.count != 0 && std::ranges::none_of(explanation.reasons, fails);
}

class Explain final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("[EXPRESSION]", "A constraint expression", request_.expression);
    declare_request(arguments, request_);
    arguments.add("--node NODE", "Also show what each constraint sees on this node", node_);
  }

  Status run() override {
    const Table table = open_to_read();
    warn_of_unknown_app(table, request_.app);
    Scheduler scheduler{table};
    const auto request = scheduler.prepare(request_);
    print_warnings(request.warnings());
    const Explanation explanation = scheduler.explain(request, node_);
    if (json) {
      fmt::print("{}\n", to_json(explanation));
    } else {
      print_lines((std::ostringstream{} << explanation).str());
    }
    return fits(explanation) ? Status::done : Status::no;
  }

  Request request_;
  std::string node_;
};

const Subcommand<Explain> explain{"explain",
                                  "Show every constraint in force, and how many nodes it rejects",
                                  "berth explain prod 'notin,rack,zk' --app zk --tags zk\n"
                                  "berth explain prod --app hbase --resources cpu=8 --node n17"};

}  // namespace
}  // namespace berth::tools
