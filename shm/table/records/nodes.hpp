#pragma once

// These functions store nodes, and keep the derived state right as nodes change and move.

#include <berth/cluster.hpp>

#include "table/index/columns.hpp"
#include "table/layout.hpp"

namespace berth::table {

Node read_node(const Snapshot& view, Ref<NodeRecord> node);

// Reads nodes with what runs on them. It looks each resource up once.
class NodeStateReader {
 public:
  explicit NodeStateReader(const Snapshot& view) : view_(view) {}

  NodeState read(Ref<NodeRecord> node);

 private:
  std::int64_t free_at(const std::string& name, Slot slot);

  const Snapshot& view_;
  std::map<std::string, ResourceRecord> resources_;
  std::string details_;
};

inline std::uint64_t nodes_stamp(const Snapshot& view) {
  return view.get(root[&Root::nodes_stamp]);
}

// Throws ErrorCode::not_found if there is no such node.
Ref<NodeRecord> require_node(const Snapshot& view, store::Key name);

// Returns what the node itself adds to columns: labels, partition, taints, and being schedulable.
Tally own_tally(const Node& node);

void put_node(Transaction& transaction, Node node);
void update_node(Transaction& transaction, const NodeUpdate& update);
// The node must have no allocations.
void erase_node(Transaction& transaction, Ref<NodeRecord> node);

}  // namespace berth::table
