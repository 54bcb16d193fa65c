#pragma once

#include <berth/error.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace berth::tools {

// Reads "90s", "2h" or "1h30m".
inline std::chrono::milliseconds duration_in(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, std::int64_t>, 5> units{
      {{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}}};
  std::chrono::milliseconds total{0};
  std::string_view rest = text;
  do {
    std::uint32_t count = 0;
    const auto [end, error] = std::from_chars(rest.begin(), rest.end(), count);
    rest = {end, rest.end()};
    const auto* unit =
        std::ranges::find_if(units, [&](const auto& each) { return rest.starts_with(each.first); });
    if (error != std::errc() || unit == units.end())
      throw Error(ErrorCode::invalid_argument, "'" + text + "' is not like 90s, 2h, 1h30m or 7d");
    total += std::chrono::milliseconds(count * unit->second);
    if (total > std::chrono::years(100))
      throw Error(ErrorCode::invalid_argument, "it is more than a hundred years");
    rest.remove_prefix(unit->first.size());
  } while (!rest.empty());
  return total;
}

}  // namespace berth::tools
