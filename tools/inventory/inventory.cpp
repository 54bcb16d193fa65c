#include "inventory.hpp"

#include <berth/limits.hpp>
#include <berth/producer.hpp>
#include <berth/progress.hpp>

#include <algorithm>
#include <array>
#include <tuple>
#include <unordered_map>

#include "readers.hpp"

namespace berth::inventory {
namespace {

// ---- Reading

std::string checked_text(const std::string& text, std::size_t limit) {
  if (text.size() > limit)
    refuse(fmt::format("{} is longer than {} bytes", quote(text), limit), ErrorCode::limit);
  if (text.find('\0') != std::string::npos) refuse(quote(text) + " has a NUL character");
  return text;
}

void refuse_duplicates(const std::vector<Entry>& nodes) {
  std::unordered_map<std::string_view, std::size_t> lines;
  lines.reserve(nodes.size());
  for (const auto& [update, line] : nodes) {
    if (const auto [first, added] = lines.emplace(update.name, line); !added) {
      refuse_line(line, fmt::format("duplicate node name {}, first on line {}", quote(update.name),
                                    first->second));
    }
  }
}

Inventory read_text(std::string_view text, std::optional<Format> format, const Options& options) {
  refuse_other_formats(text);
  if (!format)
    refuse(fmt::format("its name does not tell its format: give --format {}", format_names));
  if (trimmed(text).empty()) refuse("the file is empty");
  if (format == Format::csv) return read_delimited(text, ',', options.delimited);
  if (format == Format::tsv) return read_delimited(text, '\t', options.delimited);
  if (format == Format::topology) return read_topology(text, options.kubernetes);
  return read_kubernetes(text, format == Format::json || looks_like_json(text), options.kubernetes);
}

// ---- Loading

struct Listed {
  const Inventory* inventory;
  const Entry* entry;

  [[nodiscard]] const NodeUpdate& update() const { return entry->update; }
  [[nodiscard]] const std::string& name() const { return entry->update.name; }
};

// Does to `held` what the table will do with `given`. Returns its size, or 0 if nothing is given.
template <class Map>
std::size_t merge(Map& held, const std::optional<Map>& given, bool merges_keys) {
  if (!given) return 0;
  if (!merges_keys) held.clear();
  for (const auto& pair : *given) held.erase(pair.first);
  held.insert(given->begin(), given->end());
  return held.size();
}

// Updates `node`, and refuses what the table would, so that the load stops before its first batch.
void rehearse(Node& node, const NodeUpdate& update) {
  const auto check = [&](std::size_t count, std::string_view what, std::size_t limit) {
    if (count <= limit) return;
    refuse(fmt::format("node {} would have {} {}, and the limit is {}", quote(node.name), count,
                       what, limit),
           ErrorCode::limit);
  };
  check(merge(node.labels, update.labels, update.merge_keys), "labels", limits::labels);
  check(merge(node.capacity, update.capacity, update.merge_keys), "resources", limits::resources);
  check(merge(node.devices, update.devices, update.merge_keys), "resources", limits::resources);
  for (const auto& [name, count] : node.devices) {
    const auto& capacity = update.capacity;
    if (!capacity || !capacity->contains(name) || capacity->at(name) == Quantity(count)) continue;
    refuse(
        fmt::format("node {} has {} devices of {}, so its capacity cannot be {}: "
                    "--device-columns changes them",
                    quote(node.name), count, quote(name), capacity->at(name).to_string()));
  }
}

// Counts the nodes, and refuses one that the table and the files together take past a limit.
Loaded check_nodes(const Table& table, std::vector<Listed> all) {
  // Within one file, names are already distinct.
  if (!all.empty() && all.front().inventory != all.back().inventory) {
    std::ranges::sort(all, {},
                      [](const Listed& one) { return std::tie(one.name(), one.inventory); });
  }
  Loaded loaded{.version = table.version()};
  Node node;
  for (const Listed& listed : all) {
    if (listed.name() != node.name) {
      auto known = table.node(listed.name());
      node = known ? std::move(known->node) : Node{.name = listed.name()};
      ++loaded.nodes;
      if (!known) ++loaded.added;
    }
    const auto place = [&] {
      return fmt::format("{}: line {}", listed.inventory->file, listed.entry->line);
    };
    document::within(place, [&] { rehearse(node, listed.update()); });
  }
  return loaded;
}

// Nodes with many labels, or a small journal, can make a batch too much for one transaction.
Version commit(const Table& table, std::span<const Listed> batch) {
  Producer producer{table};
  if (batch.size() == 1) return producer.update_node(batch.front().update());
  try {
    return table.batch([&] {
      for (const Listed& listed : batch) producer.update_node(listed.update());
    });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::limit) throw;
  }
  commit(table, batch.first(batch.size() / 2));
  return commit(table, batch.subspan(batch.size() / 2));
}

}  // namespace

