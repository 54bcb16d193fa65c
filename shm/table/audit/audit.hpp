#pragma once

#include "table/layout.hpp"

namespace berth::table {

// Recomputes all derived state from the records, and says where the table differs. Bulk work that
// is under way is first finished on a draft. It takes long: give it a HeapCopy's view.
std::vector<std::string> audit(const Snapshot& view);

}  // namespace berth::table
