#include <berth/error.hpp>
#include <berth/operations.hpp>

#include <fmt/core.h>

#include <algorithm>

#include "table_command.hpp"
#include "taints.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

// "cpu=4/32": used, of the capacity.
std::string usage(const Resources& in_use, Resources capacity) {
  for (const auto& [name, amount] : in_use) capacity.try_emplace(name);
  std::vector<std::string> words;
  for (const auto& [name, total] : capacity) {
    const auto used = in_use.find(name);
    words.push_back(fmt::format("{}={}/{}", name,
                                used == in_use.end() ? "0" : used->second.to_string(),
                                total.to_string()));
  }
  return joined(words);
}

template <class Labelled>
std::string labels(const Labelled& labelled, std::size_t limit) {
  std::vector<std::string> words;
  for (const auto& [key, value] : labelled.labels)
    words.push_back(fmt::format("{}={}", key, value));
  return shortened(words, limit);
}

std::string lease(const Allocation& allocation) {
  if (!allocation.lease_expiry) return {};
  const auto now = std::chrono::time_point_cast<Instant::duration>(Instant::clock::now());
  const auto left = std::chrono::ceil<std::chrono::seconds>(*allocation.lease_expiry - now).count();
  return left > 0 ? fmt::format("{} s left", left) : "expired";
}

// "gpu=yes:NoSchedule"
std::string taints(const Node& node) {
  std::vector<std::string> words;
  words.reserve(node.taints.size());
  for (const Taint& taint : node.taints) words.push_back(taint_text(taint));
  return joined(words);
}

std::string devices(const Node& node) {
  std::vector<std::string> words;
  for (const auto& [name, count] : node.devices) words.push_back(fmt::format("{}={}", name, count));
  return joined(words);
}

TextTable tabulate(const std::vector<NodeState>& nodes, bool wide) {
  const bool has_devices =
      std::ranges::any_of(nodes, [](const auto& each) { return !each.node.devices.empty(); });
  const bool has_taints =
      std::ranges::any_of(nodes, [](const auto& each) { return !each.node.taints.empty(); });
  std::vector<std::string> cells{"NODE",         "RACK",          "PARTITION", "STATE",
                                 ">ALLOCATIONS", "USED/CAPACITY", "LABELS"};
  if (has_devices) cells.emplace_back("DEVICES");
  if (has_taints) cells.emplace_back("TAINTS");
  TextTable table{cells};
  for (const NodeState& state : nodes) {
    const Node& node = state.node;
    cells = {node.name,
             node.rack,
             node.partition,
             node.schedulable ? "ready" : "unschedulable",
             grouped(state.allocations),
             usage(state.used, node.capacity),
             labels(node, wide ? SIZE_MAX : 3)};
    if (has_devices) cells.push_back(devices(node));
    if (has_taints) cells.push_back(taints(node));
    table.add(cells, node.schedulable ? Style::plain : Style::dim);
  }
  return table;
}

// `why` is empty, or has an entry for each.
TextTable tabulate(const std::vector<Allocation>& allocations, bool wide,
                   const std::vector<std::string>& why = {}) {
  const bool has_labels =
      std::ranges::any_of(allocations, [](const Allocation& each) { return !each.labels.empty(); });
  const bool has_precedence =
      std::ranges::any_of(allocations, [](const Allocation& each) { return each.precedence != 0; });
  std::vector<std::string> cells = {"ID",        "APP",   "NODE",      "TAGS",
                                    "RESOURCES", "LEASE", "CONSTRAINT"};
  if (has_labels) cells.emplace_back("LABELS");
  if (has_precedence) cells.emplace_back(">PRECEDENCE");
  if (!why.empty()) cells.emplace_back("WHY");
  TextTable table{cells};
  for (const Allocation& each : allocations) {
    cells = {each.id,     each.app,       each.node, joined(each.tags), joined(each.resources),
             lease(each), each.expression};
    if (has_labels) cells.push_back(labels(each, wide ? SIZE_MAX : 3));
    if (has_precedence) cells.push_back(std::to_string(each.precedence));
    if (!why.empty()) cells.push_back(why[&each - allocations.data()]);
    table.add(cells);
  }
  return table;
}

TextTable tabulate(const std::vector<Violation>& violations, bool wide) {
  std::vector<Allocation> allocations;
  std::vector<std::string> why;
  for (const auto& [allocation, reasons] : violations) {
    allocations.push_back(allocation);
    why.push_back(reasons_text(reasons));
  }
  return tabulate(allocations, wide, why);
}

TextTable tabulate(const std::vector<QuotaState>& quotas, bool) {
  TextTable table{{"QUOTA", "APP", "APP TAG", "QUEUE", "USED/ALLOWED"}};
  for (const auto& [quota, used] : quotas) {
    table.add({quota.name, quota.app, quota.app_tag, quota.queue, usage(used, quota.resources)});
  }
  return table;
}

TextTable tabulate(const std::vector<BudgetState>& budgets, bool) {
  TextTable table{{"BUDGET", "TARGET", ">RUNNING", ">AT LEAST", ">MAY STOP", "STRICT"}};
  for (const auto& [budget, running] : budgets) {
    table.add({budget.name, budget.target, grouped(running), grouped(budget.min_running),
               grouped(budget.disruptions_allowed.value_or(
                   running - std::min<std::uint64_t>(running, budget.min_running))),
               budget.strict ? "yes" : "no"},
              running < budget.min_running ? Style::red : Style::plain);
  }
  return table;
}

TextTable tabulate(const std::vector<Application>& applications, bool) {
  TextTable table{{"APP", "TAGS", "USER", "NAME", "QUEUE"}};
  for (const Application& app : applications) {
    table.add({app.id, joined(app.tags), app.user, app.name, app.queue});
  }
  return table;
}

