#pragma once

// The work that the processor does, as a count of the basic blocks that it enters. Unlike a time,
// the count is the same on a busy machine, and unlike the heap's, no loop escapes it.
//
// Valgrind does the counting, so tests/meson.build runs the tests that use this under it.

#include <cstdint>
#include <functional>

namespace berth::test {

// A scan enters at least about this many blocks for each record. With no inlining it enters many.
#ifdef BERTH_OPTIMISED
inline constexpr std::uint64_t blocks_to_visit_a_record = 1;
#else
inline constexpr std::uint64_t blocks_to_visit_a_record = 30;
#endif

// Without Valgrind this runs the work, reports a skip and returns zero.
std::uint64_t blocks_entered_by(const std::function<void()>& work);

}  // namespace berth::test
