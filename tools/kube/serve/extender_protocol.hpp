#pragma once

// Reads what kube-scheduler sends to an extender, and writes the replies. JSON that is malformed or
// of the wrong shape throws ErrorCode::syntax.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kube/client/writes.hpp"

namespace berth::kube {

// The arguments of `filter` and `prioritize`.
struct ExtenderArgs {
  Pod pod{};
  std::vector<std::string> nodes{};
  bool whole_nodes = false;               // and not just their names
  std::vector<std::string> node_texts{};  // their JSON, if so
};

// The pods that kube-scheduler would evict from one node.
struct Candidate {
  std::string node{};
  std::vector<std::string> victim_uids{};
  std::int64_t budgets_broken = 0;
};

// The arguments of `preempt`.
struct PreemptionArgs {
  Pod pod{};
  std::vector<Candidate> candidates{};
};

ExtenderArgs read_extender_args(std::string_view json);
Binding read_binding(std::string_view json);
PreemptionArgs read_preemption_args(std::string_view json);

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
