#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "formula.hpp"

namespace berth::score {

inline constexpr auto function_names = std::to_array<std::pair<Kind, std::string_view>>({
    {Kind::free, "free"},
    {Kind::capacity, "capacity"},
    {Kind::need, "need"},
    {Kind::count, "count"},
    {Kind::holds, "holds"},
    {Kind::min, "min"},
    {Kind::max, "max"},
    {Kind::abs, "abs"},
});

}  // namespace berth::score
