#include "arena.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <bit>

#include "list.hpp"

namespace berth::store {
namespace {

constexpr FrameNumber first_frame_of_region = region_header_bytes / frame_bytes;
static_assert(largest_block_bytes <= region_bytes - region_header_bytes);

constexpr std::size_t units_for(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit;
}

// The slabs of one size that have room are on a list, as are the free runs of one bin.
constexpr auto frame_links = [](FrameNumber frame) { return frame_at(frame)[&Frame::links]; };

// Runs of frames. Only the first and the last frame of a run say whether it is free.
class Runs {
 public:
  explicit Runs(Transaction& transaction) : transaction_(transaction) {}

  // The caller is about to write `bytes` of these frames.
  FrameNumber take(FrameNumber frames, std::size_t bytes) {
    FrameNumber run = transaction_.wants_fresh_memory(bytes) ? 0 : find(frames);
    if (run == 0) run = raise_top(frames);
    const FrameNumber length = free_length(run);
    link_out(transaction_, bin_for(length), run, frame_links);
    mark(run, frames, 0);
    if (length > frames) add_free(run + frames, length - frames);
    return run;
  }

  // Returns the free run that these frames are now part of.
  FrameNumber give_back(FrameNumber run, FrameNumber frames) {
    const FrameNumber end = run + frames;
    if (const FrameNumber before = free_before(run)) {
      run -= before;
      frames += before;
      link_out(transaction_, bin_for(before), run, frame_links);
    }
    if (const FrameNumber after = end % region_frames != 0 && end < top() ? free_length(end) : 0) {
      frames += after;
      link_out(transaction_, bin_for(after), end, frame_links);
    }
    add_free(run, frames);
    return run;
  }

 private:
  [[nodiscard]] FrameNumber top() const {
    const Offset top = transaction_.get(arena_state[&ArenaState::top]);
    return static_cast<FrameNumber>(top / frame_bytes);
  }

  [[nodiscard]] FrameNumber free_length(FrameNumber frame) const {
    return transaction_.get(frame_at(frame)[&Frame::use]).free_frames;
  }

  [[nodiscard]] FrameNumber free_before(FrameNumber frame) const {
    return (frame - 1) % region_frames >= first_frame_of_region ? free_length(frame - 1) : 0;
  }

  static At<FrameNumber> bin(std::size_t index) {
    return arena_state[&ArenaState::free_runs][index];
  }
  static At<FrameNumber> bin_for(FrameNumber frames) { return bin(std::bit_width(frames) - 1); }

  // Any run of a later bin is long enough. In the length's own bin, only the first few are tried.
  FrameNumber find(FrameNumber frames) {
    FrameNumber run = transaction_.get(bin_for(frames));
    for (int tries = 16; run != 0 && tries > 0; --tries) {
      if (free_length(run) >= frames) return run;
      run = transaction_.get(frame_links(run)).next;
    }
    for (std::size_t index = std::bit_width(frames); index < run_bins; ++index) {
      if (const FrameNumber longer = transaction_.get(bin(index))) return longer;
    }
    return 0;
  }

  void mark(FrameNumber run, FrameNumber frames, FrameNumber free_frames) {
    const Frame::Use use{.free_frames = free_frames};
    transaction_.set(frame_at(run)[&Frame::use], use);
    transaction_.set(frame_at(run + frames - 1)[&Frame::use], use);
  }

  void add_free(FrameNumber run, FrameNumber frames) {
    mark(run, frames, frames);
    link_first(transaction_, bin_for(frames), run, frame_links);
  }

  FrameNumber add_fresh(FrameNumber first, FrameNumber end) {
    transaction_.back(Offset{end} * frame_bytes);
    transaction_.set(arena_state[&ArenaState::top], Offset{end} * frame_bytes);
    return give_back(first, end - first);
  }

  // Returns a free run of at least that length. No run spans two regions.
  FrameNumber raise_top(FrameNumber frames) {
    const FrameNumber first = top();
    const FrameNumber end = first + frames - std::min(free_before(first), frames - 1);
    const auto region_end =
        static_cast<FrameNumber>(units_for(first, region_frames) * region_frames);
    if (end <= region_end) return add_fresh(first, end);
    if (first < region_end) add_fresh(first, region_end);
    const FrameNumber start = region_end + first_frame_of_region;
    return add_fresh(start, start + frames);
  }

