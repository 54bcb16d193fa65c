#pragma once

// A migration reads the records of a table in an earlier format through these functions.

#include "table/log/change_log.hpp"

namespace berth::table {

// A table holds this beside its records, and a table that is rebuilt from them must have it too.
struct Remainder {
  std::uint64_t placements = 0;
  std::uint64_t conflicts = 0;
  std::size_t asks = 0;              // The entries of requests, as their index counts them.
  std::vector<Change> unfinished{};  // Dead writers left this work part-way.
};

using VisitRecord = std::function<void(const Change&)>;

namespace format1 {
// Each record comes after those that it needs.
Remainder for_each_record(const Snapshot& view, const VisitRecord& visit);
}  // namespace format1

}  // namespace berth::table
