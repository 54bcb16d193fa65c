#include <fmt/core.h>
#include <berth/error.hpp>
#include <berth/progress.hpp>

#include <algorithm>
#include <optional>
#include <set>

#include "command.hpp"
#include "input.hpp"
#include "inventory/readers.hpp"
#include "terminal.hpp"

namespace berth::tools {
namespace {

using inventory::format_names;
using inventory::Inventory;

char read_delimiter(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text != "\"" && text != "\n") return text[0];
  throw Error(ErrorCode::invalid_argument, "expected one character, or 'tab'");
}

// This sums up the files. Showing it lets people see a column that was not taken as they meant.
struct Contents {
  explicit Contents(const std::vector<Inventory>& inventories) {
    std::set<std::string_view> resource_names;
    std::set<std::string_view> label_keys;
    for (const Inventory& inventory : inventories) {
      warnings.insert(warnings.end(), inventory.warnings.begin(), inventory.warnings.end());
      for (const auto& entry : inventory.nodes) {
        count(entry.update);
        add_keys(entry.update.capacity, resource_names);
        add_keys(entry.update.devices, resource_names);
        add_keys(entry.update.labels, label_keys);
      }
    }
    resources = {resource_names.begin(), resource_names.end()};
    labels = {label_keys.begin(), label_keys.end()};
  }

  void count(const NodeUpdate& node) {
    const auto bars = [](const Taint& each) {
      return each.effect != TaintEffect::prefer_no_schedule;
    };
    if (node.schedulable == false) {
      ++cordoned;
    } else if (node.taints && std::ranges::any_of(*node.taints, bars)) {
      ++tainted;
    }
  }

  template <class Map>
  static void add_keys(const std::optional<Map>& map, std::set<std::string_view>& keys) {
    if (!map) return;
    for (const auto& pair : *map) keys.insert(pair.first);
  }

  std::size_t cordoned = 0;
  std::size_t tainted = 0;
  std::vector<std::string> resources;
  std::vector<std::string> labels;
  std::vector<std::string> warnings;
};

void print_loaded_text(const inventory::Loaded& loaded, const Contents& contents) {
  fmt::print("loaded {} ({} new)\n", counted(loaded.nodes, "node"), grouped(loaded.added));
  if (contents.cordoned + contents.tainted > 0) {
    fmt::print("{} cordoned, {} tainted\n", grouped(contents.cordoned), grouped(contents.tainted));
  }
  if (!contents.resources.empty()) fmt::print("resources: {}\n", shortened(contents.resources));
  if (!contents.labels.empty()) fmt::print("labels: {}\n", shortened(contents.labels));
}

void print_loaded_json(const inventory::Loaded& loaded, const Contents& contents) {
  print(reply(loaded.version)
            .field("nodes", loaded.nodes)
            .field("added", loaded.added)
            .field("unschedulable", contents.cordoned)
            .field("cordoned", contents.cordoned)
            .field("tainted", contents.tainted)
            .field("resources", contents.resources)
            .field("labels", contents.labels)
            .field("warnings", contents.warnings));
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
  command.add(
      "--rack-label KEY",
      fmt::format("Kubernetes: gives the rack (default: {})", options.kubernetes.rack_label),
      options.kubernetes.rack_label);
  command.add("--tolerate TAINT,...",
              "Kubernetes: taints not to store, each KEY[=VALUE][:EFFECT], or * for all",
              options.kubernetes.tolerate);
}

Status run_load(TableCommand& command) {
  std::vector<std::string> files;
  std::optional<inventory::Format> format;
  // Kubernetes repeats a cordon as this taint, which would outlast `berth uncordon`.
  inventory::Options options{.kubernetes = {.tolerate = {"node.kubernetes.io/unschedulable"}}};
  command.add("FILE...", "Inventories, applied in order; - is standard input", files);
  command.add("--format FORMAT", fmt::format("{} (default: by extension)", format_names),
              [&](const std::string& name) {
                format = inventory::format_named(name);
                if (format) return;
                throw Error(ErrorCode::invalid_argument, fmt::format("expected {}", format_names));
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
  const Contents contents(inventories);
  print_warnings(contents.warnings);
  (command.json ? print_loaded_json : print_loaded_text)(loaded, contents);
  return Status::done;
}

const Subcommand load_command{"load", run_load,
                              "Add or update nodes from kubectl output, CSV or a topology file",
                              "berth load prod nodes.csv topology.data\n"
                              "kubectl get nodes -o json | berth load prod - --format json"};

}  // namespace
}  // namespace berth::tools
