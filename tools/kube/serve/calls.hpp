#pragma once

// What kube-scheduler sends to an extender. JSON that is malformed or of the wrong shape throws
// ErrorCode::syntax.

#include <cstdint>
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

}  // namespace berth::kube
