#pragma once

// All that a table holds, as the changes that would make it from an empty one.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "change_log.hpp"
#include "layout.hpp"

namespace berth::table {

// What a table holds beside its records, and a table that is rebuilt from them must have too.
struct Remainder {
  std::uint64_t placements = 0;
  std::uint64_t conflicts = 0;
  std::size_t asks = 0;                // entries, as their index counts them
  std::optional<Change> unfinished{};  // a dead writer's job
};

using VisitRecord = std::function<void(const Change&)>;

// Each record comes after those that it needs, in an order that the table's history has no part in.
// Work that is part-way shows as readers see it. It takes long: give it a HeapCopy's view.
Remainder for_each_record(const Snapshot& view, const VisitRecord& visit);

}  // namespace berth::table
