
#include "command.hpp"
#include "taints.hpp"

namespace berth::tools {
namespace {

template <class Map>
std::vector<std::string> pairs(const Map& map) {
  return transformed(map, [](auto& each) { return fmt::format("{}={}", each.first, each.second); });
}

std::string lease(const Allocation& allocation) {
  if (!allocation.lease_expiry) return {};
  const auto now = std::chrono::floor<Instant::duration>(Instant::clock::now());
  const auto left = std::chrono::ceil<std::chrono::seconds>(*allocation.lease_expiry - now).count();
  return left > 0 ? fmt::format("{} s left", left) : "expired";
}

TextTable tabulate(const std::vector<NodeState>& nodes, bool wide) {
  TextTable table{{"NODE", "RACK", "PARTITION", "STATE", ">ALLOCATIONS", "USED/CAPACITY", "LABELS",
                   "DEVICES?", "TAINTS?"}};
  for (const NodeState& state : nodes) {
    const Node& node = state.node;
    table.add({node.name, node.rack, node.partition, node.schedulable ? "ready" : "unschedulable",
               grouped(state.allocations), usage_text(state.used, node.capacity),
               shortened(pairs(node.labels), wide ? SIZE_MAX : 3), joined(pairs(node.devices)),
               joined(transformed(node.taints, taint_text))},
              node.schedulable ? Style::plain : Style::dim);
  }
  return table;
}

// `why` is empty, or has an entry for each allocation.
TextTable tabulate(const std::vector<Allocation>& allocations, bool wide,
                   const std::vector<std::string>& why = {}) {
  const bool has_precedence =
      std::ranges::any_of(allocations, [](const Allocation& each) { return each.precedence != 0; });
  TextTable table{{"ID", "APP", "NODE", "TAGS", "RESOURCES", "LEASE", "CONSTRAINT", "LABELS?",
                   ">PRECEDENCE?", why.empty() ? "WHY?" : "WHY"}};
  for (const Allocation& each : allocations) {
    table.add({each.id, each.app, each.node, joined(each.tags), joined(each.resources), lease(each),
               each.expression, shortened(pairs(each.labels), wide ? SIZE_MAX : 3),
               has_precedence ? std::to_string(each.precedence) : "",
               why.empty() ? "" : why[&each - allocations.data()]});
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
  TextTable table{{"QUOTA", "APP", "APP TAG", "QUEUE", "USED/ALLOWED", "GUARANTEED?"}};
  const auto percent = [](Quantity each) {
    return fmt::format("{}%", static_cast<double>(each.thousandths()) / 1000);
  };
  for (const auto& [quota, used] : quotas) {
    Resources capped;
    for (const auto& amount : used) {
      if (quota.resources.contains(amount.first)) capped.insert(amount);
    }
    table.add(
        {quota.name, quota.app, quota.app_tag, quota.queue,
         quota.resources_percent ? percent(*quota.resources_percent)
                                 : usage_text(capped, quota.resources),
         quota.guaranteed_percent ? percent(*quota.guaranteed_percent) : joined(quota.guaranteed)});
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

TextTable tabulate(const std::vector<JobState>& jobs, bool) {
  TextTable table{
      {"JOB", "APP", "QUEUE?", ">CONTAINERS", ">LIMIT", "STATE", ">FOR", "UNTIL", "WHY IT WAITS"}};
  const auto now = std::chrono::floor<Instant::duration>(Instant::clock::now());
  for (const JobState& job : jobs) {
    const auto since = job.why ? job.submitted : job.started;
    const bool has_end = job.started && job.limit && *job.limit < std::chrono::years(100) &&
                         *job.started < now + std::chrono::years(100);
    const auto until = has_end ? *job.started + *job.limit : job.at;
    table.add({job.job, job.app, job.queue, grouped(job.containers),
               job.limit ? duration_text(*job.limit) : "", job.why ? "waiting" : "running",
               since ? duration_text(now - std::clamp(*since, Instant(), now)) : "",
               until ? time_from_now(*until) : "", job.detail});
  }
  return table;
}

TextTable tabulate(const std::vector<QueueShare>& queues, bool) {
  return queue_table(queues);
}

struct Lister : TableCommand {
  using TableCommand::TableCommand;

  template <class Item>
  [[nodiscard]] Status show(const Listing<Item>& listing, std::string_view if_empty) const {
    if (json) {
      print(to_json(listing));
    } else if (listing.items.empty()) {
      fmt::print(stderr, "{}\n", if_empty);
    } else {
      tabulate(listing.items, wide).print();
    }
    return Status::done;
  }

  bool wide = false;
};

Status run_ls(Lister& command) {
  AllocationFilter filter;
  bool allocations = false;
  bool apps = false;
  bool constraints = false;
  bool pending = false;
  bool quotas = false;
  bool budgets = false;
  bool jobs = false;
  bool queues = false;
  command.flag("--allocations", "List allocations", allocations);
  command.flag("--apps", "List applications", apps);
  command.flag("--constraints", "List stored constraints", constraints);
  command.flag("--pending", "List resource requests, and why each waits", pending);
  command.flag("--quotas", "List quotas, and what is used of each", quotas);
  command.flag("--budgets", "List budgets, and how many each has running", budgets);
  command.flag("--jobs", "List jobs: what runs, what waits, why, and until when", jobs);
  command.flag("--queues", "List queues, and each one's use against its guarantee", queues);
  command.exclusive({"--allocations", "--apps", "--constraints", "--pending", "--quotas",
                     "--budgets", "--jobs", "--queues"});
  command.add("--app APP", "List this application's allocations", filter.app);
  command.add("--node NODE", "... those on this node", filter.node);
  command.add("--job JOB", "... those of this job", filter.job);
  command.add("--rack RACK", "... those in this rack", filter.rack);
  command.add("--tag TAG", "... those with this tag, or that match '[app=web]'", filter.tag);
  command.add("--since VERSION", "... those made, updated or confirmed after this", filter.since);
  command.flag("--violating", "... those whose constraints no longer hold", filter.violating);
  command.flag("--with-spread", "... likewise, or whose spread is broken", filter.with_spread);
  command.flag("--wide", "Show all labels, or all of a request's places", command.wide);
  command.parse();

  filter.violating = filter.violating || filter.with_spread;
  const auto& [app, node, rack, tag, since, violating, with_spread, job] = filter;
  const bool narrowed = !(node + rack + tag + job).empty() || since != 0 || violating;
  const bool filtered = narrowed || !app.empty();
  if (pending && narrowed) refuse("--pending can be filtered by --app alone");
  if (jobs && narrowed) refuse("--jobs can be filtered by --app alone");
  if (filtered && (apps || constraints || quotas || budgets || queues)) {
    refuse(
        "only allocations can be filtered: leave out --apps, --constraints, "
        "--quotas, --budgets and --queues");
  }
  const Table table = command.open_to_read(app);
  if (pending) return command.show(Scheduler{table}.pending(app), "No outstanding requests");
  if (jobs) return command.show(Scheduler{table}.jobs(app), "No jobs");
  if (queues) return command.show(table.shares(), "No queues");
  if (violating) return command.show(table.violations(filter), "No allocations");
  if (quotas) return command.show(table.quotas(), "No quotas");
  if (budgets) return command.show(table.budgets(), "No budgets");
  if (allocations || filtered) return command.show(table.allocations(filter), "No allocations");
  if (apps) return command.show(table.applications(), "No applications");
  if (constraints) return command.show(table.constraints(), "No stored constraints");
  return command.show(table.nodes(), "No nodes. Add some with 'berth load' or 'berth apply'.");
}

Status run_nodes(Lister& command) {
  NodeFilter filter;
  command.add("[NAME]", "Only this node", filter.name);
  command.add("-l,--selector SELECTOR", "Those that a Kubernetes label selector selects",
              filter.selector);
  command.add("--rack RACK", "Those in this rack", filter.rack);
  command.flag("--wide", "Show all labels", command.wide);
  command.parse();

  const Table table = command.open_to_read();
  const auto listing = table.nodes(filter);
  if (listing.items.empty() && !filter.selector.empty()) {
    Scheduler scheduler{table};
    print_warnings(scheduler.explain(scheduler.prepare({.selector = filter.selector})).hints);
  }
  return command.show(listing, "No nodes");
}

const Subcommands listing_commands{
    {"nodes", run_nodes, "List nodes, with what they have in use", "berth nodes prod -l disk=ssd"},
    {"ls", run_ls, "List nodes, allocations, or what else a table holds",
     "berth ls prod\n"
     "berth ls prod --app hbase --violating"}};

}  // namespace
}  // namespace berth::tools
