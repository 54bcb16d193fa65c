#pragma once

// Repair and migration never change a table in place. They write its records to a new one, by the
// code that wrote them first.

#include <cstdint>
#include <functional>

#include "store/segment.hpp"
#include "store/snapshot.hpp"

namespace berth {

enum class UnfinishedWork : std::uint8_t { resume, leave_out };

// `old` is a committed state of `source`, of any format. `make_empty` is given a maximum size for
// the heap: the source's, and then more if the records do not fit in that.
store::Segment rebuild(const store::Segment& source, const store::Snapshot& old,
                       UnfinishedWork unfinished,
                       const std::function<store::Segment(std::uint64_t)>& make_empty);

}  // namespace berth
