#include "kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace berth::engine::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// No vector is wider than a tile's bitmap.
using Words = hn::CappedTag<Word, tile_words>;
using Bytes = hn::CappedTag<std::uint8_t, 64>;
using Amounts = hn::CappedTag<std::int64_t, 8>;

// Returns a bit for each of 64 elements, where `test(i)` gives the mask of the lanes from `i`.
template <class Tag, class Test>
HWY_INLINE Word word_of(Tag tag, const Test& test) {
  Word word = 0;
#pragma GCC unroll 16
  for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
    Word part = 0;
    hn::StoreMaskBits(tag, test(i), reinterpret_cast<std::uint8_t*>(&part));
    word |= part << i;
  }
  return word;
}

template <Combine Mode>
HWY_INLINE void combine_as(Word* bits, const Word* source, std::size_t tiles, Word flip) {
  const Words tag;
  const auto flips = hn::Set(tag, flip);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < tiles * tile_words; i += hn::Lanes(tag)) {
    auto value = hn::Xor(hn::LoadU(tag, source + i), flips);
    if constexpr (Mode == Combine::intersect) value = hn::And(value, hn::LoadU(tag, bits + i));
    if constexpr (Mode == Combine::unite) value = hn::Or(value, hn::LoadU(tag, bits + i));
    hn::StoreU(value, tag, bits + i);
  }
}

void combine(Word* bits, const Word* source, std::size_t tiles, Combine mode, bool inverted) {
  const Word flip = inverted ? ~Word{0} : 0;
  switch (mode) {
    case Combine::assign:
      return combine_as<Combine::assign>(bits, source, tiles, flip);
    case Combine::intersect:
      return combine_as<Combine::intersect>(bits, source, tiles, flip);
    case Combine::unite:
      return combine_as<Combine::unite>(bits, source, tiles, flip);
  }
}

void intersect(Word* bits, const Word* first, const Word* second, std::size_t tiles,
               bool inverted) {
  const Words tag;
  const auto flips = hn::Set(tag, inverted ? ~Word{0} : 0);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < tiles * tile_words; i += hn::Lanes(tag)) {
    const auto value = hn::Xor(hn::LoadU(tag, second + i), flips);
    hn::StoreU(hn::And(value, hn::LoadU(tag, first + i)), tag, bits + i);
  }
}

// One unsigned comparison tests both bounds: a count below `least` wraps round to a large one.
void within(Word* bits, const std::uint8_t* counts, std::size_t tiles, std::uint8_t least,
            std::uint8_t most) {
  const Bytes tag;
  const auto floor = hn::Set(tag, least);
  const auto span = hn::Set(tag, static_cast<std::uint8_t>(most - least));
  for (std::size_t word = 0; word < tiles * tile_words; ++word, counts += 64) {
    bits[word] = word_of(tag, [&](std::size_t i) HWY_ATTR {
      const auto above = hn::Sub(hn::LoadU(tag, counts + i), floor);
      return hn::Eq(hn::Min(above, span), above);
    });
  }
}

void subtract(std::uint8_t* counts, const std::uint8_t* less, std::size_t tiles) {
  const Bytes tag;
  for (std::size_t i = 0; i < tiles * tile_words * 64; i += hn::Lanes(tag)) {
    hn::StoreU(hn::SaturatedSub(hn::LoadU(tag, counts + i), hn::LoadU(tag, less + i)), tag,
               counts + i);
  }
}

