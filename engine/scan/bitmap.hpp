#pragma once

// A bitmap is a set of slots. It is computed a window at a time.

#include <new>

#include "kernels.hpp"
#include "mix.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {

using store::Snapshot;
using table::Index;
using table::Scope;
using table::Slot;
using table::tile_slots;

// A block is one chunk of a stored bitmap: 32,768 slots. A few such registers fit in the L1 cache.
inline constexpr std::size_t block_tiles = store::chunk_bytes / sizeof(Word) / tile_words;
inline constexpr std::size_t block_words = block_tiles * tile_words;
static_assert(tile_words * 64 == tile_slots);

// A window is a run of tiles. One that is scanned must lie in one block.
struct Window {
  std::size_t first_tile = 0;
  std::size_t tiles = 0;

  // Returns the longest window from tile `first` that stays before `end`, and in one block or in
  // one chunk of another size.
  template <std::size_t ChunkTiles = block_tiles>
  static Window within(std::size_t first, std::size_t end) {
    return {.first_tile = first, .tiles = std::min(end - first, ChunkTiles - (first % ChunkTiles))};
  }

  [[nodiscard]] std::size_t end_tile() const { return first_tile + tiles; }
  [[nodiscard]] std::size_t first_word() const { return first_tile * tile_words; }
  [[nodiscard]] std::size_t words() const { return tiles * tile_words; }
  [[nodiscard]] Index first_index() const { return static_cast<Index>(first_tile * tile_slots); }
  [[nodiscard]] Index indexes() const { return static_cast<Index>(tiles * tile_slots); }
};

template <std::size_t ChunkTiles = block_tiles, class Visit>
void for_each_window(std::size_t first_tile, std::size_t end_tile, const Visit& visit) {
  while (first_tile < end_tile) {
    const Window window = Window::within<ChunkTiles>(first_tile, end_tile);
    visit(window);
    first_tile = window.end_tile();
  }
}

// A vector access that straddles two cache lines costs twice as much.
template <class T>
struct CacheAligned {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name
  static constexpr std::align_val_t alignment{store::cache_line_bytes};

  static T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), alignment));
  }
  static void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory, alignment); }
  friend bool operator==(CacheAligned, CacheAligned) = default;
};

using Bitmap = std::vector<Word, CacheAligned<Word>>;

inline std::span<Word> part_of(Bitmap& bits, Window window) {
  return std::span(bits).subspan(window.first_word(), window.words());
}

inline void fill(Word* bits, Window window, bool value) {
  std::memset(bits, value ? 0xff : 0, window.words() * sizeof(Word));
}

inline bool has_bit(std::span<const Word> bits, std::size_t index) {
  return index / 64 < bits.size() && ((bits[index / 64] >> (index % 64)) & 1) != 0;
}

inline void assign_bit(Word* bits, std::size_t index, bool value) {
  const unsigned shift = index % 64;
  bits[index / 64] = (bits[index / 64] & ~(Word{1} << shift)) | (Word{value ? 1U : 0U} << shift);
}

// Returns the first set bit at or after `from`, or table::nowhere if there is none.
inline Index next_bit(std::span<const Word> bits, std::size_t from = 0) {
  Word mask = ~Word{0} << (from % 64);
  for (std::size_t word = from / 64; word < bits.size(); ++word, mask = ~Word{0}) {
    if (const Word rest = bits[word] & mask) {
      return static_cast<Index>((word * 64) + std::countr_zero(rest));
    }
  }
  return table::nowhere;
}

inline bool any_bit(std::span<const Word> bits) {
  return next_bit(bits) != table::nowhere;
}

inline std::size_t count_bits(std::span<const Word> bits) {
  return kernels->count_bits(bits.data(), bits.size());
}

// Returns the set bit that has `skip` others before it. It must exist, and `bits` be whole tiles.
inline Index nth_bit(std::span<const Word> bits, std::size_t skip) {
  std::size_t word = 0;
  for (std::size_t here = 0; skip >= (here = count_bits(bits.subspan(word, tile_words)));) {
    skip -= here;
    word += tile_words;
  }
  Index index = next_bit(bits, word * 64);
  for (; skip > 0; --skip) index = next_bit(bits, index + 1);
  return index;
}

// Picks one of the set bits, of which there must be some. Only the bits and the seed decide which.
inline Index any_of(std::span<const Word> bits, std::uint64_t seed) {
  return nth_bit(bits, mix(seed) % count_bits(bits));
}

template <class Visit>
void for_each_bit(std::span<const Word> bits, const Visit& visit) {
  for (std::size_t word = 0; word < bits.size(); ++word) {
    for (Word rest = bits[word]; rest != 0; rest &= rest - 1) {
      visit(static_cast<Index>((word * 64) + std::countr_zero(rest)));
    }
  }
}

inline std::vector<Index> indexes_in(std::span<const Word> bits) {
  std::vector<Index> indexes;
  indexes.reserve(count_bits(bits));
  for_each_bit(bits, [&](Index index) { indexes.push_back(index); });
  return indexes;
}

// Calls `visit(tile, its_bits)` for each tile that has a set bit.
template <class Visit>
void for_each_used_tile(const Bitmap& bits, const Visit& visit) {
  for (std::size_t tile = 0; tile < bits.size() / tile_words; ++tile) {
    const Word* its_bits = &bits[tile * tile_words];
    if (any_bit({its_bits, tile_words})) visit(tile, its_bits);
  }
}

// Gives `column` a value for each set bit, in order. `read(tile, its_bits)` returns a tile's
// values.
template <class Value, class Read>
void fill_column(std::vector<Value>& column, const Bitmap& bits, const Read& read) {
  column.resize(count_bits(bits));
  Value* next = column.data();
  for_each_used_tile(bits, [&](std::size_t tile, const Word* its_bits) {
    const auto* values = read(tile, its_bits);
    for_each_bit({its_bits, tile_words}, [&](Index place) { *next++ = values[place]; });
  });
}

// The two bitmaps must be of one size.
inline void subtract(Bitmap& bits, const Bitmap& other) {
  kernels->combine(bits.data(), other.data(), bits.size() / tile_words, Combine::intersect, true);
}

inline void combine(Bitmap& bits, const Bitmap& other, Combine mode) {
  kernels->combine(bits.data(), other.data(), bits.size() / tile_words, mode, false);
}

}  // namespace berth::engine
