// This file writes inventories to a table, once it is sure that the table will take them.

#include <berth/limits.hpp>
#include <berth/producer.hpp>
#include <berth/progress.hpp>

#include <algorithm>
#include <tuple>

#include "readers.hpp"

namespace berth::inventory {
namespace {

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
}  // namespace berth::inventory
