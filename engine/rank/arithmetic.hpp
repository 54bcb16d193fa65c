#pragma once

// The inner loops of ranking are compiled for every instruction set and chosen at run time. Like
// scan/kernels.hpp they need no alignment, and are safe on any bytes. Each works on one tile.

#include "score/bytecode.hpp"

namespace berth::engine::arithmetic {

// Few of a tile's nodes are usually still in the running, so only the groups of eight slots that
// have one are computed. The values of the others are left as they are.
struct Register {
  float* values;         // There is one for each slot.
  std::uint64_t groups;  // There is a bit for each group.
};

// What is free is the sum of two amounts in thousandths, or 0 if that is negative.
struct Amounts {
  const std::int64_t* first;
  const std::int64_t* second;  // This is null if it would be all zeros.
};

inline constexpr std::size_t size_group = 16;

// Least-waste weighs these sizes of container. Each array has `count` elements, a multiple of
// size_group, and those of the other resources have that many for each resource in turn.
struct Sizes {
  std::size_t count;
  const float* amount;      // How much of the principal resource each size needs.
  const float* per_amount;  // 1 / amount
  const float* per_idle;    // How many containers an idle device holds.
  const float* other_need;
  const float* other_ratio;  // amount / need
};

// A supply is what one node has free.
struct Supply {
  float idle;                     // The number of idle devices.
  std::span<const float> pieces;  // What else is free of the principal resource.
  std::span<const float> others;
};

struct Kernels {
  // Returns a bit for each group that has one of `bits`.
  std::uint64_t (*groups_of)(const std::uint64_t* bits);

  // Each of these carries out an instruction on its register.
  void (*load_amounts)(Register target, Amounts amounts, const score::Instruction& instruction);
  void (*load_counts)(Register target, const std::int32_t* counts,
                      const score::Instruction& instruction);
  void (*load_bits)(Register target, const std::uint64_t* bits,
                    const score::Instruction& instruction);
  // Carries out any other instruction. `operand` is a register, or for `capacity` the capacities.
  void (*compute)(Register target, const float* operand, const score::Instruction& instruction);
  // Carries out `free` and `divide` in one pass, where the divisor is a capacity.
  void (*load_fraction)(Register target, Amounts amounts, const float* capacities,
                        const score::Instruction& free, const score::Instruction& divide);

  // Makes scores finite: an infinity becomes the largest float, and a NaN becomes 0. The next two
  // functions read values in that way by themselves.
  void (*make_finite)(Register target);
  // Returns the highest of the values that have a bit.
  float (*highest)(Register scores, const std::uint64_t* bits);
  // Moves to `above` the bits whose value is above `level`, and clears those whose value is below.
  void (*split)(Register scores, float level, std::uint64_t* bits, std::uint64_t* above);

  // Converts each sum of two amounts to whole units, as the nearest double, or to 0 if negative.
  void (*to_units)(double* units, const std::int64_t* first, const std::int64_t* second);

  // Adds sign * bytes to the counts.
  void (*add_bytes)(std::int32_t* counts, const std::uint8_t* bytes, std::int32_t sign);

  // Returns the sum over the sizes of weight * (room - stranding * stranded). See waste.hpp.
  float (*worth)(const Sizes& sizes, const Supply& supply, const float* weights, float stranding);
  void (*add_room)(const Sizes& sizes, const Supply& supply, float* sums);
};

const Kernels* best_kernels();
inline const Kernels* kernels = best_kernels();

}  // namespace berth::engine::arithmetic