// For each of 64 groups, one shuffle picks its rack's byte of the family's 16, and another its bit.
HWY_INLINE void spread_tile(std::uint8_t* groups, const std::uint8_t* racks,
                            const std::uint8_t* family) {
#if HWY_TARGET == HWY_SCALAR
  for (std::size_t i = 0; i < 64; ++i) {
    groups[i] = ((family[(racks[i] / 8) % 16] >> (racks[i] % 8)) & 1) != 0 ? 0xff : 0;
  }
#else
  alignas(16) static constexpr std::array<std::uint8_t, 16> bit_values = {1,  2,  4,  8,
                                                                          16, 32, 64, 128};
  const Bytes tag;
  const auto verdicts = hn::LoadDup128(tag, family);
  const auto bits = hn::LoadDup128(tag, bit_values.data());
  for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
    const auto rack = hn::LoadU(tag, racks + i);
    const auto byte =
        hn::TableLookupBytes(verdicts, hn::And(hn::ShiftRight<3>(rack), hn::Set(tag, 15)));
    const auto bit = hn::TableLookupBytes(bits, hn::And(rack, hn::Set(tag, 7)));
    hn::StoreU(hn::VecFromMask(tag, hn::TestBit(byte, bit)), tag, groups + i);
  }
#endif
}

void spread_racks(Word* bits, const std::uint8_t* group_racks, const std::uint32_t* tile_families,
                  const Word* verdicts, std::size_t tiles) {
  auto* groups = reinterpret_cast<std::uint8_t*>(bits);
  const auto* families = reinterpret_cast<const std::uint8_t*>(verdicts);
  for (std::size_t tile = 0; tile < tiles; ++tile) {
    spread_tile(groups + (tile * 64), group_racks + (tile * 64),
                families + (std::size_t{tile_families[tile]} * 16));
  }
}

void settle(Word* bits, std::size_t tiles, const std::int64_t* summaries, std::int64_t need,
            std::uint8_t* doubtful) {
  const Amounts tag;
  const auto floor = hn::Set(tag, need);
  auto* words = reinterpret_cast<std::int64_t*>(bits);
  std::fill_n(doubtful, tiles, 0);
  for (std::size_t i = 0; i < tiles * tile_words; i += hn::Lanes(tag)) {
    const auto before = hn::LoadU(tag, words + i);
    if (hn::AllTrue(tag, hn::Eq(before, hn::Zero(tag)))) continue;
    hn::Vec<Amounts> slots;
    hn::Vec<Amounts> least;
    hn::Vec<Amounts> most;
    hn::LoadInterleaved3(tag, summaries + (3 * i), slots, least, most);
    const auto after = hn::IfThenZeroElse(hn::Lt(most, floor), hn::And(before, slots));
    hn::StoreU(after, tag, words + i);
    Word part = 0;
    hn::StoreMaskBits(tag, hn::AndNot(hn::Eq(after, hn::Zero(tag)), hn::Lt(least, floor)),
                      reinterpret_cast<std::uint8_t*>(&part));
    doubtful[i / tile_words] |= static_cast<std::uint8_t>(part << (i % tile_words));
  }
}

void keep_at_least(Word* bits, unsigned words, const std::int64_t* amounts, std::int64_t least) {
  const Amounts tag;
  const auto floor = hn::Set(tag, least);
  for (; words != 0; words &= words - 1) {
    const std::size_t word = std::countr_zero(words);
    bits[word] &= ~word_of(tag, [&](std::size_t i) HWY_ATTR {
      return hn::Lt(hn::LoadU(tag, amounts + (word * 64) + i), floor);
    });
  }
}

void fill_copies(std::int32_t* copies, const Word* bits, std::int32_t value) {
  const hn::CappedTag<std::int32_t, 16> tag;
  for (std::size_t i = 0; i < tile_words * 64; i += hn::Lanes(tag)) {
    const Word rest = bits[i / 64] >> (i % 64);
    const auto mask = hn::LoadMaskBits(tag, reinterpret_cast<const std::uint8_t*>(&rest));
    hn::StoreU(hn::IfThenElseZero(mask, hn::Set(tag, value)), tag, copies + i);
  }
}

HWY_INLINE std::int64_t greatest_of_64(const std::int32_t* values) {
  const hn::CappedTag<std::int32_t, 16> tag;
  auto greatest = hn::Zero(tag);
  for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
    greatest = hn::Max(greatest, hn::LoadU(tag, values + i));
  }
  return hn::GetLane(hn::MaxOfLanes(tag, greatest));
}

