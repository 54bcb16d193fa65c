#pragma once

// Telling a repeated placement from a new one, by its ids.

#include <berth/answer.hpp>
#include <berth/request.hpp>

#include <optional>
#include <span>

#include "gang.hpp"

namespace berth::engine {

// The answer to an earlier call with the same ids, if there was one. What it evicted is what of
// `evict` is gone or replaced, and the victims that it recorded. ErrorCode::conflict if the ids are
// in use, and not by just this placement.
std::optional<Outcome> first_answer(Evaluator& evaluator, const Snapshot& view,
                                    std::span<const Want> wants, const PlaceOptions& options);

}  // namespace berth::engine
