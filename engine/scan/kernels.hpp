#pragma once

// These inner loops are compiled for every instruction set and chosen at run time. They work on
// whole tiles of 512 indexes, need no alignment, and are safe on any bytes: what they read in
// shared memory is validated only afterwards.

#include <cstddef>
#include <cstdint>

namespace berth::engine {

using Word = std::uint64_t;

inline constexpr std::size_t tile_words = 8;

enum class Combine : std::uint8_t { assign, intersect, unite };

inline constexpr std::uint32_t no_patch = ~std::uint32_t{0};

struct Kernels {
  const char* instruction_set;

  // Combines `source`, or its complement if `inverted`, into `bits`.
  void (*combine)(Word* bits, const Word* source, std::size_t tiles, Combine mode, bool inverted);

  // Sets `bits` to first & second, or to first & ~second if `inverted`.
  void (*intersect)(Word* bits, const Word* first, const Word* second, std::size_t tiles,
                    bool inverted);

  // Sets a bit for each count that is from `least` to `most`, and clears the others.
  void (*within)(Word* bits, const std::uint8_t* counts, std::size_t tiles, std::uint8_t least,
                 std::uint8_t most);

  // Subtracts `less` from `counts`, stopping at zero.
  void (*subtract)(std::uint8_t* counts, const std::uint8_t* less, std::size_t tiles);

  // Sets all eight bits of each group whose rack has its bit in `verdicts`. See index/topology.hpp.
  void (*spread_racks)(Word* bits, const std::uint8_t* group_racks,
                       const std::uint32_t* tile_families, const Word* verdicts, std::size_t tiles);

  // Three words summarise the amounts of each word of bits: which are above zero, the least of
  // those and the most. This clears the bits that are certainly below `need`, which is above zero.
  // For each tile, `doubtful` gets a bit for each word that may have more such.
  void (*settle)(Word* bits, std::size_t tiles, const std::int64_t* summaries, std::int64_t need,
                 std::uint8_t* doubtful);

  // Clears, in those words of one tile that have a bit in `words`, the bits whose amount is below
  // `least`.
  void (*keep_at_least)(Word* bits, unsigned words, const std::int64_t* amounts,
                        std::int64_t least);

  // Fills one tile's copies with `value` where the bit is set, and with 0 elsewhere.
  void (*fill_copies)(std::int32_t* copies, const Word* bits, std::int32_t value);

  // Lowers each of a tile's copies to (amount - taken) / each, given a floor under the amounts of
  // each 64. Rounding may leave one too many, and never too few.
  void (*limit_copies)(std::int32_t* copies, const std::int64_t* amounts,
                       const std::int64_t* floors, std::int64_t taken, std::int64_t each);

  // Moves to the front the cells whose high half, a count, is not zero. Returns how many there are.
  // The array must have room for 64 more past its end.
  std::size_t (*drop_vacant)(Word* cells, std::size_t count);

  // A patch is an index, doubled, plus the value of its bit. This applies those for the tiles that
  // start at index `first`. They come in whole groups of 64, which `no_patch` fills up.
  void (*patch)(Word* bits, std::uint32_t first, std::size_t tiles, const std::uint32_t* patches,
                std::size_t groups);

  std::size_t (*count_bits)(const Word* bits, std::size_t words);
};

const Kernels* best_kernels();  // These are the best that the processor can run.
inline const Kernels* kernels = best_kernels();

}  // namespace berth::engine
