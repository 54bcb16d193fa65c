#pragma once

#include "queues/rules.hpp"

#include <string>

namespace berth::queues {

// Checks the rules against the tree and against each other.
void lint(const Config& config, Findings& findings);

// Why the Capacity Scheduler would refuse to load a rule with this target; empty if it would not.
std::string load_fault(const QueueTree& tree, const Target& target);

}  // namespace berth::queues
