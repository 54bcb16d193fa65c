#pragma once

// Finds nodes for a whole gang, on a draft of the table.
//
// It goes depth first, and its first descent is the greedy one, which costs what the single
// placements would. Only at a dead end does it do more: it looks for a proof that the gang is
// hopeless, and then takes choices back, passing over states that it has seen, nodes that are
// interchangeable with one that failed, and states that are provably hopeless. None of that loses a
// solution, so running out of choices is a proof too.

#include <berth/answer.hpp>

#include <cstddef>
#include <span>
#include <variant>
#include <vector>

#include "chooser.hpp"
#include "gang.hpp"
#include "store/draft.hpp"

namespace berth::engine {

// The containers in an order in which each passes, or why there is none.
using Finding = std::variant<std::vector<Step>, Failure>;

// The queries are refreshed. `budget` bounds the steps after the first dead end. Afterwards the
// draft has some of the gang on it.
Finding search(Evaluator& evaluator, Chooser& chooser, store::Draft& draft,
               std::span<const Want> wants, std::size_t budget);

}  // namespace berth::engine
