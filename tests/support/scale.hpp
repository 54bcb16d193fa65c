#pragma once

namespace berth::test {

// A number of repetitions. A sanitizer makes each ten times slower, and needs only to see each
// branch taken: so it gets a quarter of them.
constexpr unsigned scaled(unsigned repetitions) {
#ifdef BERTH_SANITIZED
  return repetitions / 4;
#else
  return repetitions;
#endif
}

}  // namespace berth::test
