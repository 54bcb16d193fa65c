#include "event_ring.hpp"

#include <cstring>

#include "shared_bytes.hpp"

namespace berth::store::event_ring {
namespace {

using Size = std::uint32_t;

constexpr std::size_t frame_overhead = (2 * sizeof(Size)) + sizeof(Frame::version);
constexpr std::size_t usual_frame_bytes = 384;

inline Cursor put(const Memory& memory, Cursor cursor, const void* source, std::size_t bytes) {
  const std::size_t start = cursor & (memory.event_ring_bytes - 1);
  const std::size_t room = memory.event_ring_bytes - start;
  if (bytes <= room) [[likely]] {
    std::memcpy(memory.events + start, source, bytes);
  } else {
    std::memcpy(memory.events + start, source, room);
    std::memcpy(memory.events, static_cast<const std::byte*>(source) + room, bytes - room);
  }
  crash_point();
  return cursor + bytes;
}

// Returns false if the bytes have been overwritten. `bytes` is no more than the ring holds.
bool take(const Memory& memory, Cursor cursor, void* copy, std::size_t bytes) {
  const std::size_t start = cursor & (memory.event_ring_bytes - 1);
  const std::size_t first = std::min(bytes, memory.event_ring_bytes - start);
  read_in_place([&] {
    std::memcpy(copy, memory.events + start, first);
    std::memcpy(static_cast<std::byte*>(copy) + first, memory.events, bytes - first);
  });
  const Cursor claimed = memory.header->events_claimed.load(std::memory_order_relaxed);
  return claimed - cursor <= memory.event_ring_bytes;
}

bool is_frame_size(const Memory& memory, Size size) {
  return size > frame_overhead && size <= memory.event_ring_bytes;
}

std::optional<Cursor> frame_before(const Memory& memory, Cursor cursor) {
  Size size = 0;
  if (cursor < frame_overhead || !take(memory, cursor - sizeof size, &size, sizeof size) ||
      !is_frame_size(memory, size) || size > cursor) {
    return {};
  }
  return cursor - size;
}

}  // namespace

Cursor append(const Memory& memory, const Ledger& history, std::string_view events) {
  // A frame larger than the ring is left empty, which no reader takes for a frame.
  if (frame_overhead + events.size() > memory.event_ring_bytes) events.remove_suffix(events.size());
  const std::size_t bytes = frame_overhead + events.size();
  auto& claimed = memory.header->events_claimed;
  claimed.store(std::max(claimed.load(std::memory_order_relaxed), history.events_end + bytes),
                std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_release);
  crash_point();

  const auto size = static_cast<Size>(bytes);
  Cursor cursor = put(memory, history.events_end, &size, sizeof size);
  cursor = put(memory, cursor, &history.version, sizeof history.version);
  cursor = put(memory, cursor, events.data(), events.size());
  cursor = put(memory, cursor, &size, sizeof size);
  // The next frame's cache misses would otherwise be waited for as the lock is given up.
  for (std::size_t ahead = cache_line_bytes; ahead <= usual_frame_bytes;
       ahead += cache_line_bytes) {
    __builtin_prefetch(memory.events + ((cursor + ahead) & (memory.event_ring_bytes - 1)), 1);
  }
  return cursor;
}

std::optional<Frame> read(const Memory& memory, Cursor cursor) {
  Size size = 0;
  if (!take(memory, cursor, &size, sizeof size) || !is_frame_size(memory, size)) return {};
  Frame frame{.events = std::string(size - frame_overhead, '\0'), .next = cursor + size};
  cursor += sizeof size;
  if (!take(memory, cursor, &frame.version, sizeof frame.version)) return {};
  cursor += sizeof frame.version;
  if (!take(memory, cursor, frame.events.data(), frame.events.size())) return {};
  return frame;
}

std::optional<Cursor> seek(const Memory& memory, const Ledger& history, std::uint64_t version) {
  std::optional<Cursor> cursor = history.events_end;
  for (std::uint64_t newest = history.version; cursor && newest > version; --newest) {
    cursor = frame_before(memory, *cursor);
  }
  return cursor;
}

Cursor oldest_after(const Memory& memory, const Ledger& history, std::uint64_t version) {
  const Cursor claimed = memory.header->events_claimed.load(std::memory_order_relaxed);
  Cursor cursor = history.events_end;
  for (std::uint64_t newest = history.version; newest > version; --newest) {
    const auto earlier = frame_before(memory, cursor);
    if (!earlier || claimed - *earlier > memory.event_ring_bytes) break;
    cursor = *earlier;
  }
  return cursor;
}

}  // namespace berth::store::event_ring
