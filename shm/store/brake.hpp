#pragma once

// The last resort of a reader that writers keep lapping: it asks them to pause.
//
// It takes a read lock on a byte of the file, which needs no write permission. The byte's offset is
// the time at which the request lapses, so a reader that is stopped slows nobody past that, and one
// that dies releases it at once. Writers look every quarter of the journal, between their writes.

#include <chrono>

#include "segment.hpp"
#include "system.hpp"

namespace berth::store {

class Brake {
 public:
  static constexpr std::chrono::milliseconds longest{4000};

  // On until it is destroyed, or for `duration`.
  Brake(const Segment& segment, std::chrono::milliseconds duration);

  // Waits while any brake is on, for at most `longest`.
  static void honour(const Segment& segment);

 private:
  Descriptor file_;
};

}  // namespace berth::store
