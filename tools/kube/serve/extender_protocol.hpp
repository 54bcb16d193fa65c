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

// These are the arguments of `filter` and `prioritize`.
struct ExtenderArgs {
  Pod pod{};
  std::vector<std::string> nodes{};
  bool whole_nodes = false;               // The nodes came as objects, not as names.
  std::vector<std::string> node_texts{};  // Whole nodes keep their JSON here.
};

// A candidate is a node, with the pods that kube-scheduler would evict from it.
struct Candidate {
  std::string node{};
  std::vector<std::string> victim_uids{};
  std::int64_t budgets_broken = 0;
};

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
// This is the whole reply to `bind`, where empty is success, or to a `filter` with no answer yet.
std::string error_reply(std::string_view error);
// `candidates` are the nodes on which the evictions would make room.
std::string preempt_reply(std::span<const Candidate> candidates);

}  // namespace berth::kube
