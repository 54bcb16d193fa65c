#pragma once

// The heap as it was at one commit. A snapshot is only a number: taking one writes nothing, and no
// writer, running, stopped or dead, can block it or show it half a transaction.

#include <cstring>
#include <string>
#include <string_view>

#include "address.hpp"
#include "journal.hpp"
#include "layout.hpp"
#include "shared_bytes.hpp"

namespace berth::store {

class Draft;
class RewoundPages;

// What a later state needs to tell whether a word has been written since a commit. Memory past the
// arena's top is first written without a stamp.
struct Watermark {
  Position position = 0;
  Offset top = 0;
};

// Any read may throw Lapped. Threads may share a snapshot.
class Snapshot {
 public:
  // Takes a snapshot of the newest commit.
  explicit Snapshot(const Memory& memory)
      : Snapshot(memory, memory.header->committed.load(std::memory_order_acquire)) {}
  Snapshot(const Memory& memory, Position position)
      : memory_(memory),
        position_(position),
        heap_bytes_(memory.header->backed_heap_bytes.load(std::memory_order_acquire)),
        watched_head_(position == exclusive ? &no_other_writer : &memory.header->head) {}
  // Views a private copy of the heap, which nobody changes.
  Snapshot(std::byte* heap, std::size_t bytes)
      : memory_{.heap = heap}, position_(exclusive), heap_bytes_(bytes) {}

  // Nearly every read of the table is one of these, so the usual case is a few instructions.
  template <Storable T>
  [[nodiscard, gnu::always_inline]] T get(At<T> at) const {
    if (at.offset + sizeof(T) <= quiet_bytes()) [[likely]] {
      T value;
      read_in_place([&] { std::memcpy(&value, memory_.heap + at.offset, sizeof value); });
      if (watched_head_->load(std::memory_order_relaxed) == position_) [[likely]] {
        return value;
      }
    }
    return get_with_care(at);
  }

  template <Storable T>
  [[nodiscard, gnu::always_inline]] T get(Ref<T> ref) const {
    return get(ref.at());
  }

  void read(Offset offset, void* copy, std::size_t bytes) const {
    if (draft_ != nullptr) return read_draft(offset, copy, bytes);
    const std::byte* source = address_of(offset, bytes);
    read_in_place([&] { std::memcpy(copy, source, bytes); });
    if (!unchanged(offset, bytes)) [[unlikely]] {
      rewind(offset, static_cast<std::byte*>(copy), bytes);
    }
  }

  // Gives `kernel` the bytes in place, or in `spare` if they are known to have changed. Returns
  // false if they changed under the kernel: its output is then rubbish, and the caller must read().
  template <class Kernel>
  [[nodiscard]] bool scan(Offset offset, std::size_t bytes, std::byte* spare,
                          const Kernel& kernel) const {
    if (const Snapshot* owner = draft_ == nullptr ? this : beneath_draft(offset, bytes)) {
      const std::byte* source = owner->address_of(offset, bytes);
      if (owner->unchanged(offset, bytes)) [[likely]] {
        read_in_place([&] { kernel(source); });
        return owner->unchanged(offset, bytes);
      }
    }
    read(offset, spare, bytes);
    kernel(spare);
    return true;
  }

  // A reader of the heap as it now is. What it gets may be anything, but it never leaves the heap.
  struct Unvalidated {
    template <Storable T>
    [[nodiscard, gnu::always_inline]] T get(At<T> at) const {
      T value;
      std::memcpy(&value, heap + std::min(at.offset, bytes - sizeof(T)), sizeof value);
      return value;
    }

    const std::byte* heap;
    std::uint64_t bytes;
  };

  // Gives `reads` an Unvalidated. Returns false if anything has been written since the snapshot:
  // what was read is then rubbish, and the caller must get() it instead.
  template <class Reads>
  [[nodiscard]] bool read_unvalidated(const Reads& reads) const {
    if (!nothing_written()) return false;
    read_in_place([&] { reads(Unvalidated{.heap = memory_.heap, .bytes = heap_bytes_}); });
    return nothing_written();
  }

  [[nodiscard]] std::string text(Offset offset, std::size_t bytes) const;
  [[nodiscard]] std::string text(Blob blob) const { return text(blob.bytes.offset(), blob.size); }
  [[nodiscard]] std::string text(At<Blob> blob) const { return text(get(blob)); }
  [[nodiscard]] std::string text(Stored stored) const { return text(stored.offset, stored.bytes); }
  [[nodiscard]] bool holds_text(Offset offset, std::string_view text) const;

