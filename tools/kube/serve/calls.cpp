#include "calls.hpp"

#include "json_reader.hpp"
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

}  // namespace berth::kube
