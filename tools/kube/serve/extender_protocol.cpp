#include "extender_protocol.hpp"

#include "json_reader.hpp"
#include "json_writer.hpp"
#include "kube/model/objects.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

Pod read_pod(const JsonValue& root) {
  if (!root["Pod"]) root["Pod"].refuse("is missing");
  Pod pod;
  read_object(root["Pod"], ReadMode::annotations, pod);
  return pod;
}

std::string path_segment(const JsonValue& value) {
  std::string name = value.required_string();
  if (!is_object_name(name)) value.refuse("is not a Kubernetes name: " + quote(name));
  return name;
}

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

ExtenderArgs read_extender_args(std::string_view json) {
  simdjson::dom::parser parser;
  const JsonValue root = JsonValue::parse(parser, json);
  ExtenderArgs args{.pod = read_pod(root)};
  if (const JsonValue names = root["NodeNames"]) {
    for (const JsonValue& name : names.items()) args.nodes.push_back(name.required_string());
    return args;
  }
  if (!root["Nodes"]) root.refuse("has neither NodeNames nor Nodes");
  args.whole_nodes = true;
  for (const JsonValue& item : root["Nodes"]["items"].items()) {
    NodeObject node;
    read_object(item, ReadMode::annotations, node);
    args.nodes.push_back(std::move(node.name));
    args.node_texts.push_back(std::move(node.json));
  }
  return args;
}

Binding read_binding(std::string_view json) {
  simdjson::dom::parser parser;
  const JsonValue root = JsonValue::parse(parser, json);
  return {.pod = {.space = path_segment(root["PodNamespace"]),
                  .name = path_segment(root["PodName"]),
                  .uid = root["PodUID"].required_string()},
          .node = root["Node"].required_string()};
}

// With `nodeCacheCapable` the victims are UIDs, and without it whole pods.
PreemptionArgs read_preemption_args(std::string_view json) {
  simdjson::dom::parser parser;
  const JsonValue root = JsonValue::parse(parser, json);
  PreemptionArgs args{.pod = read_pod(root)};
  const bool is_whole = !root["NodeNameToMetaVictims"];
  for (const JsonValue& node :
       root[is_whole ? "NodeNameToVictims" : "NodeNameToMetaVictims"].members()) {
    Candidate candidate{.node = std::string(node.name()),
                        .budgets_broken = node["NumPDBViolations"].int64()};
    for (const JsonValue& victim : node["Pods"].items()) {
      candidate.victim_uids.push_back(
          (is_whole ? victim["metadata"]["uid"] : victim["UID"]).required_string());
    }
    args.candidates.push_back(std::move(candidate));
  }
  return args;
}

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
