#include "arithmetic.hpp"

#include <array>
#include <bit>
#include <limits>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "arithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace berth::engine::arithmetic::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using score::Instruction;
using score::Opcode;

using Floats = hn::CappedTag<float, size_group>;
using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Floats>;

constexpr std::size_t tile = 512;
constexpr float largest = std::numeric_limits<float>::max();

// No vector of scores is wider than a group of slots.
constexpr std::size_t group = 8;
using Scores = hn::CappedTag<float, group>;
using Score = hn::Vec<Scores>;

// Calls `visit` with the first slot of each vector of the groups.
template <class Visit>
HWY_INLINE void for_each_vector(std::uint64_t groups, const Visit& visit) {
  for (; groups != 0; groups &= groups - 1) {
    const std::size_t first = std::countr_zero(groups) * group;
    for (std::size_t i = 0; i < group; i += hn::Lanes(Scores())) visit(first + i);
  }
}

// Stores result(i), scaled and shifted, in each value.
template <class Result>
HWY_INLINE void store_each(Register target, const Instruction& instruction, const Result& result) {
  const auto scale = hn::Set(Scores(), instruction.scale);
  const auto shift = hn::Set(Scores(), instruction.shift);
  for_each_vector(target.groups, [&](std::size_t i) HWY_ATTR {
    hn::StoreU(hn::MulAdd(result(i), scale, shift), Scores(), target.values + i);
  });
}

// Returns the mask of the lanes that start at bit `i`.
HWY_INLINE hn::Mask<Scores> mask_at(const std::uint64_t* bits, std::size_t i) {
  const std::uint64_t rest = bits[i / 64] >> (i % 64);
  return hn::LoadMaskBits(Scores(), reinterpret_cast<const std::uint8_t*>(&rest));
}

