#pragma once

#include <span>
#include <string>
#include <string_view>

namespace berth {

// ": did you mean 'memory'?", or nothing if none of `known` is like the name.
std::string did_you_mean(std::string_view name, std::span<const std::string> known);

}  // namespace berth
