#pragma once

// What the thread has taken from the heap, in a program that links counted_heap.cpp.

#include <cstddef>

namespace berth::test {

inline thread_local std::size_t heap_allocations = 0;
inline thread_local std::size_t heap_bytes_taken = 0;
// The allocation that brings the count to this throws std::bad_alloc.
inline thread_local std::size_t failing_allocation = 0;

}  // namespace berth::test
