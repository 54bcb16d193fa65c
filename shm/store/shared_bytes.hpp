#pragma once

// How the store touches memory that another process may be touching.

#include <atomic>
#include <cstddef>

#ifdef __SANITIZE_THREAD__
#define BERTH_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define BERTH_THREAD_SANITIZER
#endif
#endif

#ifdef BERTH_THREAD_SANITIZER
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace berth::store {

// A crash point follows each store to shared memory. The crash tests build the store with a
// definition of their own, which kills or stops the process at the Nth call.
#ifdef BERTH_CRASH_POINTS
void crash_point();
#else
inline void crash_point() {}
#endif

template <class T>
std::atomic_ref<T> shared(T& value) {
  return std::atomic_ref<T>(value);
}

template <class T>
std::atomic_ref<T> shared_at(std::byte* address) {
  return shared(*reinterpret_cast<T*>(address));
}

// The one deliberate data race. `read` uses plain loads, vector ones included, on bytes that a
// writer may be changing. What it got counts for nothing until the caller has validated it.
template <class Read>
[[gnu::always_inline]] inline void read_in_place(const Read& read) {
#ifdef BERTH_THREAD_SANITIZER
  AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  read();
  AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
#else
  read();
#endif
  std::atomic_thread_fence(std::memory_order_acquire);
}

}  // namespace berth::store
