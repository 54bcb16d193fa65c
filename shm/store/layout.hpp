#pragma once

// The segment, in order:  Header | journal | event ring | heap
//
// The heap is a run of regions. Each starts with the stamps of its own pages and the arena's notes
// on its own frames, so the file is only as long as what is in use.
//
//   a region:  stamps | a frame for the ledger and the arena's state | Frame[1024] | blocks
//
// Every format has the same header, journal, stamps, ledger and top.

#include <algorithm>
#include <array>
#include <atomic>

#include "address.hpp"

namespace berth::store {

// A position counts the journal records ever written, and never moves back.
using Position = std::uint64_t;

inline constexpr std::array<char, 8> magic = {'B', 'E', 'R', 'T', 'H', '\0', '\r', '\n'};
inline constexpr std::uint32_t format_version = 3;
inline constexpr std::uint32_t oldest_format_version = 1;

inline constexpr std::size_t cache_line_bytes = 64;
inline constexpr std::size_t header_bytes = 4096;
inline constexpr std::size_t page_bytes = 512;
inline constexpr std::size_t region_bytes = 4 << 20;
inline constexpr std::size_t region_stamp_bytes = region_bytes / page_bytes * sizeof(Position);
inline constexpr std::uint64_t largest_heap_bytes = word_bytes << 32;  // the reach of a Ref

// A page's stamp is the journal's head just after the newest record for that page.
constexpr Offset stamp_offset(Offset offset) {
  return (offset & ~(region_bytes - 1)) + (offset % region_bytes / page_bytes * sizeof(Position));
}

// Calls `visit(start, length)` for the part of a range that lies in each page.
template <class Visit>
void for_each_page(Offset offset, std::size_t bytes, const Visit& visit) {
  for (const Offset end = offset + bytes; offset < end;) {
    const Offset next = std::min(end, ((offset / page_bytes) + 1) * page_bytes);
    visit(offset, next - offset);
    offset = next;
  }
}

// The identity is written once, before the table has a name.
struct Identity {
  std::array<char, 8> magic{};
  std::uint32_t format = 0;
  std::array<char, 36> boot_id{};
  std::uint64_t journal_bytes = 0;
  std::uint64_t event_ring_bytes = 0;
  std::uint64_t max_heap_bytes = 0;
  // These two tell boots apart (see boot.hpp), and are zero if unknown.
  std::uint64_t birthmark = 0;
  std::int64_t boot_time_s = 0;
};
static_assert(sizeof(Identity) == 88 && Storable<Identity>);

// The only state outside the journal's care. Each field is changed by one atomic store, and is
// valid whenever its writer dies. Fields that different parties write or poll are on different
// cache lines: a waiter that spins on `lock` must not take `head` from the holder.
struct Header {
  Identity identity;

  alignas(cache_line_bytes) std::atomic<std::uint64_t> lock;  // see WriterLock
  std::atomic<std::uint32_t> sleepers;                        // see Store::sleep_after
  std::atomic<std::uint32_t> bell;
  std::atomic<std::int64_t> booked_until;  // see Pacer

  alignas(cache_line_bytes) std::atomic<Position> head;
  std::atomic<std::uint64_t> events_claimed;  // see event_ring.hpp

  alignas(cache_line_bytes) std::atomic<Position> committed;  // <= head

  alignas(cache_line_bytes) std::atomic<std::uint64_t> backed_heap_bytes;
  std::atomic<std::uint64_t> recoveries;
  std::atomic<std::uint32_t> next_token;
  std::atomic<std::uint32_t> retired;  // the table was rebuilt or destroyed, or is a copy
};
static_assert(sizeof(Header) == 384 && std::atomic<std::uint64_t>::is_always_lock_free);

// The bytes of a table's file that processes lock, to say something that must lapse when they die.
// A byte need not exist to be locked.
namespace lock_bytes {
inline constexpr std::int64_t attached = 0;     // by all who have found the table of this boot
inline constexpr std::int64_t first_token = 1;  // one for each writer: see writer_lock.hpp
inline constexpr std::int64_t tokens = 0x7fff'ffff;
inline constexpr std::int64_t maker = 0x8000'0001;                  // see staged_file.hpp
inline constexpr std::int64_t rebuilder = 0x8000'0003;              // by the writer of a successor
inline constexpr std::int64_t attendant = 0x8000'0005;              // see WriterLock::attend
inline constexpr std::int64_t first_brake = std::int64_t{1} << 32;  // see Brake
}  // namespace lock_bytes

// What one word of the heap held before a store.
struct UndoRecord {
  std::uint32_t word;      // its offset, in words
  std::uint32_t distance;  // back to the page's previous stamp; saturates
  Word old_value;
};
static_assert(sizeof(UndoRecord) == 16);

// How far the table's history has come.
struct Ledger {
  std::uint64_t version = 0;     // transactions that logged an event
  std::uint64_t events_end = 0;  // bytes ever committed to the event ring
};

// See arena.hpp. Frames are numbered from the start of the heap, and zero is none.
using FrameNumber = std::uint32_t;
inline constexpr std::size_t frame_bytes = 4096;
inline constexpr std::size_t region_frames = region_bytes / frame_bytes;
inline constexpr std::size_t slab_sizes = 46;
inline constexpr std::size_t run_bins = 10;  // by the logarithm of the length

struct Frame {
  struct Use {
    std::uint32_t free_frames = 0;  // at each end of a free run, its length
    std::uint16_t taken = 0;        // blocks of a slab
    // Its offset in the slab, plus one. With none, the blocks after the taken ones are all free.
    std::uint16_t first_free = 0;
  };

  Use use;
  Neighbours<FrameNumber> links;
};

struct ArenaState {
  Offset top = 0;  // nothing from here on has ever been committed
  std::uint64_t used_bytes = 0;
  std::array<FrameNumber, slab_sizes> slabs_with_room{};
  std::array<FrameNumber, run_bins> free_runs{};
};

inline constexpr Offset frames_offset = region_stamp_bytes + frame_bytes;
inline constexpr std::size_t region_header_bytes = frames_offset + (region_frames * sizeof(Frame));

inline At<Frame> frame_at(FrameNumber frame) {
  return At<Frame>{(frame / region_frames * region_bytes) + frames_offset} + frame % region_frames;
}

// The fixed part of the heap.
inline constexpr At<Ledger> ledger{region_stamp_bytes};
inline constexpr At<ArenaState> arena_state{region_stamp_bytes + page_bytes};
inline constexpr Offset root_offset = region_header_bytes;  // for shm/table
inline constexpr std::size_t root_bytes = 26 * frame_bytes;
inline constexpr Offset first_block_offset = root_offset + root_bytes;
static_assert(sizeof(ArenaState) <= page_bytes && sizeof(Frame) == 16);

// One process's addresses for the parts of a segment.
struct Memory {
  Header* header = nullptr;
  UndoRecord* journal = nullptr;
  std::uint64_t journal_records = 0;  // a power of two
  std::byte* events = nullptr;
  std::uint64_t event_ring_bytes = 0;  // a power of two
  std::byte* heap = nullptr;
};

}  // namespace berth::store
