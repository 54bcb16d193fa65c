#include "arithmetic.hpp"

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

// values[i] = result(i), scaled and shifted.
template <class Tag, class Result>
HWY_INLINE void store_each(Tag tag, Register values, const Instruction& instruction,
                           const Result& result) {
  const auto scale = hn::Set(tag, instruction.scale);
  const auto shift = hn::Set(tag, instruction.shift);
  const std::size_t count = values.size();
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    hn::StoreU(hn::MulAdd(result(i), scale, shift), tag, &values[i]);
  }
}

// Of the lanes that start at bit `i`.
HWY_INLINE hn::Mask<Floats> mask_at(const std::uint64_t* bits, std::size_t i) {
  const std::uint64_t rest = bits[i / 64] >> (i % 64);
  return hn::LoadMaskBits(Floats(), reinterpret_cast<const std::uint8_t*>(&rest));
}

HWY_INLINE hn::Vec<Doubles> thousandths_at(const std::int64_t* first, const std::int64_t* second) {
  const hn::RebindToSigned<Doubles> whole;
  const auto sum = hn::Add(hn::LoadU(whole, first), hn::LoadU(whole, second));
  return hn::Max(hn::ConvertTo(Doubles(), sum), hn::Zero(Doubles()));
}

// It rounds as table::narrow does.
void load_amounts(Register values, const std::int64_t* first, const std::int64_t* second,
                  const Instruction& instruction) {
  const hn::Rebind<float, Doubles> tag;
  store_each(tag, values, instruction, [&](std::size_t i) HWY_ATTR {
    return hn::DemoteTo(tag,
                        hn::Mul(thousandths_at(first + i, second + i), hn::Set(Doubles(), 0.001)));
  });
}

void to_units(double* units, const std::int64_t* first, const std::int64_t* second) {
  const Doubles tag;
  for (std::size_t i = 0; i < tile; i += hn::Lanes(tag)) {
    hn::StoreU(hn::Div(thousandths_at(first + i, second + i), hn::Set(tag, 1000)), tag, units + i);
  }
}

void load_counts(Register values, const std::int32_t* counts, const Instruction& instruction) {
  const Floats tag;
  store_each(tag, values, instruction, [&](std::size_t i) HWY_ATTR {
    return hn::ConvertTo(tag, hn::LoadU(hn::RebindToSigned<Floats>(), counts + i));
  });
}

void load_bits(Register values, const std::uint64_t* bits, const Instruction& instruction) {
  const Floats tag;
  store_each(tag, values, instruction, [&](std::size_t i) HWY_ATTR {
    return hn::IfThenElseZero(mask_at(bits, i), hn::Set(tag, 1));
  });
}

void compute(Register values, const float* operand, const Instruction& instruction) {
  const Floats tag;
  const auto each = [&](const auto& result) HWY_ATTR {
    store_each(tag, values, instruction, [&](std::size_t i) HWY_ATTR {
      return result(hn::LoadU(tag, &values[i]), hn::LoadU(tag, operand + i));
    });
  };
  switch (instruction.opcode) {
    case Opcode::capacity:
    case Opcode::keep:
      return each([](Vector, Vector x) HWY_ATTR { return x; });
    case Opcode::abs:
      return each([](Vector r, Vector) HWY_ATTR { return hn::Abs(r); });
    case Opcode::floor:
      return each([](Vector r, Vector) HWY_ATTR { return hn::Floor(r); });
    case Opcode::add:
      return each([](Vector r, Vector x) HWY_ATTR { return hn::Add(r, x); });
    case Opcode::multiply:
      return each([](Vector r, Vector x) HWY_ATTR { return hn::Mul(r, x); });
    case Opcode::divide:
      return each([&](Vector r, Vector x) HWY_ATTR {
        return hn::IfThenZeroElse(hn::Eq(x, hn::Zero(tag)), hn::Div(r, x));
      });
    case Opcode::min:
      return each([](Vector r, Vector x) HWY_ATTR { return hn::Min(r, x); });
    case Opcode::max:
      return each([](Vector r, Vector x) HWY_ATTR { return hn::Max(r, x); });
    default:
      return each([&](Vector, Vector) HWY_ATTR { return hn::Zero(tag); });
  }
}

void make_finite(Register values) {
  const Floats tag;
  const std::size_t count = values.size();
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
    const auto value = hn::LoadU(tag, &values[i]);
    const auto bounded = hn::Min(hn::Max(value, hn::Set(tag, -largest)), hn::Set(tag, largest));
    hn::StoreU(hn::IfThenZeroElse(hn::IsNaN(value), bounded), tag, &values[i]);
  }
}

