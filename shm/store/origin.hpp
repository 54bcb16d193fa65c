#pragma once

// The table of an earlier format that a private segment was converted from. The copy cannot follow
// it, so it must not go on answering for long once the table has changed.

#include <chrono>

#include "segment.hpp"

namespace berth::store {

class Origin {
 public:
  // `copied` is the commit that the copy has.
  Origin(Segment segment, Position copied) : segment_(std::move(segment)), copied_(copied) {}

  // ErrorCode::bad_table if the table has changed. For its first second a copy answers regardless,
  // so that one command can finish beside a busy writer.
  void require_unchanged() const;

  [[nodiscard]] const Segment& segment() const { return segment_; }

 private:
  Segment segment_;
  Position copied_;
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

}  // namespace berth::store