template <class Tag>
HWY_INLINE std::uint64_t bits_of(Tag tag, hn::Mask<Tag> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(tag, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

std::uint64_t groups_of(const std::uint64_t* bits) {
  const hn::CappedTag<std::uint8_t, tile / group> tag;
  const auto* groups = reinterpret_cast<const std::uint8_t*>(bits);
  std::uint64_t empty = 0;
  for (std::size_t i = 0; i < tile / group; i += hn::Lanes(tag))
    empty |= bits_of(tag, hn::Eq(hn::LoadU(tag, groups + i), hn::Zero(tag))) << i;
  return ~empty;
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> thousandths_at(Tag tag, Amounts amounts, std::size_t i) {
  const hn::RebindToSigned<Tag> whole;
  auto sum = hn::LoadU(whole, amounts.first + i);
  if (amounts.second != nullptr) sum = hn::Add(sum, hn::LoadU(whole, amounts.second + i));
  return hn::Max(hn::ConvertTo(tag, sum), hn::Zero(tag));
}

// This rounds as table::narrow does.
HWY_INLINE Score units_at(Amounts amounts, std::size_t i) {
  const auto part = [&](auto tag, std::size_t first) HWY_ATTR {
    const hn::Rebind<double, decltype(tag)> wide;
    return hn::DemoteTo(tag, hn::Mul(thousandths_at(wide, amounts, first), hn::Set(wide, 0.001)));
  };
#if HWY_TARGET == HWY_SCALAR
  return part(Scores(), i);
#else
  const hn::Half<Scores> half;
  return hn::Combine(Scores(), part(half, i + hn::Lanes(half)), part(half, i));
#endif
}

HWY_INLINE Score quotient(Score dividend, Score divisor) {
  return hn::IfThenZeroElse(hn::Eq(divisor, hn::Zero(Scores())), hn::Div(dividend, divisor));
}

void load_amounts(Register target, Amounts amounts, const Instruction& instruction) {
  store_each(target, instruction, [&](std::size_t i) HWY_ATTR { return units_at(amounts, i); });
}

void load_fraction(Register target, Amounts amounts, const float* capacities,
                   const Instruction& free, const Instruction& divide) {
  const auto scale = hn::Set(Scores(), free.scale);
  const auto shift = hn::Set(Scores(), free.shift);
  store_each(target, divide, [&](std::size_t i) HWY_ATTR {
    return quotient(hn::MulAdd(units_at(amounts, i), scale, shift),
                    hn::LoadU(Scores(), capacities + i));
  });
}

void to_units(double* units, const std::int64_t* first, const std::int64_t* second) {
  const Doubles tag;
  for (std::size_t i = 0; i < tile; i += hn::Lanes(tag)) {
    hn::StoreU(hn::Div(thousandths_at(tag, {first, second}, i), hn::Set(tag, 1000)), tag,
               units + i);
  }
}

void load_counts(Register target, const std::int32_t* counts, const Instruction& instruction) {
  store_each(target, instruction, [&](std::size_t i) HWY_ATTR {
    return hn::ConvertTo(Scores(), hn::LoadU(hn::RebindToSigned<Scores>(), counts + i));
  });
}

void load_bits(Register target, const std::uint64_t* bits, const Instruction& instruction) {
  store_each(target, instruction, [&](std::size_t i) HWY_ATTR {
    return hn::IfThenElseZero(mask_at(bits, i), hn::Set(Scores(), 1));
  });
}

void compute(Register target, const float* operand, const Instruction& instruction) {
  const Scores tag;
  const auto each = [&](const auto& result) HWY_ATTR {
    store_each(target, instruction, [&](std::size_t i) HWY_ATTR {
      return result(hn::LoadU(tag, target.values + i), hn::LoadU(tag, operand + i));
    });
  };
  switch (instruction.opcode) {
    case Opcode::capacity:
    case Opcode::keep:
      return each([](Score, Score x) HWY_ATTR { return x; });
    case Opcode::abs:
      return each([](Score r, Score) HWY_ATTR { return hn::Abs(r); });
    case Opcode::floor:
      return each([](Score r, Score) HWY_ATTR { return hn::Floor(r); });
    case Opcode::add:
      return each([](Score r, Score x) HWY_ATTR { return hn::Add(r, x); });
    case Opcode::multiply:
      return each([](Score r, Score x) HWY_ATTR { return hn::Mul(r, x); });
    case Opcode::divide:
      return each([](Score r, Score x) HWY_ATTR { return quotient(r, x); });
    case Opcode::min:
      return each([](Score r, Score x) HWY_ATTR { return hn::Min(r, x); });
    case Opcode::max:
      return each([](Score r, Score x) HWY_ATTR { return hn::Max(r, x); });
    default:
      return each([&](Score, Score) HWY_ATTR { return hn::Zero(tag); });
  }
}

HWY_INLINE Score finite_at(const float* values, std::size_t i) {
  const Scores tag;
  const auto value = hn::LoadU(tag, values + i);
  const auto bounded = hn::Min(hn::Max(value, hn::Set(tag, -largest)), hn::Set(tag, largest));
  return hn::IfThenZeroElse(hn::IsNaN(value), bounded);
}

void make_finite(Register target) {
  for_each_vector(target.groups, [&](std::size_t i) HWY_ATTR {
    hn::StoreU(finite_at(target.values, i), Scores(), target.values + i);
  });
}

float highest(Register scores, const std::uint64_t* bits) {
  const auto none = hn::Set(Scores(), -largest);
  auto most = none;
  for_each_vector(scores.groups, [&](std::size_t i) HWY_ATTR {
    most = hn::Max(most, hn::IfThenElse(mask_at(bits, i), finite_at(scores.values, i), none));
  });
  return hn::GetLane(hn::MaxOfLanes(Scores(), most));
}

void split(Register scores, float level, std::uint64_t* bits, std::uint64_t* above) {
  const Scores tag;
  const auto bar = hn::Set(tag, level);
  std::array<std::uint64_t, tile / 64> equal{};
  for_each_vector(scores.groups, [&](std::size_t i) HWY_ATTR {
    // Nearly every value is plainly below the level.
    if (level > -largest && hn::AllTrue(tag, hn::Lt(hn::LoadU(tag, scores.values + i), bar)))
      return;
    const auto value = finite_at(scores.values, i);
    equal[i / 64] |= bits_of(tag, hn::Eq(value, bar)) << (i % 64);
    above[i / 64] |= bits[i / 64] & (bits_of(tag, hn::Gt(value, bar)) << (i % 64));
  });
  for (std::size_t word = 0; word < equal.size(); ++word) bits[word] &= equal[word];
}

void add_bytes(std::int32_t* counts, const std::uint8_t* bytes, std::int32_t sign) {
  const hn::RebindToSigned<Floats> tag;
  const hn::Rebind<std::uint8_t, Floats> small;
  for (std::size_t i = 0; i < tile; i += hn::Lanes(tag)) {
    const auto added = hn::Mul(hn::PromoteTo(tag, hn::LoadU(small, bytes + i)), hn::Set(tag, sign));
    hn::StoreU(hn::Add(hn::LoadU(tag, counts + i), added), tag, counts + i);
  }
}

// Returns the room for the sizes from `i` on. `usable` gets what the other resources could serve.
HWY_INLINE Vector room_for(const Sizes& sizes, const Supply& supply, std::size_t i,
                           Vector& usable) {
  const Floats tag;
  auto copies = hn::Floor(hn::Mul(hn::Set(tag, supply.idle), hn::LoadU(tag, sizes.per_idle + i)));
  const auto per_amount = hn::LoadU(tag, sizes.per_amount + i);
  for (const float piece : supply.pieces) {
    copies = hn::Add(copies, hn::Floor(hn::Mul(hn::Set(tag, piece), per_amount)));
  }
  auto room = hn::Mul(copies, hn::LoadU(tag, sizes.amount + i));
  usable = hn::Set(tag, largest);
  for (const float other : supply.others) {
    const auto free = hn::Set(tag, other);
    const auto need = hn::LoadU(tag, sizes.other_need + i);
    const auto served = hn::Min(usable, hn::Mul(free, hn::LoadU(tag, sizes.other_ratio + i)));
    room = hn::IfThenZeroElse(hn::Lt(free, need), room);
    usable = hn::IfThenElse(hn::Eq(need, hn::Zero(tag)), usable, served);
    i += sizes.count;
  }
  return room;
}

float worth(const Sizes& sizes, const Supply& supply, const float* weights, float stranding) {
  const Floats tag;
  float free = supply.idle;
  for (const float piece : supply.pieces) free += piece;
  auto sum = hn::Zero(tag);
  for (std::size_t i = 0; i < sizes.count; i += hn::Lanes(tag)) {
    Vector usable;
    const auto room = room_for(sizes, supply, i, usable);
    const auto stranded = hn::Max(hn::Sub(hn::Set(tag, free), usable), hn::Zero(tag));
    sum = hn::MulAdd(hn::LoadU(tag, weights + i),
                     hn::NegMulAdd(hn::Set(tag, stranding), stranded, room), sum);
  }
  return hn::GetLane(hn::SumOfLanes(tag, sum));
}

void add_room(const Sizes& sizes, const Supply& supply, float* sums) {
  const Floats tag;
  for (std::size_t i = 0; i < sizes.count; i += hn::Lanes(tag)) {
    Vector usable;
    hn::StoreU(hn::Add(hn::LoadU(tag, sums + i), room_for(sizes, supply, i, usable)), tag,
               sums + i);
  }
}

const Kernels* compiled() {
  static const Kernels all{.groups_of = groups_of,
                           .load_amounts = load_amounts,
                           .load_counts = load_counts,
                           .load_bits = load_bits,
                           .compute = compute,
                           .load_fraction = load_fraction,
                           .make_finite = make_finite,
                           .highest = highest,
                           .split = split,
                           .to_units = to_units,
                           .add_bytes = add_bytes,
                           .worth = worth,
                           .add_room = add_room};
  return &all;
}

}  // namespace berth::engine::arithmetic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace berth::engine::arithmetic {

HWY_EXPORT(compiled);

const Kernels* best_kernels() {
  return HWY_DYNAMIC_DISPATCH(compiled)();
}

}  // namespace berth::engine::arithmetic
#endif
