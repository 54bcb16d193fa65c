#include <berth/operations.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "json_writer.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

// With n2 before n10.
std::vector<std::string> sorted_names(const NodeSet& nodes) {
  auto names = nodes.names();
  std::sort(names.begin(), names.end(), [](const std::string& left, const std::string& right) {
    return strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return names;
}

void print_summary(const NodeSet& nodes) {
  constexpr std::size_t shown = 40;
  if (nodes.empty()) {
    fmt::print("{}. For the reasons, run 'berth explain' with the same arguments.\n",
               styled(Style::red, "No node fits"));
    return;
  }
  fmt::print("{} {}: {}{}\n", styled(Style::green, counted(nodes.size(), "node")),
             nodes.size() == 1 ? "fits" : "fit", shortened(sorted_names(nodes), shown),
             nodes.size() > shown ? " (--all lists them)" : "");
}

class Query final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("[EXPRESSION]", "A constraint expression", request_.expression);
    declare_request(arguments, request_);
    arguments.flag("--all", "Print every name, one a line, and nothing else", all_);
    arguments.flag("--count", "Print only how many nodes fit", count_);
    arguments.add("--top N", "Show the best N by --score, with their scores",
                  [this](const std::string& text) { top_ = whole_number(text, UINT32_MAX); });
    arguments.exclusive({"--all", "--count", "--top"});
  }

  Status run() override {
    const Table table = open_to_read();
    warn_of_unknown_app(table, request_.app);
    Scheduler scheduler{table};
    const auto request = scheduler.prepare(request_);
    print_warnings(request.warnings());
    const Status status =
        top_ ? show_top(scheduler.top(request, *top_)) : show_all(scheduler, request);
    if (status == Status::no) print_hints(scheduler.explain(request).hints);
    return status;
  }

  static void print_hints(const std::vector<std::string>& hints) {
    flush_output();
    for (const auto& hint : hints) fmt::print(stderr, "hint: {}\n", printable(hint));
  }

  Status show_all(Scheduler& scheduler, const PreparedRequest& request) const {
    NodeSet nodes;
    count_ ? scheduler.query(request, nodes) : scheduler.query_with_names(request, nodes);
    show(nodes);
    return nodes.empty() ? Status::no : Status::done;
  }

  [[nodiscard]] Status show_top(const TopNodes& top) const {
    if (json) {
      fmt::print("{}\n", to_json(top));
    } else if (top.count == 0) {
      print_summary({});
    } else {
      TextTable table{{"NODE", ">SCORE"}};
      for (std::size_t i = 0; i < top.nodes.size(); ++i) {
        table.add({top.nodes[i], fmt::format("{:g}", top.scores[i])});
      }
      table.print();
    }
    return top.count == 0 ? Status::no : Status::done;
  }

  void show(const NodeSet& nodes) const {
    if (json && count_) {
      print(JsonWriter()
                .field("ok", true)
                .field("version", nodes.version())
                .field("count", nodes.size()));
    } else if (json) {
      fmt::print("{}\n", to_json(nodes));
    } else if (count_) {
      fmt::print("{}\n", nodes.size());
    } else if (all_) {
      for (const auto& name : sorted_names(nodes)) fmt::print("{}\n", printable(name));
    } else {
      print_summary(nodes);
    }
  }

  Request request_;
  std::optional<std::size_t> top_;
  bool all_ = false;
  bool count_ = false;
};

const Subcommand<Query> query{"query", "Find the nodes where a container may go",
                              "berth query prod 'notin,rack,zk' --app zk --tags zk\n"
                              "berth query prod -l 'disk=ssd' --resources cpu=2,memory=4Gi\n"
                              "berth query prod --score 'free(cpu) / capacity(cpu)' --top 5"};

}  // namespace
}  // namespace berth::tools
