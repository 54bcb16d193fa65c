#pragma once

// The work that the processor does, as a count of the basic blocks that it enters. Unlike a time,
// the count is the same on a busy machine, and unlike the heap's, no loop escapes it.
//
// Valgrind does the counting, so tests/meson.build runs the tests that use this under it.

#include <cstdint>
#include <functional>

namespace berth::test {

// Without Valgrind this runs the work, reports a skip and returns zero.
std::uint64_t blocks_entered_by(const std::function<void()>& work);

}  // namespace berth::test
