// `berth kube` answers questions about a Kubernetes cluster that has been saved to a file.

#include "command.hpp"
#include "kube/mirror/simulation.hpp"

namespace berth::tools {
namespace {

using kube::PodResult;

constexpr std::size_t nodes_in_a_line = 10;

// One pod that surely has no node settles it, whatever is not known of the others.
std::string_view answer_of(const std::vector<PodResult>& results) {
  const auto is_known = [](const PodResult& each) { return each.unchecked.empty(); };
  const auto is_refused = [&](const PodResult& each) {
    return each.nodes.empty() && is_known(each);
  };
  if (std::ranges::any_of(results, is_refused)) return "no";
  return std::ranges::all_of(results, is_known) ? "yes" : "unknown";
}

class KubeCommand : public Command {
 public:
  explicit KubeCommand(CommandLine& line) : Command(line) {
    add("CLUSTER", "What 'kubectl get nodes,pods,... -A -o json' prints, a folder, or -",
        cluster_file_);
    add("--rack-label LABEL", "Gives a node's rack, for berth/ annotations", rack_label_);
    add("--level NAME=LABEL,...", "Their other scopes (zone=topology.kubernetes.io/zone)", levels_);
    add_encoding();
    add_json();
  }

  void add_file() {
    add("FILE", "Pods or workloads; a folder of them; -; or a saved pod, as NAMESPACE/POD",
        pods_file_);
  }

  // Parses the arguments, reads the cluster, and returns the pods of FILE, if there is one.
  std::vector<kube::Rollout> load() {
    parse();
    auto cluster = kube::read_cluster(cluster_file_);
    std::vector<kube::Workload> workloads;
    if (!pods_file_.empty()) workloads = read_workloads(pods_file_, cluster);
    file_warnings_ = std::move(cluster.warnings);
    simulation.emplace(std::move(cluster), rack_label_, kube::read_levels(levels_));
    return simulation->admit(std::move(workloads));
  }

  // `describe` writes a result's own fields, and `print_text` prints them all for people.
  Status show(const std::vector<PodResult>& results,
              void (*describe)(JsonWriter&, const PodResult&),
              void (*print_text)(const std::vector<PodResult>&)) const {
    std::vector<std::string> warnings = file_warnings_;
    std::ranges::copy(simulation->warnings(), std::back_inserter(warnings));
    print_warnings(warnings);
    const auto write = [&](JsonWriter& entry, const PodResult& result) {
      describe(entry.field("name", result.pod), result);
      entry.field_if_set("message", result.why_not).field_if_set("unchecked", result.unchecked);
    };
    const std::string_view answer = answer_of(results);
    JsonWriter reply = json_object("answer", answer);
    json ? print(reply.objects("pods", results, write).field("warnings", warnings))
         : print_text(results);
    if (!json && answer == "unknown")
      fmt::print("The answer is unknown: Berth cannot check all that bears on it\n");
    return done_if(answer == "yes");
  }

  std::optional<kube::Simulation> simulation;

 private:
  std::string cluster_file_;
  std::string pods_file_;
  std::string rack_label_ = inventory::KubernetesOptions().rack_label;
  std::vector<std::string> levels_;
  std::vector<std::string> file_warnings_;
};

void write_placement(JsonWriter& entry, const PodResult& result) {
  entry.field_if_set("from", result.from);
  result.nodes.empty() ? entry.field("node", nullptr) : entry.field("node", result.nodes[0]);
  entry.field("victims", result.victims);
}

void print_placements(const std::vector<PodResult>& results) {
  TextTable table{{"POD", "NODE", "NOTE"}};
  std::size_t placed = 0;
  for (const PodResult& each : results) {
    placed += each.nodes.size();
    std::string note = each.victims.empty() ? each.why_not : "evicting " + shortened(each.victims);
    if (!each.unchecked.empty())
      note += (note.empty() ? "not checked: " : "; not checked: ") + each.unchecked;
    table.add({each.pod, joined(each.nodes), note}, each.nodes.empty() ? Style::red : Style::plain);
  }
  if (!results.empty()) table.print();
  fmt::print("{} of {} would fit\n", grouped(placed), counted(results.size(), "pod"));
}

void write_objection(JsonWriter& entry, const kube::Objection& objection) {
  entry.fields("rule", objection.rule, "constraint", objection.constraint);
  entry.fields("rejected", objection.rejected, "details", objection.details, "blockers",
               objection.blockers);
}

void print_nodes(const PodResult& result) {
  const std::size_t count = result.nodes.size() + result.more_nodes;
  fmt::print("{}: {}\n", styled(Style::bold, printable(result.pod)),
             count == 0 ? printable(result.why_not)
                        : fmt::format("{} fit{}: {}", counted(count, "node"), count == 1 ? "s" : "",
                                      shortened(result.nodes, nodes_in_a_line, count)));
  if (!result.unchecked.empty()) fmt::print("  not checked: {}\n", printable(result.unchecked));
  for (const kube::Objection& each : result.objections) {
    fmt::print("  {} rejects {}: {}\n", each.rule, grouped(each.rejected),
               printable(each.constraint));
    for (const auto& detail : each.details) fmt::print("    {}\n", printable(detail));
    if (!each.blockers.empty()) fmt::print("    in the way: {}\n", shortened(each.blockers));
  }
}

template <bool Explains>
Status run_kube_query(KubeCommand& command) {
  std::string node;
  command.add_file();
  if (Explains) command.add("--node NODE", "Show only what keeps it off this node", node);
  const auto rollouts = command.load();
  const std::size_t most = command.json ? SIZE_MAX : nodes_in_a_line;
  const auto results = command.simulation->judge_alone(rollouts, most, Explains ? &node : nullptr);
  const auto describe = [](JsonWriter& entry, const PodResult& result) {
    entry.field("nodes", result.nodes);
    if (Explains) entry.objects("reasons", result.objections, write_objection);
  };
  return command.show(results, describe,
                      [](auto& all) { std::ranges::for_each(all, print_nodes); });
}

Status run_kube_place(KubeCommand& command) {
  bool preempt = false;
  command.add_file();
  command.flag("--preempt", "Evict pods of lower priority, as kube-scheduler would", preempt);
  auto rollouts = command.load();
  return command.show(command.simulation->place(std::move(rollouts), preempt), write_placement,
                      print_placements);
}

Status run_kube_drain(KubeCommand& command) {
  std::vector<std::string> nodes;
  command.add("NODE...", "The nodes to do without", nodes);
  command.load();
  return command.show(command.simulation->drain(nodes), write_placement, print_placements);
}

const Subcommands kube_commands{
    {"kube", "Ask about a saved Kubernetes cluster, with no table and no server",
     "berth kube explain cluster.yaml deployment.yaml"},
    {"kube query", run_kube_query<false>, "Name the nodes where each pod may go, judged alone",
     "berth kube query cluster.yaml deployment.yaml"},
    {"kube explain", run_kube_query<true>,
     "Name the rules that keep each pod off nodes, and the pods in its way",
     "berth kube explain cluster.yaml deployment.yaml --node n18"},
    {"kube place", run_kube_place, "Place pods in turn, as a scheduler would",
     "berth kube place cluster.yaml deployment.yaml --preempt"},
    {"kube drain", run_kube_drain, "Say whether the pods of some nodes would fit on the rest",
     "berth kube drain cluster.yaml n17"}};

}  // namespace
}  // namespace berth::tools
