#pragma once

// How values are spelled on the wire, for decoder and encoder alike.

#include <array>
#include <cstdint>
#include <string_view>

namespace berth::wire {

// Some 270 years, so that every time is also a count of nanoseconds in 64 bits.
inline constexpr std::int64_t latest_ms = 8'500'000'000'000;

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 3> locality_names{"NODE_LOCAL", "RACK_LOCAL",
                                                                "OFF_SWITCH"};
inline constexpr std::array<std::string_view, 4> strategy_names{"first-fit", "pack", "balance",
                                                                "least-waste"};
inline constexpr std::array<std::string_view, 2> victim_order_names{"fewest", "kubernetes"};
inline constexpr std::array<std::string_view, 2> goal_names{"violations", "pack"};
inline constexpr std::array<std::string_view, 2> policy_names{"Honor", "Ignore"};
inline constexpr std::array<std::string_view, 2> operator_names{"Equal", "Exists"};
inline constexpr std::array<std::string_view, 2> execution_names{"GUARANTEED", "OPPORTUNISTIC"};

// The library takes both kinds of selector as text. On the wire one is a string and one an object.
inline bool is_json_selector(std::string_view selector) {
  const auto first = selector.find_first_not_of(" \t\r\n\f\v");
  return first != std::string_view::npos && selector[first] == '{';
}

}  // namespace berth::wire
