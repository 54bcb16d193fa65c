#pragma once

#include <berth/cluster.hpp>
#include <berth/queues.hpp>

#include "queues/rules.hpp"

#include <cstdint>

namespace berth::queues {

enum class Trace : std::uint8_t { off, on };

// Runs the rules, then does what the scheduler would with their answer. Creates nothing: where the
// result says `creates`, QueueTree::create will succeed.
QueueResolution resolve(const Config& config, const Application& application, Trace trace);

// Where a Fair Scheduler rule takes `name` to be.
std::string under_root(std::string_view name);

}  // namespace berth::queues
