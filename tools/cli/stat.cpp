#include <fmt/core.h>
#include <berth/operations.hpp>

#include <array>

#include "figures.hpp"
#include "table_command.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

constexpr std::size_t tags_reported = 20;

void print_text(const Stats& stats) {
  TextTable table;
  for (const Figure& figure : figures) {
    const auto format = figure.name.ends_with("_bytes") ? byte_size : grouped;
    table.add({std::string(figure.label), format(stats.*figure.value)});
  }
  table.add({"Format", std::to_string(stats.format)});
  table.add({"Writer lock",
             stats.lock_holder ? fmt::format("held by process {}", *stats.lock_holder) : "free"});
  table.print();
}

void print_json(const Stats& stats) {
  fmt::print("{}\n", to_json(stats));
}

// A name that only looks escaped must not share a series with the one that it looks like.
std::string distinctly_printable(std::string_view name) {
  std::string text(name);
  for (auto at = text.find("\\x"); at != std::string::npos; at = text.find("\\x", at + 1)) {
    text.insert(at + 1, "x5c");
  }
  return printable(text);
}

std::string label_value(std::string_view text) {
  std::string escaped;
  for (const char character : distinctly_printable(text)) {
    if (character == '"' || character == '\\') escaped += '\\';
    escaped += character;
  }
  return escaped;
}

// One metric: its heading, then a line for each sample.
class Metric {
 public:
  Metric(std::string_view name, bool is_counter, std::string_view help, std::string_view table)
      : name_(fmt::format("berth_{}{}", name, is_counter ? "_total" : "")),
        table_(label_value(table)) {
    fmt::print("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, is_counter ? "counter" : "gauge");
  }

  void sample(std::uint64_t value) const {
    fmt::print("{}{{table=\"{}\"}} {}\n", name_, table_, value);
  }

  void sample(std::string_view label, std::string_view text, std::uint64_t value) const {
    fmt::print("{}{{table=\"{}\",{}=\"{}\"}} {}\n", name_, table_, label, label_value(text), value);
  }

  void sample(const Quota& quota, const Resources& amounts) const {
    for (const auto& [resource, amount] : amounts) {
      fmt::print("{}{{table=\"{}\",quota=\"{}\",resource=\"{}\"}} {}\n", name_, table_,
                 label_value(quota.name), label_value(resource),
                 static_cast<double>(amount.thousandths()) / 1000);
    }
  }

 private:
  std::string name_;
  std::string table_;
};

void print_prometheus(const Stats& stats, const Usage& usage, std::string_view table) {
  for (const Figure& figure : figures) {
    Metric(figure.name, figure.only_grows, figure.label, table).sample(stats.*figure.value);
  }
  Metric("lock_holder_pid", false, "The process that holds the writer lock, or 0", table)
      .sample(stats.lock_holder.value_or(0));
  const Metric tags("tag_containers", false, "Containers with each of the commonest tags", table);
  for (const auto& tag : usage.tags) tags.sample("tag", tag.name, tag.containers);
  const Metric nodes("rack_nodes", false, "Nodes in each rack", table);
  for (const auto& rack : usage.racks) nodes.sample("rack", rack.name, rack.nodes);
  const Metric containers("rack_containers", false, "Containers in each rack", table);
  for (const auto& rack : usage.racks) containers.sample("rack", rack.name, rack.containers);
}

void print_prometheus(const std::vector<QuotaState>& quotas, std::string_view table) {
  if (quotas.empty()) return;
  const Metric allowed("quota_allowed", false, "What each quota allows of a resource", table);
  for (const QuotaState& each : quotas) allowed.sample(each.quota, each.quota.resources);
  const Metric used("quota_used", false, "What is used of that", table);
  for (const QuotaState& each : quotas) used.sample(each.quota, each.used);
}

void print_prometheus(const std::vector<BudgetState>& budgets, std::string_view table) {
  if (budgets.empty()) return;
  const Metric least("budget_min_running", false, "Containers that each budget keeps", table);
  for (const auto& each : budgets)
    least.sample("budget", each.budget.name, each.budget.min_running);
  const Metric running("budget_running", false, "Containers that it covers", table);
  for (const auto& each : budgets) running.sample("budget", each.budget.name, each.running);
}

class Stat final : public TableCommand {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.flag("--prometheus", "Print Prometheus' text format", prometheus_);
    arguments.exclusive({"--json", "--prometheus"});
  }

  Status run() override {
    const Table table = open_to_read();
    const Stats stats = table.stats();
    if (json) {
      print_json(stats);
    } else if (prometheus_) {
      print_prometheus(stats, table.usage(tags_reported), table_name);
      print_prometheus(table.quotas().items, table_name);
      print_prometheus(table.budgets().items, table_name);
    } else {
      print_text(stats);
    }
    return Status::done;
  }

  bool prometheus_ = false;
};

const Subcommand<Stat> stat{"stat", "Show a table's counts, memory and writer lock",
                            "berth stat prod\n"
                            "berth stat prod --prometheus > berth.prom"};

}  // namespace
}  // namespace berth::tools
