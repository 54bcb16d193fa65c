#pragma once

// These functions move what already runs. A drain or a rebalance is planned whole on a draft,
// outside the lock, so a dry run is that plan. It is then committed a few moves at a time, each
// tested again if another process has written meanwhile. If some no longer hold, what is left is
// planned afresh.

#include <berth/answer.hpp>

#include "chooser.hpp"
#include "table/shared_table.hpp"

namespace berth::engine {

Outcome move_container(Runner& runner, table::SharedTable& table, Chooser& chooser,
                       std::string_view id, const MoveOptions& options);
Moves drain(Runner& runner, table::SharedTable& table, const DrainOptions& options,
            std::size_t search_budget);
Moves rebalance(Runner& runner, table::SharedTable& table, const RebalanceOptions& options);

}  // namespace berth::engine
