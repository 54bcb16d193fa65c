#pragma once

#include <berth/status.hpp>

#include <cstddef>

#include "layout.hpp"

namespace berth::table {

// As Table::usage. It reads counts, not allocations.
Usage read_usage(const Snapshot& view, std::size_t most_tags);

}  // namespace berth::table
