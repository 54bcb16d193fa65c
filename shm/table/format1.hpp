#pragma once

// Reads a table of format 1, to migrate it. Nothing writes that format.

#include "records.hpp"

namespace berth::table::format1 {

// As table::for_each_record, but in no order within each kind of record.
Remainder for_each_record(const Snapshot& view, const VisitRecord& visit);

}  // namespace berth::table::format1
