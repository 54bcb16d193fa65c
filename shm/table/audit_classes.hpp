#pragma once

#include <string>
#include <vector>

#include "layout.hpp"

namespace berth::table {

// The part of the audit that recomputes, from each allocation's description and node, the classes'
// members and links, the terms, their shelves and their columns.
void audit_classes(const Snapshot& view, std::vector<std::string>& problems);

}  // namespace berth::table
