// These subcommands show a table's figures: once, as metrics, or live.

#include <sys/ioctl.h>
#include <unistd.h>

#include <thread>

#include "command.hpp"
#include "figures.hpp"
#include "prometheus.hpp"

namespace berth::tools {
namespace {

constexpr std::size_t tags_reported = 20;

std::string lock_state(const Stats& stats) {
  return stats.lock_holder ? fmt::format("held by process {}", *stats.lock_holder) : "free";
}

void print_text(const Stats& stats) {
  TextTable table;
  for (const Figure& figure : figures) {
    const auto format = figure.name.ends_with("_bytes") ? byte_size : grouped;
    table.add({std::string(figure.label), format(stats.*figure.value)});
  }
  table.add({"Format", std::to_string(stats.format)});
  table.add({"Writer lock", lock_state(stats)});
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

// Adds a sample for each resource. `owner` is the label of the quota or the queue.
void add_amounts(PrometheusWriter& out, PrometheusWriter::Label owner, const Resources& amounts) {
  for (const auto& [resource, amount] : amounts)
    out.sample(static_cast<double>(amount.thousandths()) / 1000, {owner, {"resource", resource}});
}

void add_quotas(PrometheusWriter& out, const std::vector<QuotaState>& quotas) {
  if (quotas.empty()) return;
  out.gauge("quota_allowed", "What each quota allows of a resource");
  for (const auto& [quota, used] : quotas) add_amounts(out, {"quota", quota.name}, quota.resources);
  out.gauge("quota_used", "What is used of that");
  for (const auto& [quota, used] : quotas) add_amounts(out, {"quota", quota.name}, used);
}

void add_queues(PrometheusWriter& out, const std::vector<QueueShare>& queues) {
  if (queues.empty()) return;
  out.gauge("queue_used", "What each queue uses of a resource, with those below it");
  for (const QueueShare& queue : queues) add_amounts(out, {"queue", queue.name}, queue.used);
  out.gauge("queue_guaranteed", "What it is guaranteed");
  for (const QueueShare& queue : queues) add_amounts(out, {"queue", queue.name}, queue.guaranteed);
  out.gauge("queue_ceiling", "The most that it may use");
  for (const QueueShare& queue : queues) add_amounts(out, {"queue", queue.name}, queue.ceiling);
  out.gauge("queue_share", "The greatest, over its resources, of used over guaranteed");
  for (const QueueShare& queue : queues) out.sample(queue.share, {{"queue", queue.name}});
  out.gauge("queue_waiting_jobs", "Jobs that wait in it");
  for (const QueueShare& queue : queues) out.sample(queue.waiting, {{"queue", queue.name}});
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
  add_queues(out, table.shares().items);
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

using Clock = std::chrono::steady_clock;

constexpr std::size_t tags_shown = 6;

struct Sample {
  explicit Sample(const Table& table) : stats(table.stats()), queues(table.shares().items) {}

  Stats stats;
  std::vector<QueueShare> queues;
  Clock::time_point time = Clock::now();
};

winsize screen_size() {
  winsize size{};
  const bool is_known = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0;
  return is_known ? size : winsize{.ws_row = 24, .ws_col = 80, .ws_xpixel = 0, .ws_ypixel = 0};
}

std::uint64_t rate_of(std::uint64_t Stats::* total, const Sample& before, const Sample& now) {
  const double seconds = std::chrono::duration<double>(now.time - before.time).count();
  return static_cast<std::uint64_t>(static_cast<double>(now.stats.*total - before.stats.*total) /
                                    seconds);
}

JsonWriter json_frame(const Sample& before, const Sample& now, const Usage& usage) {
  const auto write_queue = [](JsonWriter& out, const QueueShare& queue) {
    out.field("name", queue.name).field("share", queue.share).field("waiting", queue.waiting);
  };
  const auto write_tag = [](JsonWriter& out, const Usage::Tag& tag) {
    out.field("name", tag.name).field("containers", tag.containers);
  };
  const auto write_rack = [](JsonWriter& out, const Usage::Rack& rack) {
    out.field("name", rack.name).field("nodes", rack.nodes).field("containers", rack.containers);
  };
  return reply(now.stats.version)
      .field("updates_per_s", rate_of(&Stats::version, before, now))
      .field("placements_per_s", rate_of(&Stats::placements, before, now))
      .field("conflicts_per_s", rate_of(&Stats::conflicts, before, now))
      .field("waiting_jobs", now.stats.waiting_jobs)
      .objects("queues", now.queues, write_queue)
      .objects("tags", usage.tags, write_tag)
      .objects("racks", usage.racks, write_rack);
}

std::string figure_lines(const Sample& before, const Sample& now) {
  const Stats& stats = now.stats;
  const auto rate = [&](std::uint64_t Stats::* total) { return rate_of(total, before, now); };
  TextTable table;
  table.add(
      {"Cluster", fmt::format("{} in {}, {} schedulable", counted(stats.nodes, "node"),
                              counted(stats.racks, "rack"), grouped(stats.schedulable_nodes))});
  table.add(
      {"Running", fmt::format("{} of {}, {} leased", counted(stats.allocations, "container"),
                              counted(stats.applications, "application"), grouped(stats.leases))});
  if (stats.running_jobs + stats.waiting_jobs + stats.pending > 0) {
    table.add(
        {"Jobs", fmt::format("{} running, {} waiting; {} asked for", grouped(stats.running_jobs),
                             grouped(stats.waiting_jobs), counted(stats.pending, "container"))});
  }
  table.add({"A second", fmt::format("{}, {}, {}", counted(rate(&Stats::version), "update"),
                                     counted(rate(&Stats::placements), "placement"),
                                     counted(rate(&Stats::conflicts), "conflict"))});
  table.add({"Table", fmt::format("{} in use, {} reserved, {} at most", byte_size(stats.used_bytes),
                                  byte_size(stats.reserved_bytes), byte_size(stats.max_bytes))});
  table.add({"Journal", fmt::format("{} a second through a ring of {}",
                                    byte_size(rate(&Stats::journal_written_bytes)),
                                    byte_size(stats.journal_bytes))});
  table.add({"Writer lock", fmt::format("{}; taken over from {}", lock_state(stats),
                                        counted(stats.recoveries, "dead writer"))});
  return table.text();
}

std::string tag_bars(const std::vector<Usage::Tag>& tags) {
  constexpr std::size_t longest_bar = 30;
  TextTable table({"TAG", ">CONTAINERS", " "});
  for (const auto& [name, containers] : tags) {
    const std::size_t length =
        std::max<std::size_t>(longest_bar * containers / tags[0].containers, 1);
    table.add({name, grouped(containers), joined(std::vector<std::string>(length, "■"), "")});
  }
  return table.text();
}

double load_of(const Usage::Rack& rack) {
  return static_cast<double>(rack.containers) / static_cast<double>(rack.nodes);
}

// The shapes alone tell the levels apart, for a terminal without colour.
std::string heat_cell(double share) {
  constexpr std::array<std::string_view, 8> bars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  if (share == 0) return styled(Style::dim, "·");
  const auto level = std::min(static_cast<std::size_t>(share * bars.size()), bars.size() - 1);
  return styled(level < 4 ? Style::green : level < 7 ? Style::yellow : Style::red, bars[level]);
}

// Where the racks outnumber the cells, a cell shows the busiest of several.
std::string heat_map(const std::vector<Usage::Rack>& racks, std::size_t columns, std::size_t rows) {
  if (racks.empty()) return {};
  const std::size_t cells = columns * rows;
  const std::size_t per_cell = (racks.size() + cells - 1) / cells;
  const Usage::Rack& busiest = *std::ranges::max_element(racks, {}, load_of);
  std::string text = styled(Style::bold, "RACKS") +
                     fmt::format("  by name, {} a cell; █ is {:.1f} containers a node, in {}\n",
                                 per_cell, load_of(busiest), printable(busiest.name));
  for (std::size_t first = 0; first < racks.size(); first += per_cell) {
    const auto group = std::span(racks).subspan(first, std::min(per_cell, racks.size() - first));
    const double highest = load_of(*std::ranges::max_element(group, {}, load_of));
    text += heat_cell(highest == 0 ? 0 : highest / load_of(busiest));
    if (((first / per_cell) + 1) % columns == 0) text += '\n';
  }
  return text.ends_with('\n') ? text : text + '\n';
}

// Of many queues, it shows those with the most that waits, and then with the greatest shares.
std::string queue_lines(std::vector<QueueShare> queues) {
  constexpr std::size_t queues_shown = 8;
  if (queues.empty()) return {};
  std::ranges::stable_sort(queues, std::greater(), [](const QueueShare& each) {
    return std::pair(each.waiting, each.share);
  });
  queues.resize(std::min(queues.size(), queues_shown));
  std::ranges::sort(queues, {}, &QueueShare::name);
  return queue_table(queues).text() + '\n';
}

std::string frame(const std::string& table_name, const Sample& before, const Sample& now,
                  const Usage& usage) {
  const std::string text =
      fmt::format("{}  version {}\n\n{}\n{}{}\n", styled(Style::bold, printable(table_name)),
                  grouped(now.stats.version), figure_lines(before, now), queue_lines(now.queues),
                  tag_bars(usage.tags));
  const winsize screen = screen_size();
  const std::ptrdiff_t rows_left = screen.ws_row - std::ranges::count(text, '\n') - 2;
  return text + heat_map(usage.racks, screen.ws_col, std::max<std::ptrdiff_t>(rows_left, 1));
}

// Draws over the last frame, and changes no mode: so Ctrl-C leaves the terminal as it should be.
std::string in_place(std::string_view text) {
  return "\x1b[H" + prefixed("\x1b[K", text) + "\x1b[J";
}

Status run_top(TableCommand& command) {
  double interval = 1;
  std::uint64_t frames = 0;
  command.add("--interval SECONDS", "Time between frames (1)", interval);
  command.add("--frames N", "Stop after this many (on a terminal: never; otherwise: 1)", frames);
  command.parse();

  if (interval < 0.01 || interval > 3600) refuse("--interval is from 0.01 to 3600 seconds");
  const Table table = command.open_to_read();
  const bool live = ::isatty(STDOUT_FILENO) != 0;
  if (frames == 0 && !live) frames = 1;
  Sample before(table);
  for (std::uint64_t shown = 0; frames == 0 || shown < frames; ++shown) {
    const double pause = shown == 0 ? std::min(interval, 0.25) : interval;
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    const Sample now(table);
    const Usage usage = table.usage(tags_shown);
    if (command.json) {
      print(json_frame(before, now, usage));
    } else {
      const std::string text = frame(command.table_name, before, now, usage);
      fmt::print("{}", live ? in_place(text) : text);
    }
    flush_output();
    before = now;
  }
  return Status::done;
}

const Subcommands status_commands{
    {"stat", run_stat, "Show a table's counts, memory and writer lock",
     "berth stat prod\n"
     "berth stat prod --prometheus > berth.prom"},
    {"top", run_top, "Watch a table's rates, memory, queues, tags and racks",
     "berth top prod\n"
     "berth top prod --interval 5 --frames 12 > minute.txt"}};

}  // namespace
}  // namespace berth::tools
