#pragma once

#include <cstdint>

namespace berth {

// Scrambles a number, or two: SplitMix64's finaliser. For tie-breaking, and for hashes that add up.
constexpr std::uint64_t mix(std::uint64_t value) {
  value += 0x9e37'79b9'7f4a'7c15;
  value = (value ^ (value >> 30)) * 0xbf58'476d'1ce4'e5b9;
  value = (value ^ (value >> 27)) * 0x94d0'49bb'1331'11eb;
  return value ^ (value >> 31);
}

constexpr std::uint64_t mix(std::uint64_t first, std::uint64_t second) {
  return mix(mix(first) + second);
}

}  // namespace berth
