#pragma once

// A producer records containers with their rules as someone wrote them. Those must parse, since
// guards and the search for violations come from them, and are stored in canonical form.

#include <functional>

#include "table/description.hpp"

namespace berth::engine {

// The result is valid until the thread's next call. A replica costs no parsing. `levels` gives the
// names of the table's levels, and those that it has given under one `context` stay.
table::Description describe(const Allocation& allocation, std::uint64_t context,
                            const std::function<std::vector<std::string>()>& levels);

}  // namespace berth::engine
