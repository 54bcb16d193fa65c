#pragma once

// Deals out the windows of one scan. Each thread has a stretch of its own, the same each time, so
// that it is still in that thread's cache. One that finishes takes from the far end of another's:
// no two cores are equally quick.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "bitmap.hpp"

namespace berth::engine {

class Dealer {
 public:
  explicit Dealer(std::size_t threads) : stretches_(threads) {}

  // While no thread is taking.
  void deal(std::size_t tiles) {
    const std::size_t threads = stretches_.size();
    tiles_ = tiles;
    step_ = std::clamp<std::size_t>(std::bit_floor(tiles / threads / 2), 1, block_tiles);
    const std::size_t windows = (tiles + step_ - 1) / step_;
    // It rounds in favour of the first, the caller's, which starts soonest.
    const auto start = [&](std::size_t thread) {
      return static_cast<std::uint32_t>(((windows * thread) + threads - 1) / threads);
    };
    for (std::size_t i = 0; i < threads; ++i) {
      stretches_[i].left.store({.first = start(i), .end = start(i + 1)}, relaxed);
    }
  }

  // Calls `visit(window)` until none is left for anyone. Each goes to exactly one caller.
  template <class Visit>
  void take_all(std::size_t thread, const Visit& visit) {
    for (std::size_t i = 0; i < stretches_.size(); ++i) {
      Stretch& stretch = stretches_[(thread + i) % stretches_.size()];
      while (const auto number = stretch.take(i == 0)) {
        visit(Window::within(*number * step_, std::min(tiles_, (*number + 1) * step_)));
      }
    }
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  struct alignas(std::uint64_t) Range {
    std::uint32_t first;
    std::uint32_t end;
  };

  // A core fetches cache lines in pairs.
  struct alignas(2 * store::cache_line_bytes) Stretch {
    std::optional<std::size_t> take(bool from_front) {
      for (Range seen = left.load(relaxed); seen.first < seen.end;) {
        Range rest = seen;
        const std::size_t taken = from_front ? rest.first++ : --rest.end;
        if (left.compare_exchange_weak(seen, rest, relaxed)) return taken;
      }
      return std::nullopt;
    }

    std::atomic<Range> left;
  };

  std::vector<Stretch> stretches_;
  std::size_t tiles_ = 0;
  std::size_t step_ = 1;  // tiles in a window: a power of two, so that it lies in one block
};

}  // namespace berth::engine