  // Says that these bytes will be needed soon. Any offset will do.
  void prefetch(Offset offset, std::size_t bytes = 1) const {
    __builtin_prefetch(memory_.heap + offset);
    for (std::size_t done = 1; done < bytes; done += cache_line_bytes) {
      __builtin_prefetch(memory_.heap + offset + std::min(done + cache_line_bytes, bytes) - 1);
    }
    if (position_ == exclusive || !nothing_written()) {
      __builtin_prefetch(memory_.heap + stamp_offset(offset));
    }
  }

  [[nodiscard]] std::uint64_t version() const { return get(ledger[&Ledger::version]); }
  // A transaction or a draft is not a commit, and a reader cannot return to its state.
  [[nodiscard]] bool is_commit() const { return position_ != exclusive && draft_ == nullptr; }
  [[nodiscard]] Position position() const { return position_; }
  // Whether the page of that byte has been written since an earlier commit.
  [[nodiscard]] bool is_stamped_after(Offset offset, Position commit) const {
    return journal::stamp_of(memory_, offset).load(std::memory_order_relaxed) > commit;
  }

  [[nodiscard]] Watermark watermark() const {
    return {.position = position_, .top = get(arena_state[&ArenaState::top])};
  }
  // Whether that word is sure to have been left alone since an earlier commit. Not for a draft.
  [[nodiscard]] bool is_unwritten_since(Offset word, Watermark commit) const {
    return word < commit.top && !is_stamped_after(word, commit.position);
  }

  // A long read calls this. `pages` must serve this snapshot alone, and outlive it and its copies.
  void keep_rewound_in(RewoundPages& pages) { rewound_ = &pages; }

  // The lineage tells a cache whether what it has read still holds. A committed state's is zero.
  // Two other states have the same one only if the later has all the changes of the earlier.
  [[nodiscard]] std::uint64_t lineage() const;
  // The committed state that this one is, or has changed.
  [[nodiscard]] Snapshot last_commit() const;
  // The state that a draft or a transaction started from.
  [[nodiscard]] Snapshot base() const;

 protected:
  // The position of a snapshot that has the heap to itself, and so has nothing to validate.
  static constexpr Position exclusive = std::numeric_limits<Position>::max();

  // Only a damaged table fails this test, and without it that would be a crash.
  [[nodiscard]] std::byte* address_of(Offset offset, std::size_t bytes) const {
    if (offset + bytes > heap_bytes_) [[unlikely]] {
      refuse_offset();
    }
    return memory_.heap + offset;
  }

  template <Storable T>
  [[nodiscard, gnu::noinline, gnu::flatten]] T get_with_care(At<T> at) const {
    T value;
    read(at.offset, &value, sizeof value);
    return value;
  }

  Memory memory_;
  Position position_;
  std::uint64_t heap_bytes_;
  Draft* draft_ = nullptr;
  std::uint64_t lineage_ = 0;
  // The end of get()'s fast path: the heap's size, or 0 in a draft and once a writer has been seen.
  mutable std::uint64_t quiet_bytes_ = heap_bytes_;

 private:
  friend class Draft;

  static constexpr std::atomic<Position> no_other_writer{exclusive};

  [[nodiscard]] std::uint64_t quiet_bytes() const {
    return shared(quiet_bytes_).load(std::memory_order_relaxed);
  }

  // `head` moves before any word does, so while it stands still no stamp need be fetched. Once it
  // has moved it is not looked at again: that would take a busy writer's cache line from it.
  [[nodiscard]] bool nothing_written() const {
    if (quiet_bytes() == 0) return false;
    if (watched_head_->load(std::memory_order_relaxed) == position_) return true;
    shared(quiet_bytes_).store(0, std::memory_order_relaxed);
    return false;
  }

  [[nodiscard]] bool unchanged(Offset offset, std::size_t bytes) const {
    if (nothing_written()) return true;
    Position newest = 0;
    for (Offset page = offset & ~(page_bytes - 1); page < offset + bytes; page += page_bytes) {
      newest = std::max(newest, journal::stamp_of(memory_, page).load(std::memory_order_relaxed));
    }
    return newest <= position_;
  }

  void rewind(Offset offset, std::byte* copy, std::size_t bytes) const;
  void read_draft(Offset offset, void* copy, std::size_t bytes) const;
  // The snapshot below all drafts; null if one has changed any of these bytes' pages.
  [[nodiscard]] const Snapshot* beneath_draft(Offset offset, std::size_t bytes) const;
  [[noreturn]] static void refuse_offset();

  RewoundPages* rewound_ = nullptr;
  const std::atomic<Position>* watched_head_ = &no_other_writer;
};

inline constexpr std::string_view damage_remedy = ": run 'berth check --repair' on it";

// Throws ErrorCode::bad_table, for a record that cannot be what it claims to be.
[[noreturn]] void throw_damaged(std::string_view what);

}  // namespace berth::store
