#include "counted_heap.hpp"

#include <cstdlib>
#include <new>
#include <utility>

namespace {

void* counted(void* memory, std::size_t bytes) {
  ++berth::test::heap_allocations;
  berth::test::heap_bytes_taken += bytes;
  return memory;
}

void* required(void* memory) {
  if (berth::test::heap_allocations == berth::test::failing_allocation)
    std::free(std::exchange(memory, nullptr));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(std::size_t bytes) {
  return required(counted(std::malloc(bytes), bytes));
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return counted(std::malloc(bytes), bytes);
}

void* operator new(std::size_t bytes, std::align_val_t alignment) {
  const auto unit = static_cast<std::size_t>(alignment);
  return required(counted(std::aligned_alloc(unit, (bytes + unit - 1) / unit * unit), bytes));
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
