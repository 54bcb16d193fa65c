#include <berth/progress.hpp>

#include <set>

#include "command.hpp"
#include "inventory/readers.hpp"

namespace berth::tools {
namespace {

using inventory::format_names;
using inventory::Inventory;

char read_delimiter(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text != "\"" && text != "\n") return text[0];
  refuse("expected one character, or 'tab'");
}

template <class Map>
void add_keys(const std::optional<Map>& map, std::set<std::string>& keys) {
  if (!map) return;
  for (const auto& pair : *map) keys.insert(pair.first);
}

// This sums up the files. Showing it lets people see a column that was not taken as they meant.
struct Contents {
  void add(const NodeUpdate& node) {
    const auto bars = [](const Taint& each) {
      return each.effect != TaintEffect::prefer_no_schedule;
    };
    if (node.schedulable == false) {
      ++cordoned;
    } else if (node.taints && std::ranges::any_of(*node.taints, bars)) {
      ++tainted;
    }
    add_keys(node.capacity, resources);
    add_keys(node.devices, resources);
    add_keys(node.labels, labels);
  }

  std::size_t cordoned = 0;
  std::size_t tainted = 0;
  std::set<std::string> resources;
  std::set<std::string> labels;
  std::vector<std::string> warnings;
};

void print_loaded(const inventory::Loaded& loaded, const Contents& contents, bool json) {
  const auto& [cordoned, tainted, resource_set, label_set, warnings] = contents;
  const std::vector resources(resource_set.begin(), resource_set.end());
  const std::vector labels(label_set.begin(), label_set.end());
  print_warnings(warnings);
  if (json) {
    return print(reply(loaded.version)
                     .fields("nodes", loaded.nodes, "added", loaded.added)
                     .fields("unschedulable", cordoned, "cordoned", cordoned, "tainted", tainted)
                     .fields("resources", resources, "labels", labels, "warnings", warnings));
  }
  fmt::print("loaded {} ({} new)\n", counted(loaded.nodes, "node"), grouped(loaded.added));
  if (cordoned + tainted > 0)
    fmt::print("{} cordoned, {} tainted\n", grouped(cordoned), grouped(tainted));
  if (!resources.empty()) fmt::print("resources: {}\n", shortened(resources));
  if (!labels.empty()) fmt::print("labels: {}\n", shortened(labels));
}

void declare_readers(Command& command, inventory::Options& options) {
  command.add("--name-column COLUMN",
              "CSV: names the nodes (default: name, host, hostname or node)",
              options.delimited.name_column);
  command.add("--capacity-columns COLUMN,...", "CSV: are resources (default: cpu,memory,gpu)",
              options.delimited.capacity_columns);
  command.add("--device-columns COLUMN,...", "CSV: count devices, such as GPUs that are shared",
              options.delimited.device_columns);
  command.add("--delimiter CHARACTER", "CSV: separates cells (default: as in the header)",
              [&](const std::string& text) { options.delimited.delimiter = read_delimiter(text); });
  command.add("--rack-label KEY",
              "Kubernetes: gives the rack (default: " + options.kubernetes.rack_label + ")",
              options.kubernetes.rack_label);
  command.add("--tolerate TAINT,...",
              "Kubernetes: taints not to store, each KEY[=VALUE][:EFFECT], or * for all",
              options.kubernetes.tolerate);
}

Status run_load(TableCommand& command) {
  std::vector<std::string> files;
  std::optional<inventory::Format> format;
  // Kubernetes repeats a cordon as this taint, which would outlast `berth uncordon`.
  const Toleration cordon{.key = "node.kubernetes.io/unschedulable", .exists = true};
  inventory::Options options{.kubernetes = {.tolerate = {cordon}}};
  command.add("FILE...", "Inventories, applied in order; - is standard input", files);
  command.add("--format FORMAT", fmt::format("{} (default: by extension)", format_names),
              [&](const std::string& name) {
                format = inventory::format_named(name);
                if (!format) refuse(fmt::format("expected {}", format_names));
              });
  command.add_encoding();
  declare_readers(command, options);
  command.parse();

  const Table table = Table::open(command.table_name);
  std::vector<Inventory> inventories;
  const inventory::Loaded loaded = with_progress([&] {
    for (const auto& file : files) {
      Progress::report("reading " + input_name(file));
      const auto by_name = inventory::format_named(file.substr(file.find_last_of("./") + 1));
      const std::string text = read_input(file, inventory::cut_logs);
      inventories.push_back(
          inventory::read(input_name(file), text, format ? format : by_name, options));
    }
    return inventory::load(table, inventories);
  });
  Contents contents;
  for (const Inventory& each : inventories) {
    contents.warnings.insert(contents.warnings.end(), each.warnings.begin(), each.warnings.end());
    for (const auto& entry : each.nodes) contents.add(entry.update);
  }
  print_loaded(loaded, contents, command.json);
  return Status::done;
}

const Subcommands load_commands{{"load", run_load,
                                 "Add or update nodes from kubectl output, CSV or a topology file",
                                 "berth load prod nodes.csv topology.data\n"
                                 "kubectl get nodes -o json | berth load prod - --format json"}};

}  // namespace
}  // namespace berth::tools
