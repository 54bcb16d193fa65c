#pragma once

// This search keeps a gang together. It finds one domain by a loop, not by deeper backtracking: a
// count drops the domains that cannot hold the gang, and the rest are searched in turn.

#include "search.hpp"

namespace berth::engine {

// This says how close together a placement wants its gang.
struct Closeness {
  std::optional<Scope> within{};
  std::vector<Scope> compact{};  // the narrowest first
};

// This says which failures get more than their `why`. That takes one more descent, which may place
// a gang on which the search had given up.
enum class Explain : std::uint8_t { never, after_giving_up, always };

// The search must not have run. `budget` is in steps, each of work_per_step.
Finding search_domains(Search& search, const Closeness& closeness, std::size_t budget,
                       Explain explain);

// Places a gang. Where members have a `min_count`, a few searches find how many of each fit, and
// the first members grow first. The queries must be refreshed, and the least gang within the
// quotas. `budget` is in steps. Afterwards the trial has some of the gang on it.
Finding find_gang(Evaluator& evaluator, Chooser& chooser, Trial& trial,
                  std::span<const Member> members, const Closeness& closeness, std::size_t budget);

}  // namespace berth::engine
