#pragma once

// These checks find what is invalid in an `ask`, and what in it can never be granted.

#include <berth/resource_request.hpp>

#include <span>

#include "store/snapshot.hpp"

namespace berth::engine {

struct CheckedAsk {
  std::vector<ResourceRequest> entries;  // The entries in the form that is stored.
  std::vector<std::string> warnings;     // These are about the requests as the ask will leave them.
};

// Throws an Error that names the first bad entry.
CheckedAsk check_ask(const store::Snapshot& view, std::string_view app,
                     std::span<const ResourceRequest> entries);

}  // namespace berth::engine
