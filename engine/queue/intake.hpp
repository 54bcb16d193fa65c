#pragma once

// What an `ask` may say, and what in it can never be granted.

#include <berth/resource_request.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/snapshot.hpp"

namespace berth::engine {

struct CheckedAsk {
  std::vector<ResourceRequest> entries;  // in the form that is stored
  std::vector<std::string> warnings;     // about the requests as they will be after it
};

// Throws an Error that names the first bad entry.
CheckedAsk check_ask(const store::Snapshot& view, std::string_view app,
                     std::span<const ResourceRequest> entries);

}  // namespace berth::engine