void limit_copies(std::int32_t* copies, const std::int64_t* amounts, const std::int64_t* floors,
                  std::int64_t taken, std::int64_t each) {
  const Amounts tag;
  const hn::Rebind<double, Amounts> reals;
  const hn::Rebind<std::int32_t, Amounts> counts;
  const auto gone = hn::Set(tag, taken);
  // The margin outweighs the four roundings.
  const auto per_unit = hn::Set(reals, (1 + 0x1p-50) / static_cast<double>(each));
  const auto most = hn::Set(reals, INT32_MAX);
  for (std::size_t word = 0; word < tile_words; ++word, amounts += 64, copies += 64) {
    // Usually one resource is the scarce one, and the others need not be read.
    if (greatest_of_64(copies) <= (std::max(floors[word], taken) - taken) / each) continue;
    for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      const auto left = hn::Sub(hn::Max(hn::LoadU(tag, amounts + i), gone), gone);
      const auto fit = hn::Min(hn::Mul(hn::ConvertTo(reals, left), per_unit), most);
      hn::StoreU(hn::Min(hn::DemoteTo(counts, fit), hn::LoadU(counts, copies + i)), counts,
                 copies + i);
    }
  }
}

std::size_t drop_vacant(Word* cells, std::size_t count) {
  const Words tag;
  std::fill_n(cells + count, 64, 0);  // This pads the last group.
  std::size_t kept = 0;
  for (const Word* group = cells; group < cells + count; group += 64) {
    Word taken = ~word_of(tag, [&](std::size_t i) HWY_ATTR {
      return hn::Eq(hn::ShiftRight<32>(hn::LoadU(tag, group + i)), hn::Zero(tag));
    });
    for (; taken != 0; taken &= taken - 1) cells[kept++] = group[std::countr_zero(taken)];
  }
  return kept;
}

void patch(Word* bits, std::uint32_t first, std::size_t tiles, const std::uint32_t* patches,
           std::size_t groups) {
  const hn::CappedTag<std::uint32_t, 16> tag;
  const auto floor = hn::Set(tag, 2 * first);
  const auto span = hn::Set(tag, static_cast<std::uint32_t>(2 * tiles * tile_words * 64));
  for (; groups > 0; --groups, patches += 64) {
    Word inside = word_of(tag, [&](std::size_t i) HWY_ATTR {
      return hn::Lt(hn::Sub(hn::LoadU(tag, patches + i), floor), span);
    });
    for (; inside != 0; inside &= inside - 1) {
      const std::uint32_t each = patches[std::countr_zero(inside)];
      const std::uint32_t index = (each / 2) - first;
      Word& word = bits[index / 64];
      word = (word & ~(Word{1} << (index % 64))) | (Word{each % 2} << (index % 64));
    }
  }
}

std::size_t count_bits(const Word* bits, std::size_t words) {
  std::size_t count = 0;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < words; ++i) count += hwy::PopCount(bits[i]);
  return count;
}

const Kernels* compiled() {
  static const Kernels all{.instruction_set = hwy::TargetName(HWY_TARGET),
                           .combine = combine,
                           .intersect = intersect,
                           .within = within,
                           .subtract = subtract,
                           .spread_racks = spread_racks,
                           .settle = settle,
                           .keep_at_least = keep_at_least,
                           .fill_copies = fill_copies,
                           .limit_copies = limit_copies,
                           .drop_vacant = drop_vacant,
                           .patch = patch,
                           .count_bits = count_bits};
  return &all;
}

}  // namespace berth::engine::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace berth::engine {

HWY_EXPORT(compiled);

const Kernels* best_kernels() {
  return HWY_DYNAMIC_DISPATCH(compiled)();
}

}  // namespace berth::engine
#endif
