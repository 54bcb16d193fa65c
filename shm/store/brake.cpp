#include "brake.hpp"

#include <fcntl.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "lock_bytes.hpp"

namespace berth::store {
namespace {

std::int64_t byte_for_now() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return lock_bytes::first_brake + std::chrono::floor<std::chrono::milliseconds>(now).count();
}

}  // namespace

Brake::Brake(const Segment& segment, std::chrono::milliseconds duration)
    : file_(segment.file().reopen(O_RDONLY)) {
  // Read locks do not exclude each other, and nobody takes another kind here.
  std::ignore = file_.try_lock_byte(F_RDLCK, byte_for_now() + std::min(duration, longest).count());
}

void Brake::honour(const Segment& segment) {
  const std::int64_t last = byte_for_now() + longest.count();
  for (auto now = byte_for_now(); now <= last; now = byte_for_now()) {
    if (!segment.file().has_byte_locked_alone(now, last + 1 - now)) return;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

}  // namespace berth::store
