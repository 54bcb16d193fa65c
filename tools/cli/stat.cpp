#include <fmt/core.h>
#include <berth/operations.hpp>

#include "command.hpp"
#include "figures.hpp"
#include "prometheus.hpp"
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

void add_usage(PrometheusWriter& out, const Usage& usage) {
  out.gauge("tag_containers", "Containers with each of the commonest tags");
  for (const auto& tag : usage.tags) out.sample(tag.containers, {{"tag", tag.name}});
  out.gauge("rack_nodes", "Nodes in each rack");
  for (const auto& rack : usage.racks) out.sample(rack.nodes, {{"rack", rack.name}});
  out.gauge("rack_containers", "Containers in each rack");
  for (const auto& rack : usage.racks) out.sample(rack.containers, {{"rack", rack.name}});
}

void add_quotas(PrometheusWriter& out, const std::vector<QuotaState>& quotas) {
  if (quotas.empty()) return;
  const auto add = [&](const Quota& quota, const Resources& amounts) {
    for (const auto& [resource, amount] : amounts) {
      out.sample(static_cast<double>(amount.thousandths()) / 1000,
                 {{"quota", quota.name}, {"resource", resource}});
    }
  };
  out.gauge("quota_allowed", "What each quota allows of a resource");
  for (const auto& [quota, used] : quotas) add(quota, quota.resources);
  out.gauge("quota_used", "What is used of that");
  for (const auto& [quota, used] : quotas) add(quota, used);
}

void add_budgets(PrometheusWriter& out, const std::vector<BudgetState>& budgets) {
  if (budgets.empty()) return;
  out.gauge("budget_min_running", "Containers that each budget keeps");
  for (const auto& each : budgets)
    out.sample(each.budget.min_running, {{"budget", each.budget.name}});
  out.gauge("budget_running", "Containers that it covers");
  for (const auto& each : budgets) out.sample(each.running, {{"budget", each.budget.name}});
}

std::string metrics(const Table& table, const Stats& stats, std::string_view table_name) {
  PrometheusWriter out("berth_", {{"table", table_name}});
  for (const auto& [name, value, label, only_grows] : figures)
    (only_grows ? out.counter(name, label) : out.gauge(name, label)).sample(stats.*value);
  out.gauge("lock_holder_pid", "The process that holds the writer lock, or 0")
      .sample(stats.lock_holder.value_or(0));
  add_usage(out, table.usage(tags_reported));
  add_quotas(out, table.quotas().items);
  add_budgets(out, table.budgets().items);
  return out.text();
}

Status run_stat(TableCommand& command) {
  bool prometheus = false;
  command.flag("--prometheus", "Print Prometheus' text format", prometheus);
  command.exclusive({"--json", "--prometheus"});
  command.parse();

  const Table table = command.open_to_read();
  const Stats stats = table.stats();
  if (command.json) {
    print(to_json(stats));
  } else if (prometheus) {
    fmt::print("{}", metrics(table, stats, command.table_name));
  } else {
    print_text(stats);
  }
  return Status::done;
}

const Subcommand stat_command{"stat", run_stat, "Show a table's counts, memory and writer lock",
                              "berth stat prod\n"
                              "berth stat prod --prometheus > berth.prom"};

}  // namespace
}  // namespace berth::tools
