#pragma once

// Nodes, and keeping the derived state with them as they change and move.

#include <berth/cluster.hpp>

#include <string>
#include <string_view>

#include "columns.hpp"
#include "layout.hpp"

namespace berth::table {

Node decode_node(std::string name, std::string_view details);
Node read_node(const Snapshot& view, Ref<NodeRecord> node);
NodeState read_node_state(const Snapshot& view, Ref<NodeRecord> node);

// ErrorCode::not_found if there is none.
Ref<NodeRecord> require_node(const Snapshot& view, store::Key name);

// What the node itself adds to columns: its labels, its partition, being schedulable.
Tally own_tally(const Node& node);

void put_node(Transaction& transaction, Node node);
void update_node(Transaction& transaction, const NodeUpdate& update);
// It has no allocations.
void erase_node(Transaction& transaction, Ref<NodeRecord> node);

// Gives the node its domain at a level that is being built, or takes it away again.
void enter_level(Transaction& transaction, Ref<NodeRecord> node, Scope scope);
void leave_level(Transaction& transaction, Ref<NodeRecord> node, Scope scope);

}  // namespace berth::table
