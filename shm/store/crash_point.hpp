#pragma once

namespace berth::store {

// Follows each store to shared memory. The crash tests build the store with a definition of their
// own, which kills or stops the process at the Nth call.
#ifdef BERTH_CRASH_POINTS
void crash_point();
#else
inline void crash_point() {}
#endif

}  // namespace berth::store
