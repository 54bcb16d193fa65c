#pragma once

namespace berth::test {

// A number of repetitions. A sanitizer makes each ten times slower, and needs only to see each
// branch taken: so it gets a quarter of them.
constexpr unsigned scaled(unsigned repetitions) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return repetitions / 4;
#else
  return repetitions;
#endif
}

}  // namespace berth::test
