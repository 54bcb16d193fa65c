#pragma once

// The JSON with which an extender answers kube-scheduler.

#include <span>
#include <string>
#include <string_view>

#include "calls.hpp"

namespace berth::kube {

// `objections` has one for each offered node, empty where it passes.
std::string filter_reply(const ExtenderArgs& args, std::span<const std::string> objections);
// No node passes, and evicting other pods would not help.
std::string unschedulable_reply(const ExtenderArgs& args, std::string_view why);
// `scores` has one for each offered node.
std::string prioritize_reply(const ExtenderArgs& args, std::span<const int> scores);
// The whole reply to `bind`, where empty is success, or to a `filter` that has no answer yet.
std::string error_reply(std::string_view error);
// The nodes on which the evictions would make room.
std::string preempt_reply(std::span<const Candidate> candidates);

}  // namespace berth::kube