std::optional<Format> format_named(std::string_view name) {
  if (is_among(name, {"json", "jsonl", "ndjson"})) return Format::json;
  if (is_among(name, {"yaml", "yml"})) return Format::yaml;
  if (is_among(name, {"csv"})) return Format::csv;
  if (is_among(name, {"tsv", "tab"})) return Format::tsv;
  if (is_among(name, {"topology", "data", "map", "table", "txt", "xml"})) return Format::topology;
  return std::nullopt;
}

Inventory read(const std::string& file, std::string_view text, std::optional<Format> format,
               const Options& options) {
  Inventory inventory = document::within(file, [&] { return read_text(text, format, options); });
  document::within(file, [&] { refuse_duplicates(inventory.nodes); });
  inventory.file = file;
  if (inventory.nodes.empty()) inventory.warnings.emplace_back("it lists no nodes");
  for (auto& warning : inventory.warnings) warning.insert(0, file + ": ");
  return inventory;
}

Loaded load(const Table& table, std::span<const Inventory> inventories) {
  constexpr std::size_t batch_nodes = 256;
  std::vector<Listed> all;
  for (const Inventory& inventory : inventories) {
    for (const Entry& entry : inventory.nodes) all.push_back({&inventory, &entry});
  }
  Loaded loaded = check_nodes(table, all);
  for (std::size_t done = 0; done < all.size();) {
    const auto batch = std::span(all).subspan(done, std::min(batch_nodes, all.size() - done));
    const auto place = [&] {
      return fmt::format("{}: stopped at the batch from line {}, with {} nodes loaded before it",
                         batch.front().inventory->file, batch.front().entry->line, done);
    };
    loaded.version = document::within(place, [&] { return commit(table, batch); });
    done += batch.size();
    Progress::report("loading nodes", done, all.size());
  }
  return loaded;
}

// Only the start of a line counts, since a manifest may carry a whole slurm.conf, indented.
void refuse_other_formats(std::string_view text) {
  constexpr std::array slurm_keys{
      "switchname=", "nodename=", "blockname=", "partitionname=", "clustername=", "slurmctldhost="};
  bool follows_name = false;
  for (int lines = 0; lines < 1000 && !text.empty(); ++lines) {
    const std::string_view line = take_line(text);
    if (follows_name && (line.starts_with("Roles:") || line.starts_with("Namespace:"))) {
      refuse(
          "this is what 'kubectl describe' prints, which is for people to read: save "
          "'kubectl get' with -o json or -o yaml");
    }
    follows_name = line.starts_with("Name:");
    const std::string start = lower_case(line.substr(0, 20));
    if (std::ranges::any_of(slurm_keys, [&](const char* key) { return start.starts_with(key); })) {
      refuse(
          "this is Slurm's configuration, which Berth does not read. For the nodes, load a "
          "CSV: (echo name,cpu,memory; sinfo -hN -o '%N,%c,%mMi' | sort -u). For the racks, "
          "load lines of HOST /SWITCH: 'scontrol show hostnames' spells out a switch's nodes");
    }
  }
}

std::string checked_name(const std::string& text) {
  if (text.empty()) refuse("the name is missing or empty");
  return checked_text(text, limits::name_bytes);
}

std::string checked_value(const std::string& text) {
  return checked_text(text, limits::tag_bytes);
}

std::string_view trimmed(std::string_view text) {
  // The last three are the no-break space, the zero-width space and the byte-order mark.
  static constexpr auto blanks =
      std::to_array<std::string_view>({" ", "\t", "\n", "\u00a0", "\u200b", "\ufeff"});
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const auto blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

bool is_among(std::string_view text, const std::vector<std::string>& words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(words, [&](const auto& word) { return lower_case(word) == lower; });
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size()) + 1);
  text.remove_prefix(line.size());
  return line;
}

}  // namespace berth::inventory
