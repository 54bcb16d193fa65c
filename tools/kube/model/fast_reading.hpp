#pragma once

// These are the two shortcuts that make a large saved cluster quick to load.

#include "objects.hpp"

namespace berth::kube {

// `kind` is empty if neither the item nor its list has one. The item is at `offset` in the text.
using ItemVisitor =
    std::function<void(const std::string& kind, const JsonValue& item, std::size_t offset)>;

// Most of a saved cluster is the items of a list in JSON. Each of those can go straight to
// simdjson, which is many times faster than building a document::Value, and needs no memory for the
// rest.
//
// Visits the nodes, pods and volumes that mean the same to simdjson as to kubectl. Returns the text
// with a null for each run of them, on the same lines: what is left may need a warning, or be
// malformed.
std::string take_list_items(std::string_view text, const ItemVisitor& visit);

// kubectl lists a workload's replicas in a row, so a pod that differs from the last only as
// replicas do is not read again.
class SavedPodReader {
 public:
  // Adds the pod to `pods`, which must be the same in every call.
  void read(const JsonValue& object, std::vector<Replica>& pods);

 private:
  std::string outline_;  // It has all of the last pod that its replicas would have too.
  std::string next_outline_;
};

}  // namespace berth::kube
