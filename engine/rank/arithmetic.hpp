#pragma once

// The inner loops of ranking, compiled for every instruction set and chosen at run time. Like
// scan/kernels.hpp they need no alignment, and are safe on any bytes. Each works on one tile.

#include <cstddef>
#include <cstdint>
#include <span>

#include "score/bytecode.hpp"

namespace berth::engine::arithmetic {

// Few of a tile's nodes are usually still in the running, so only the groups of eight slots that
// have one are computed. The values of the others are left as they are.
struct Register {
  float* values;         // There is one for each slot.
  std::uint64_t groups;  // There is a bit for each group.
};

// Returns a bit for each group that has one of `bits`.
std::uint64_t groups_of(const std::uint64_t* bits);

// What is free is the sum of two amounts in thousandths, or 0 if that is negative.
struct Amounts {
  const std::int64_t* first;
  const std::int64_t* second;  // It is null if it is all zeros.
};

// Each of these carries out an instruction on its register.
void load_amounts(Register target, Amounts amounts, const score::Instruction& instruction);
void load_counts(Register target, const std::int32_t* counts,
                 const score::Instruction& instruction);
void load_bits(Register target, const std::uint64_t* bits, const score::Instruction& instruction);
// This takes any other. `operand` is a register, or for `capacity` the capacities.
void compute(Register target, const float* operand, const score::Instruction& instruction);
// Carries out `free` and `divide` in one pass, where the divisor is a capacity.
void load_fraction(Register target, Amounts amounts, const float* capacities,
                   const score::Instruction& free, const score::Instruction& divide);

// A score is always finite: what is infinite is the largest float, and what is not a number is 0.
// The two functions that follow this one read values so without its help.
void make_finite(Register target);
// Returns the highest of the values that have a bit.
float highest(Register scores, const std::uint64_t* bits);
// Moves to `above` the bits whose value is above `level`, and clears those whose value is below.
void split(Register scores, float level, std::uint64_t* bits, std::uint64_t* above);

// The sum of two amounts as the nearest double, in whole units; or 0 if that is negative.
void to_units(double* units, const std::int64_t* first, const std::int64_t* second);

// counts += sign * bytes
void add_bytes(std::int32_t* counts, const std::uint8_t* bytes, std::int32_t sign);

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
