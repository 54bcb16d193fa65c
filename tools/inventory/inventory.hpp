#pragma once

// Reads files that list nodes into NodeUpdates. What a reader returns, the table accepts; anything
// else is an Error that names the line and the field.

#include <berth/cluster.hpp>
#include <berth/table.hpp>

#include <span>

namespace berth::inventory {

enum class Format : std::uint8_t { json, yaml, csv, tsv, topology };

// Takes a format's name, or a file extension that stands for it, in any letter case.
std::optional<Format> format_named(std::string_view name);

// Takes the name as Kubernetes spells it.
std::optional<TaintEffect> effect_named(std::string_view name);

struct KubernetesOptions {
  std::string rack_label = "topology.kubernetes.io/rack";
  std::vector<Toleration> tolerate{};  // The taints that these match are left out.
  bool clamp = false;  // An amount that is too large becomes the most that can be, and no error.
};

struct DelimitedOptions {
  std::string name_column{};                    // The default is name, host, hostname or node.
  std::vector<std::string> capacity_columns{};  // The defaults name cpu, memory or gpu.
  std::optional<char> delimiter{};              // The default is whichever the header has.
  std::vector<std::string> device_columns{};
};

struct Options {
  KubernetesOptions kubernetes{};
  DelimitedOptions delimited{};
};

struct Entry {
  NodeUpdate update{};
  std::size_t line = 0;
};

struct Inventory {
  std::string file{};
  std::vector<Entry> nodes{};  // Each name comes once.
  std::vector<std::string> warnings{};
};

inline constexpr const char* format_names = "json, yaml, csv, tsv or topology";

// `file` is for messages, and `text` is from read_input(). Without a format it is refused, if
// possible by saying what it is.
Inventory read(const std::string& file, std::string_view text, std::optional<Format> format,
               const Options& options = {});

// Reads the JSON text of one Kubernetes Node, which need not have a `kind`. Its labels and capacity
// replace the node's. Without the rack label, the update has no rack.
NodeUpdate read_kubernetes_node(std::string_view json, const KubernetesOptions& options = {});

struct Loaded {
  Version version = 0;
  std::size_t nodes = 0;  // Each node counts once, however many files list it.
  std::size_t added = 0;  // This many of them are new.
};

// Applies the inventories in order, a few hundred nodes to a transaction, so that other writers
// are never kept waiting for long. Before the first, it checks what each node will add up to.
Loaded load(const Table& table, std::span<const Inventory> inventories);

}  // namespace berth::inventory
