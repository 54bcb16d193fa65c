#pragma once

// The inner loops of ranking, compiled for every instruction set and chosen at run time. Like
// query/kernels.hpp they need no alignment, and are safe on any bytes. They work on a register of
// some whole words' worth of nodes, or else on one tile.

#include <cstddef>
#include <cstdint>
#include <span>

#include "score/bytecode.hpp"

namespace berth::engine::arithmetic {

using Register = std::span<float>;

// Each of these carries out an instruction on its register, `values`.
// The sum of two amounts in thousandths, or 0 if that is negative.
void load_amounts(Register values, const std::int64_t* first, const std::int64_t* second,
                  const score::Instruction& instruction);
void load_counts(Register values, const std::int32_t* counts,
                 const score::Instruction& instruction);
void load_bits(Register values, const std::uint64_t* bits, const score::Instruction& instruction);
// Any other. `operand` is a register, or for `capacity` the capacities.
void compute(Register values, const float* operand, const score::Instruction& instruction);

// What is infinite becomes the largest float, and what is not a number 0.
void make_finite(Register values);

// The sum of two amounts as the nearest double, in whole units; or 0 if that is negative.
void to_units(double* units, const std::int64_t* first, const std::int64_t* second);

// counts += sign * bytes
void add_bytes(std::int32_t* counts, const std::uint8_t* bytes, std::int32_t sign);

// Of the values that have a bit.
float highest(std::span<const float> values, const std::uint64_t* bits);
// Clears the bits whose value is below `least`. False if none is left.
bool keep_from(std::uint64_t* bits, std::span<const float> values, float least);

// ---- For least-waste: see waste.hpp

inline constexpr std::size_t size_group = 16;

// Sizes of container. Each array has `count` elements, a multiple of size_group, and those of the
// other resources have that many for each resource in turn.
struct Sizes {
  std::size_t count;
  const float* amount;      // of the principal resource
  const float* per_amount;  // its reciprocal
  const float* per_idle;    // how many an idle device holds
  const float* other_need;
  const float* other_ratio;  // amount / need
};

// What a node has free.
struct Supply {
  float idle;                     // devices
  std::span<const float> pieces;  // the rest of the principal resource
  std::span<const float> others;
};

// The sum of weight * (room - stranding * stranded).
float worth(const Sizes& sizes, const Supply& supply, const float* weights, float stranding);
void add_room(const Sizes& sizes, const Supply& supply, float* sums);

}  // namespace berth::engine::arithmetic
