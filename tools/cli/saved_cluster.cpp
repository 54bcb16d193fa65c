// `berth kube`: questions about a Kubernetes cluster that has been saved to a file.

#include <fmt/core.h>

#include <algorithm>

#include "command.hpp"
#include "json_writer.hpp"
#include "kube/mirror/simulation.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

using kube::PodResult;

std::vector<JsonWriter> objections_json(const PodResult& result) {
  std::vector<JsonWriter> list;
  list.reserve(result.objections.size());
  for (const kube::Objection& each : result.objections) {
    list.push_back(JsonWriter()
                       .field("rule", each.rule)
                       .field("constraint", each.constraint)
                       .field("rejected", each.rejected)
                       .field("details", each.details)
                       .field("blockers", each.blockers));
  }
  return list;
}

class KubeCommand : public Command {
 protected:
  void declare(Arguments& arguments) override {
    arguments.add("CLUSTER",
                  "What 'kubectl get nodes,pods,namespaces,pdb -A -o json' prints, a folder, or -",
                  cluster_file_);
    arguments.add("--rack-label LABEL", "Gives a node's rack, for berth/ annotations", rack_label_);
    arguments.add("--level NAME=LABEL,...", "Their other scopes (zone=topology.kubernetes.io/zone)",
                  levels_);
    arguments.encoding();
    arguments.json(json_);
  }

  void declare_file(Arguments& arguments) {
    arguments.add("FILE", "Pods, or workloads that have a pod template; a folder of them; or -",
                  pods_file_);
  }

  // With the pods of FILE, if there is one.
  std::vector<kube::Pod> load() {
    auto cluster = kube::read_cluster(cluster_file_);
    std::vector<kube::Workload> workloads;
    if (!pods_file_.empty()) workloads = read_workloads(pods_file_, cluster);
    file_warnings_ = std::move(cluster.warnings);
    simulation.emplace(std::move(cluster), rack_label_, kube::read_levels(levels_));
    return simulation->admit(std::move(workloads));
  }

  // `describe` adds a verdict's own fields.
  template <class Describe, class Print>
  Status report(const std::vector<PodResult>& results, const Describe& describe,
                const Print& print_text) const {
    std::vector<std::string> warnings = file_warnings_;
    std::ranges::copy(simulation->warnings(), std::back_inserter(warnings));
    print_warnings(warnings);
    if (json_) {
      std::vector<JsonWriter> pods;
      for (const PodResult& result : results) {
        JsonWriter entry = JsonWriter().field("name", result.pod);
        describe(result, entry);
        if (!result.why_not.empty()) entry.field("message", result.why_not);
        pods.push_back(std::move(entry));
      }
      print(JsonWriter().field("pods", pods).field("warnings", warnings));
    } else {
      print_text();
    }
    const auto has_none = [](const PodResult& result) { return result.nodes.empty(); };
    return std::ranges::any_of(results, has_none) ? Status::no : Status::done;
  }

  [[nodiscard]] Status report_placements(const std::vector<PodResult>& results) const {
    const auto describe = [](const PodResult& result, JsonWriter& entry) {
      if (!result.from.empty()) entry.field("from", result.from);
      result.nodes.empty() ? entry.field("node", nullptr) : entry.field("node", result.nodes[0]);
      entry.field("victims", result.victims);
    };
    return report(results, describe, [&] {
      TextTable table{{"POD", "NODE", "NOTE"}};
      std::size_t placed = 0;
      for (const PodResult& each : results) {
        placed += each.nodes.size();
        const std::string note =
            each.victims.empty() ? each.why_not : "evicting " + shortened(each.victims);
        table.add({each.pod, joined(each.nodes), note},
                  each.nodes.empty() ? Style::red : Style::plain);
      }
      if (!results.empty()) table.print();
      fmt::print("{} of {} would fit\n", grouped(placed), counted(results.size(), "pod"));
    });
  }

  std::optional<kube::Simulation> simulation;

 private:
  std::string cluster_file_;
  std::string pods_file_;
  std::string rack_label_ = inventory::KubernetesOptions().rack_label;
  std::vector<std::string> levels_;
  std::vector<std::string> file_warnings_;
  bool json_ = false;
};

void print_nodes(const PodResult& result) {
  const std::size_t count = result.nodes.size();
  fmt::print("{}: {}\n", styled(Style::bold, printable(result.pod)),
             count == 0 ? printable(result.why_not)
                        : fmt::format("{} fit{}: {}", counted(count, "node"), count == 1 ? "s" : "",
                                      shortened(result.nodes)));
  for (const kube::Objection& each : result.objections) {
    fmt::print("  {} rejects {}: {}\n", each.rule, grouped(each.rejected),
               printable(each.constraint));
    for (const auto& detail : each.details) fmt::print("    {}\n", printable(detail));
    if (!each.blockers.empty()) fmt::print("    in the way: {}\n", shortened(each.blockers));
  }
}

template <bool Explains>
class KubeQuery final : public KubeCommand {
  void declare(Arguments& arguments) override {
    KubeCommand::declare(arguments);
    declare_file(arguments);
    if (Explains) arguments.add("--node NODE", "Show only what keeps it off this node", node_);
  }

  Status run() override {
    std::vector<PodResult> results;
    for (const kube::Pod& pod : load()) {
      results.push_back(Explains ? simulation->explain(pod, node_) : simulation->query(pod));
    }
    const auto describe = [](const PodResult& result, JsonWriter& entry) {
      entry.field("nodes", result.nodes);
      if (Explains) entry.field("reasons", objections_json(result));
    };
    return report(results, describe, [&] { std::ranges::for_each(results, print_nodes); });
  }

  std::string node_;
};

class KubePlace final : public KubeCommand {
  void declare(Arguments& arguments) override {
    KubeCommand::declare(arguments);
    declare_file(arguments);
    arguments.flag("--preempt", "Evict pods of lower priority, as kube-scheduler would", preempt_);
  }

  Status run() override {
    auto pods = load();
    return report_placements(simulation->place(std::move(pods), preempt_));
  }

  bool preempt_ = false;
};

class KubeDrain final : public KubeCommand {
  void declare(Arguments& arguments) override {
    KubeCommand::declare(arguments);
    arguments.add("NODE...", "The nodes to do without", nodes_);
  }

  Status run() override {
    load();
    return report_placements(simulation->drain(nodes_));
  }

  std::vector<std::string> nodes_;
};

const Group kube_group{"kube", "Ask about a saved Kubernetes cluster, with no table and no server",
                       "berth kube explain cluster.yaml deployment.yaml"};
const Subcommand<KubeQuery<false>> kube_query{"kube query",
                                              "Name the nodes where each pod may go, judged alone",
                                              "berth kube query cluster.yaml deployment.yaml"};
const Subcommand<KubeQuery<true>> kube_explain{
    "kube explain", "Name the rules that keep each pod off nodes, and the pods in its way",
    "berth kube explain cluster.yaml deployment.yaml --node n18"};
const Subcommand<KubePlace> kube_place{"kube place", "Place pods in turn, as a scheduler would",
                                       "berth kube place cluster.yaml deployment.yaml --preempt"};
const Subcommand<KubeDrain> kube_drain{"kube drain",
                                       "Say whether the pods of some nodes would fit on the rest",
                                       "berth kube drain cluster.yaml n17"};

}  // namespace
}  // namespace berth::tools
