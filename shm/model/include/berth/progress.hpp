#pragma once

#include <berth/export.hpp>

#include <cstdint>
#include <functional>
#include <string_view>

namespace berth::inline BERTH_ABI {

// While it lives, the long calls of the thread that made it say how they are getting on: searches,
// moves, grants, audits, upgrades and waits for the writer lock. Of several, the newest hears.
//
// The listener is called often, so it must be quick, and it must not call Berth. It may throw
// anything but a berth::Error to break the call off. What the call has committed by then stays.
class BERTH_API Progress {
 public:
  // `total` is 0 if it is not known.
  using Listener =
      std::function<void(std::string_view step, std::uint64_t done, std::uint64_t total)>;

  explicit Progress(Listener listener);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Tells this thread's listener, if it has one.
  static void report(std::string_view step, std::uint64_t done = 0, std::uint64_t total = 0);

 private:
  Listener listener_;
  Progress* outer_;
};

}  // namespace berth::inline BERTH_ABI
