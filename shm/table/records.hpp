#pragma once

// All that a table holds, as the changes that would make it from an empty one.

#include <functional>

#include "change_log.hpp"
#include "layout.hpp"

namespace berth::table {

// Each record comes after those that it needs, in an order that the table's history has no part in.
// Work that is part-way shows as readers see it. It takes long: give it a HeapCopy's view.
void for_each_record(const Snapshot& view, const std::function<void(const Change&)>& visit);

}  // namespace berth::table
