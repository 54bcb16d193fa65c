#pragma once

#include <berth/queues.hpp>

#include "queues/rules.hpp"

namespace berth::queues {

// The rules as Hadoop's JSON. Over the same tree, and with the flag that a warning about no one
// rule asks for, they give the same final answer wherever no rule that was tried has a warning.
QueueConversion convert(const Config& config);

}  // namespace berth::queues
