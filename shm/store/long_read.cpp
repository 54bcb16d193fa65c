#include "long_read.hpp"

#include <fcntl.h>

#include <thread>
#include <tuple>

namespace berth::store {
namespace {

std::int64_t byte_for_now() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return lock_bytes::first_brake + std::chrono::floor<std::chrono::milliseconds>(now).count();
}

}  // namespace

void RewoundPages::rewind(const Memory& memory, Position snapshot, Offset offset, std::byte* copy,
                          std::size_t bytes) {
  for_each_page(offset, bytes, [&](Offset start, std::size_t length) {
    if (journal::stamp_of(memory, start).load(std::memory_order_relaxed) <= snapshot) return;
    const Page& page = page_at(memory, snapshot, start - (start % page_bytes));
    std::memcpy(copy + (start - offset), &page[start % page_bytes], length);
  });
}

const RewoundPages::Page& RewoundPages::page_at(const Memory& memory, Position snapshot,
                                                Offset start) {
  const std::lock_guard guard(mutex_);
  if (const auto known = pages_.find(start); known != pages_.end()) return known->second;
  Page page;
  read_in_place([&] { std::memcpy(page.data(), memory.heap + start, page_bytes); });
  journal::rewind(memory, snapshot, start, page.data(), page_bytes);
  return pages_.emplace(start, page).first->second;
}

void HeapCopy::catch_up_with(const Snapshot& source) {
  const std::size_t size = std::min(source.get(arena_state[&ArenaState::top]), largest_heap_bytes);
  std::byte last{};
  source.read(size - 1, &last, 1);  // refuses a damaged size before it costs memory
  // What lies past the top is written with no record, and so no stamp.
  const Offset known_end = size_;
  grow_to(size);
  const Position known_position = std::exchange(position_, source.position());

  bool lapped = false;
  const auto copy_page = [&](Offset start, std::size_t length) {
    if (start + length <= known_end && !source.is_stamped_after(start, known_position)) return;
    if (lapped && source.is_stamped_after(start, position_)) return;  // the next pass has it
    try {
      source.read(start, &bytes_[start], length);
    } catch (const Lapped&) {
      lapped = true;
    }
  };
  for (Offset region = 0; region < size; region += region_bytes) {
    const Offset first = region + region_stamp_bytes;
    const Offset end = std::min<Offset>(size, region + region_bytes);
    if (first < end) for_each_page(first, end - first, copy_page);
  }
  if (lapped) throw Lapped();
}

// The copy grows with room to spare, or a heap that keeps growing would make every pass a long one.
void HeapCopy::grow_to(std::size_t size) {
  if (size > capacity_) {
    capacity_ = size + (size / 2);
    // NOLINTNEXTLINE(*-avoid-c-arrays)
    auto grown = std::make_unique_for_overwrite<std::byte[]>(capacity_);
    std::copy_n(bytes_.get(), size_, grown.get());
    bytes_ = std::move(grown);
  }
  size_ = size;
}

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
