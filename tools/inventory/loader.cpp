// Applies inventories to a table.

#include <fmt/core.h>
#include <berth/error.hpp>
#include <berth/limits.hpp>
#include <berth/producer.hpp>
#include <berth/progress.hpp>

#include <algorithm>
#include <tuple>
#include <vector>

#include "document.hpp"
#include "inventory.hpp"

namespace berth::inventory {
namespace {

constexpr std::size_t batch_nodes = 256;

struct Listed {
  const Inventory* inventory;
  const Entry* entry;

  [[nodiscard]] const NodeUpdate& update() const { return entry->update; }
  [[nodiscard]] const std::string& name() const { return entry->update.name; }
};

// Does to `held` what the table will do with `given`.
template <class Map>
void check_merged(Map& held, const std::optional<Map>& given, const Listed& listed,
                  std::string_view what, std::size_t limit) {
  if (!given) return;
  if (!listed.update().merge_keys) held.clear();
  for (const auto& pair : *given) held.erase(pair.first);
  held.insert(given->begin(), given->end());
  if (held.size() <= limit) return;
  throw Error(ErrorCode::limit,
              fmt::format("{}: line {}: node {} would have {} {}, and the limit is {}",
                          listed.inventory->file, listed.entry->line, quote(listed.name()),
                          held.size(), what, limit));
}

// A mismatch that is found here stops the load before its first batch.
void check_devices(const DeviceCounts& devices, const Listed& listed) {
  for (const auto& [name, count] : devices) {
    const auto& capacity = listed.update().capacity;
    if (!capacity || !capacity->contains(name) || capacity->at(name) == Quantity(count)) continue;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{}: line {}: node {} has {} devices of {}, so its capacity cannot be "
                            "{}: --device-columns changes them",
                            listed.inventory->file, listed.entry->line, quote(listed.name()), count,
                            quote(name), capacity->at(name).to_string()));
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
    check_merged(node.labels, listed.update().labels, listed, "labels", limits::labels);
    check_merged(node.capacity, listed.update().capacity, listed, "resources", limits::resources);
    check_merged(node.devices, listed.update().devices, listed, "resources", limits::resources);
    check_devices(node.devices, listed);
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

}  // namespace berth::inventory
