#pragma once

// The node labels and the state of the Capacity Scheduler's queues. A queue takes them from its own
// properties, from a template if it is created, and otherwise from its parent.

#include "queues/properties.hpp"

namespace berth::queues {

// How many levels of queues may be created below `path`.
std::size_t creation_depth(Properties& properties, std::string_view path);

// Gives settings to the declared queues of `tree`, and to all that it could create.
void read_settings(Properties& properties, QueueTree& tree, const Origin& file, Findings& findings);

}  // namespace berth::queues
