#include "replies.hpp"

#include "json_writer.hpp"

namespace berth::kube {
namespace {

// A reason quotes the pod's own text, and is repeated for thousands of nodes.
constexpr std::size_t reason_bytes = 512;

// Among kube-scheduler's own reasons, ours say whose they are.
std::string signed_reason(std::string_view why) {
  return std::string("berth: ")
      .append(why.substr(0, reason_bytes))
      .append(why.size() > reason_bytes ? "..." : "");
}

// Nodes go back in the form in which they came. Whole ones are JSON already, and are spliced in.
std::string reply(const ExtenderArgs& args, std::span<const std::size_t> passed,
                  JsonWriter fields) {
  if (!args.whole_nodes) {
    std::vector<std::string_view> names;
    for (const std::size_t node : passed) names.push_back(args.nodes[node]);
    return fields.field("NodeNames", names).line();
  }
  std::string text = R"({"Nodes":{"items":[)";
  for (const std::size_t node : passed) {
    text.append(node == passed.front() ? "" : ",").append(args.node_texts[node]);
  }
  return text.append("]},").append(fields.line(), 1);
}

}  // namespace

std::string filter_reply(const ExtenderArgs& args, std::span<const std::string> objections) {
  std::vector<std::size_t> passed;
  JsonWriter failed;
  for (std::size_t node = 0; node < args.nodes.size(); ++node) {
    if (objections[node].empty()) {
      passed.push_back(node);
    } else {
      failed.field(args.nodes[node], signed_reason(objections[node]));
    }
  }
  return reply(args, passed, json_object("FailedNodes", failed));
}

std::string unschedulable_reply(const ExtenderArgs& args, std::string_view why) {
  JsonWriter failed;
  for (const std::string& node : args.nodes) failed.field(node, signed_reason(why));
  return reply(args, {}, json_object("FailedAndUnresolvableNodes", failed));
}

std::string prioritize_reply(const ExtenderArgs& args, std::span<const int> scores) {
  std::string list = "[";
  for (std::size_t node = 0; node < args.nodes.size(); ++node) {
    list.append(node == 0 ? "" : ",")
        .append(json_object("Host", args.nodes[node], "Score", scores[node]).line());
  }
  return list + ']';
}

std::string error_reply(std::string_view error) {
  return json_object("Error", error.empty() ? std::string() : signed_reason(error)).line();
}

std::string preempt_reply(std::span<const Candidate> candidates) {
  JsonWriter nodes;
  for (const Candidate& candidate : candidates) {
    std::vector<JsonWriter> pods;
    pods.reserve(candidate.victim_uids.size());
    for (const std::string& uid : candidate.victim_uids) pods.push_back(json_object("UID", uid));
    nodes.field(candidate.node,
                json_object("Pods", pods, "NumPDBViolations", candidate.budgets_broken));
  }
  return json_object("NodeNameToMetaVictims", nodes).line();
}

}  // namespace berth::kube