TextTable tabulate(const std::vector<Constraint>& constraints, bool) {
  TextTable table{{"LEVEL", "APP", "SOURCE TAGS", "NAME", "EXPRESSION"}};
  for (const Constraint& each : constraints) {
    table.add({each.app.empty() ? "global" : "app", each.app, joined(each.source_tags), each.name,
               each.expression});
  }
  return table;
}

TextTable tabulate(const std::vector<Pending>& requests, bool wide) {
  TextTable table{{"APP", ">PRIORITY", ">ID", ">WANTED", "RESOURCES", "PLACES", "WHY IT WAITS"}};
  for (const Pending& each : requests) {
    Resources size;
    std::vector<std::string> places;
    for (const ResourceRequest& entry : each.entries) {
      if (entry.name == any_location) {
        size = entry.resources;
      } else {
        places.push_back(fmt::format("{}({})", entry.name, entry.count));
      }
    }
    table.add({each.app, std::to_string(each.priority), std::to_string(each.id),
               grouped(each.count), joined(size), shortened(places, wide ? SIZE_MAX : 3),
               each.detail});
  }
  return table;
}

class Lister : public TableCommand {
 protected:
  template <class Item>
  [[nodiscard]] Status show(const Listing<Item>& listing, std::string_view if_empty) const {
    if (json) {
      fmt::print("{}\n", to_json(listing));
    } else if (listing.items.empty()) {
      fmt::print(stderr, "{}\n", if_empty);
    } else {
      tabulate(listing.items, wide).print();
    }
    return Status::done;
  }

  bool wide = false;
};

class Ls final : public Lister {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.flag("--allocations", "List allocations", allocations_);
    arguments.flag("--apps", "List applications", apps_);
    arguments.flag("--constraints", "List stored constraints", constraints_);
    arguments.flag("--pending", "List resource requests, and why each waits", pending_);
    arguments.flag("--quotas", "List quotas, and what is used of each", quotas_);
    arguments.flag("--budgets", "List budgets, and how many each has running", budgets_);
    arguments.exclusive(
        {"--allocations", "--apps", "--constraints", "--pending", "--quotas", "--budgets"});
    arguments.add("--app APP", "List this application's allocations", filter_.app);
    arguments.add("--node NODE", "... those on this node", filter_.node);
    arguments.add("--rack RACK", "... those in this rack", filter_.rack);
    arguments.add("--tag TAG", "... those with this tag, or that match '[app=web]'", filter_.tag);
    arguments.add("--since VERSION", "... those made, updated or confirmed after this",
                  filter_.since);
    arguments.flag("--violating", "... those whose constraints no longer hold", filter_.violating);
    arguments.flag("--with-spread", "... likewise, or whose spread is broken", filter_.with_spread);
    arguments.flag("--wide", "Show all labels, or all of a request's places", wide);
  }

  Status run() override {
    filter_.violating = filter_.violating || filter_.with_spread;
    const auto& [app, node, rack, tag, since, violating, with_spread] = filter_;
    const bool narrowed = !(node + rack + tag).empty() || since != 0 || violating;
    const bool filtered = narrowed || !app.empty();
    if (pending_ && narrowed) {
      throw Error(ErrorCode::invalid_argument, "--pending can be filtered by --app alone");
    }
    if (filtered && (apps_ || constraints_ || quotas_ || budgets_)) {
      throw Error(ErrorCode::invalid_argument,
                  "only allocations can be filtered: leave out --apps, --constraints, "
                  "--quotas and --budgets");
    }
    const Table table = open_to_read();
    warn_of_unknown_app(table, app);
    if (pending_) return show(Scheduler{table}.pending(app), "No outstanding requests");
    if (violating) return show(table.violations(filter_), "No allocations");
    if (quotas_) return show(table.quotas(), "No quotas");
    if (budgets_) return show(table.budgets(), "No budgets");
    if (allocations_ || filtered) return show(table.allocations(filter_), "No allocations");
    if (apps_) return show(table.applications(), "No applications");
    if (constraints_) return show(table.constraints(), "No stored constraints");
    return show(table.nodes(), "No nodes. Add some with 'berth load' or 'berth apply'.");
  }

  AllocationFilter filter_;
  bool allocations_ = false;
  bool apps_ = false;
  bool constraints_ = false;
  bool pending_ = false;
  bool quotas_ = false;
  bool budgets_ = false;
};

class Nodes final : public Lister {
  void declare(Arguments& arguments) override {
    TableCommand::declare(arguments);
    arguments.add("[NAME]", "Only this node", filter_.name);
    arguments.add("-l,--selector SELECTOR", "Those that a Kubernetes label selector selects",
                  filter_.selector);
    arguments.add("--rack RACK", "Those in this rack", filter_.rack);
    arguments.flag("--wide", "Show all labels", wide);
  }

  Status run() override {
    const Table table = open_to_read();
    const auto listing = table.nodes(filter_);
    if (listing.items.empty() && !filter_.selector.empty()) {
      Scheduler scheduler{table};
      print_warnings(scheduler.explain(scheduler.prepare({.selector = filter_.selector})).hints);
    }
    return show(listing, "No nodes");
  }

  NodeFilter filter_;
};

const Subcommand<Nodes> nodes_command{"nodes", "List nodes, with what they have in use",
                                      "berth nodes prod -l disk=ssd"};
const Subcommand<Ls> ls{"ls", "List nodes, allocations, or what else a table holds",
                        "berth ls prod\n"
                        "berth ls prod --app hbase --violating"};

}  // namespace
}  // namespace berth::tools