void add_bytes(std::int32_t* counts, const std::uint8_t* bytes, std::int32_t sign) {
  const hn::RebindToSigned<Floats> tag;
  const hn::Rebind<std::uint8_t, Floats> small;
  for (std::size_t i = 0; i < tile; i += hn::Lanes(tag)) {
    const auto added = hn::Mul(hn::PromoteTo(tag, hn::LoadU(small, bytes + i)), hn::Set(tag, sign));
    hn::StoreU(hn::Add(hn::LoadU(tag, counts + i), added), tag, counts + i);
  }
}

float highest(std::span<const float> values, const std::uint64_t* bits) {
  const Floats tag;
  const auto none = hn::Set(tag, -largest);
  auto most = none;
  for (; !values.empty(); ++bits, values = values.subspan(64)) {
    if (*bits == 0) continue;
    auto of_word = none;  // so that one word's comparisons need not wait for another's
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      const auto value = hn::IfThenElse(mask_at(bits, i), hn::LoadU(tag, &values[i]), none);
      of_word = i == 0 ? value : hn::Max(of_word, value);
    }
    most = hn::Max(most, of_word);
  }
  return hn::GetLane(hn::MaxOfLanes(tag, most));
}

bool keep_from(std::uint64_t* bits, std::span<const float> values, float least) {
  const Floats tag;
  std::uint64_t any = 0;
  for (std::size_t word = 0; !values.empty(); ++word, values = values.subspan(64)) {
    if (bits[word] == 0) continue;
    std::uint64_t below = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < 64; i += hn::Lanes(tag)) {
      std::uint64_t part = 0;
      hn::StoreMaskBits(tag, hn::Lt(hn::LoadU(tag, &values[i]), hn::Set(tag, least)),
                        reinterpret_cast<std::uint8_t*>(&part));
      below |= part << i;
    }
    any |= bits[word] &= ~below;
  }
  return any != 0;
}

// Of the sizes from `i` on. `usable` is how much of the principal resource the others could serve.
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

}  // namespace berth::engine::arithmetic::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace berth::engine::arithmetic {

HWY_EXPORT(load_amounts);
HWY_EXPORT(to_units);
HWY_EXPORT(load_counts);
HWY_EXPORT(load_bits);
HWY_EXPORT(compute);
HWY_EXPORT(make_finite);
HWY_EXPORT(add_bytes);
HWY_EXPORT(highest);
HWY_EXPORT(keep_from);
HWY_EXPORT(worth);
HWY_EXPORT(add_room);

void load_amounts(Register values, const std::int64_t* first, const std::int64_t* second,
                  const score::Instruction& instruction) {
  HWY_DYNAMIC_DISPATCH(load_amounts)(values, first, second, instruction);
}

void to_units(double* units, const std::int64_t* first, const std::int64_t* second) {
  HWY_DYNAMIC_DISPATCH(to_units)(units, first, second);
}

void load_counts(Register values, const std::int32_t* counts,
                 const score::Instruction& instruction) {
  HWY_DYNAMIC_DISPATCH(load_counts)(values, counts, instruction);
}

void load_bits(Register values, const std::uint64_t* bits, const score::Instruction& instruction) {
  HWY_DYNAMIC_DISPATCH(load_bits)(values, bits, instruction);
}

void compute(Register values, const float* operand, const score::Instruction& instruction) {
  HWY_DYNAMIC_DISPATCH(compute)(values, operand, instruction);
}

void make_finite(Register values) {
  HWY_DYNAMIC_DISPATCH(make_finite)(values);
}

void add_bytes(std::int32_t* counts, const std::uint8_t* bytes, std::int32_t sign) {
  HWY_DYNAMIC_DISPATCH(add_bytes)(counts, bytes, sign);
}

float highest(std::span<const float> values, const std::uint64_t* bits) {
  return HWY_DYNAMIC_DISPATCH(highest)(values, bits);
}

bool keep_from(std::uint64_t* bits, std::span<const float> values, float least) {
  return HWY_DYNAMIC_DISPATCH(keep_from)(bits, values, least);
}

float worth(const Sizes& sizes, const Supply& supply, const float* weights, float stranding) {
  return HWY_DYNAMIC_DISPATCH(worth)(sizes, supply, weights, stranding);
}

void add_room(const Sizes& sizes, const Supply& supply, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_room)(sizes, supply, sums);
}

}  // namespace berth::engine::arithmetic
#endif
