#pragma once

// Compiles the part of CEL that device selectors use. Types are tested as a selector runs, since
// the API server has checked all that can be checked before.

#include <cstddef>
#include <functional>
#include <string_view>

#include "cel_values.hpp"

namespace berth::kube::cel {

inline constexpr std::size_t most_bytes = 10 << 10;  // This is the API server's limit too.
inline constexpr std::size_t most_depth = 100;
inline constexpr std::size_t most_pattern_size = 10'000;  // It is in RE2's instructions, for all.
// A function costs 1, and 1 for each byte that it is given. A pattern multiplies that by its size.
inline constexpr std::size_t most_cost = 1'000'000;

// A program returns a bool or a Fault.
using Program = std::function<Value(const Device&)>;

// This and the program throw an Error for what is past a limit, or is not CEL that Berth knows.
Program compile(std::string_view expression);

}  // namespace berth::kube::cel
