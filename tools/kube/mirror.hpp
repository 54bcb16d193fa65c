#pragma once

// Keeps a table equal to what the API server has said. The table's nodes are the cluster's, and
// each bound, unfinished pod on one of them is an allocation. Other schedulers' allocations are
// left alone. Any number of threads may share a Mirror.
//
// An object that the table refuses is logged and passed over. Whatever is thrown is trouble with
// the table itself, and the caller must list again.

#include <berth/error.hpp>
#include <berth/producer.hpp>
#include <berth/table.hpp>

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "inventory/inventory.hpp"
#include "objects.hpp"

namespace berth::kube {

// True if what was given to the table is at fault, and not the table.
bool blames_input(const Error& error);

class Mirror {
 public:
  Mirror(Table table, std::string rack_label);

  void put(const NodeObject& node);
  void put(const Pod& pod);
  void remove(const NodeObject& node);
  void remove(const Pod& pod);

  // To be read before a list is asked for, and given to `replace` with it.
  [[nodiscard]] Version version() const { return table_.version(); }
  void replace(const std::vector<NodeObject>& nodes, Version as_of);
  void replace(const std::vector<Pod>& pods, Version as_of);

  [[nodiscard]] std::optional<Pod> pod(const std::string& id) const;

 private:
  // These need `mutex_` held.
  void remember(const Pod& pod);
  void forget(const std::string& id);
  void release_stale(Version as_of);
  void record(const Pod& pod);
  void record(const Allocation& allocation);

  Table table_;
  Producer producer_;
  inventory::KubernetesOptions node_options_;

  mutable std::mutex mutex_;
  std::unordered_map<std::string, Pod> pods_;  // unfinished, by id
  // The two watches keep no order between them, so a pod may be heard of before its node.
  std::unordered_map<std::string, std::unordered_set<std::string>> pods_by_node_;
};

}  // namespace berth::kube
