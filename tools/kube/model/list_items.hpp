#pragma once

// Most of a saved cluster is the items of a list in JSON. Each of those can go straight to
// simdjson, which is many times faster than building a document::Value, and needs no memory for the
// rest.

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "selector.hpp"

namespace berth::kube {

// `kind` is empty if neither the item nor its list has one. `offset` is where the item starts in
// the text.
using ItemVisitor =
    std::function<void(const std::string& kind, const JsonValue& item, std::size_t offset)>;

// Visits the nodes, pods and volumes that mean the same to simdjson as to kubectl. Returns the text
// with a null for each run of them, on the same lines: what is left may need a warning, or be
// malformed.
std::string take_list_items(std::string_view text, const ItemVisitor& visit);

}  // namespace berth::kube
