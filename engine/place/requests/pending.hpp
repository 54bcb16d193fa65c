#pragma once

// Why each outstanding request has not been granted.

#include <berth/resource_request.hpp>

#include <string_view>
#include <vector>

#include "place/chooser.hpp"

namespace berth::engine {

// Of one application, or with no id of all. Each is judged as if it were served first.
std::vector<Pending> pending(Evaluator& evaluator, Chooser& chooser, const Snapshot& view,
                             std::string_view app);

}  // namespace berth::engine