  Transaction& transaction_;
};

struct SlabSize {
  std::size_t index;
  std::size_t bytes;
  std::size_t blocks;
};

constexpr std::size_t largest_small_bytes = frame_bytes / 2;

// Sizes go up by a word to 256 bytes. After that, a frame holds 15, 14 ... 2 blocks of each size.
constexpr SlabSize slab_size_for(std::uint32_t bytes) {
  constexpr std::size_t finest_words = 32;
  constexpr std::uint32_t frame_words = frame_bytes / word_bytes;
  const auto words = static_cast<std::uint32_t>(units_for(bytes, word_bytes));
  const std::uint32_t blocks = frame_words / words;
  if (words <= finest_words)
    return {.index = words - 1, .bytes = words * word_bytes, .blocks = blocks};
  return {.index = finest_words + blocks - 2,
          .bytes = frame_words / blocks * word_bytes,
          .blocks = blocks};
}
static_assert(slab_size_for(257).index == slab_sizes - 1);

// A freed block holds the next one's Frame::Use::first_free.
Offset take_small(Transaction& transaction, SlabSize size) {
  const auto with_room = arena_state[&ArenaState::slabs_with_room][size.index];
  FrameNumber slab = transaction.get(with_room);
  if (slab == 0) {
    slab = Runs(transaction).take(1, size.bytes);
    link_first(transaction, with_room, slab, frame_links);
  }
  Frame::Use use = transaction.get(frame_at(slab)[&Frame::use]);
  Offset block = Offset{slab} * frame_bytes;
  if (use.first_free != 0) {
    block += use.first_free - 1;
    use.first_free = transaction.get(At<std::uint16_t>{block});
  } else {
    block += use.taken * size.bytes;
  }
  if (++use.taken == size.blocks) link_out(transaction, with_room, slab, frame_links);
  transaction.set(frame_at(slab)[&Frame::use], use);
  return block;
}

void give_back_small(Transaction& transaction, Offset block, SlabSize size) {
  const auto with_room = arena_state[&ArenaState::slabs_with_room][size.index];
  const auto slab = static_cast<FrameNumber>(block / frame_bytes);
  Frame::Use use = transaction.get(frame_at(slab)[&Frame::use]);
  if (use.taken == 0) throw_damaged("a block is freed twice");
  if (use.taken == 1) {
    link_out(transaction, with_room, slab, frame_links);
    Runs(transaction).give_back(slab, 1);
    return;
  }
  if (use.taken-- == size.blocks) link_first(transaction, with_room, slab, frame_links);
  transaction.set(At<std::uint16_t>{block}, use.first_free);
  use.first_free = static_cast<std::uint16_t>((block % frame_bytes) + 1);
  transaction.set(frame_at(slab)[&Frame::use], use);
}

void count_used(Transaction& transaction, std::size_t bytes, int sign) {
  transaction.add(arena_state[&ArenaState::used_bytes], sign * static_cast<std::int64_t>(bytes));
}

}  // namespace

Offset allocate(Transaction& transaction, std::size_t bytes) {
  if (bytes <= largest_small_bytes) {
    const SlabSize size = slab_size_for(static_cast<std::uint32_t>(bytes));
    count_used(transaction, size.bytes, 1);
    return take_small(transaction, size);
  }
  if (bytes > largest_block_bytes) {
    throw Error(ErrorCode::limit, fmt::format("a record of {} bytes is too large: the limit is {}",
                                              bytes, largest_block_bytes));
  }
  const auto frames = static_cast<FrameNumber>(units_for(bytes, frame_bytes));
  count_used(transaction, frames * frame_bytes, 1);
  return Offset{Runs(transaction).take(frames, frames * frame_bytes)} * frame_bytes;
}

void deallocate(Transaction& transaction, Offset block, std::size_t bytes) {
  if (bytes == 0) throw_damaged("a block has no size");
  if (bytes <= largest_small_bytes) {
    const SlabSize size = slab_size_for(static_cast<std::uint32_t>(bytes));
    count_used(transaction, size.bytes, -1);
    return give_back_small(transaction, block, size);
  }
  const auto frames = static_cast<FrameNumber>(units_for(bytes, frame_bytes));
  count_used(transaction, frames * frame_bytes, -1);
  Runs(transaction).give_back(static_cast<FrameNumber>(block / frame_bytes), frames);
}

void assign(Transaction& transaction, At<Blob> blob, std::string_view text) {
  const Blob old = transaction.get(blob);
  deallocate(transaction, old.bytes, old.size);
  Blob fresh{.bytes = {}, .size = static_cast<std::uint32_t>(text.size())};
  if (!text.empty()) {
    fresh.bytes = Ref<char>::to(allocate(transaction, text.size()));
    transaction.write(fresh.bytes.offset(), text.data(), text.size());
  }
  transaction.set(blob, fresh);
}

}  // namespace berth::store
