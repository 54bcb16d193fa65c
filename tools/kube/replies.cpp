#include "replies.hpp"

#include "json_text.hpp"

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
std::string reply(const Offer& offer, std::span<const std::size_t> passed, Json fields) {
  if (!offer.whole_nodes) {
    Json& names = fields["NodeNames"] = Json::array();
    for (const std::size_t node : passed) names.push_back(offer.nodes[node]);
    return text_of(fields);
  }
  std::string text = R"({"Nodes":{"items":[)";
  for (const std::size_t node : passed) {
    text.append(node == passed.front() ? "" : ",").append(offer.node_texts[node]);
  }
  return text.append("]},").append(text_of(fields), 1);
}

}  // namespace

std::string filter_reply(const Offer& offer, std::span<const std::string> objections) {
  std::vector<std::size_t> passed;
  Json failed = Json::object();
  for (std::size_t node = 0; node < offer.nodes.size(); ++node) {
    if (objections[node].empty()) {
      passed.push_back(node);
    } else {
      failed[offer.nodes[node]] = signed_reason(objections[node]);
    }
  }
  return reply(offer, passed, {{"FailedNodes", std::move(failed)}});
}

std::string unschedulable_reply(const Offer& offer, std::string_view why) {
  Json failed = Json::object();
  for (const std::string& node : offer.nodes) failed[node] = signed_reason(why);
  return reply(offer, {}, {{"FailedAndUnresolvableNodes", std::move(failed)}});
}

std::string prioritize_reply(const Offer& offer, std::span<const int> scores) {
  Json hosts = Json::array();
  for (std::size_t node = 0; node < offer.nodes.size(); ++node) {
    Json& host = hosts.emplace_back();
    host["Host"] = offer.nodes[node];
    host["Score"] = scores[node];
  }
  return text_of(hosts);
}

std::string error_reply(std::string_view error) {
  return text_of({{"Error", error.empty() ? std::string() : signed_reason(error)}});
}

std::string preempt_reply(std::span<const Candidate> candidates) {
  Json nodes = Json::object();
  for (const Candidate& candidate : candidates) {
    Json pods = Json::array();
    for (const std::string& uid : candidate.victim_uids) pods.push_back({{"UID", uid}});
    nodes[candidate.node] = {{"Pods", std::move(pods)},
                             {"NumPDBViolations", candidate.budgets_broken}};
  }
  return text_of({{"NodeNameToMetaVictims", std::move(nodes)}});
}

}  // namespace berth::kube
