#include "volume_placement.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace berth::kube {
namespace {

bool any_needs_matching(std::span<const Pod* const> pods) {
  return std::ranges::any_of(pods, [](const Pod* pod) { return pod->volumes.need_matching(); });
}

// Returns an expression that holds wherever the terms do, or nothing. It is not the request's
// selector, since that also decides which domains count in a spread, and a volume must not.
std::string lowered(const NodeTerms& terms) {
  std::vector<std::string> alternatives;
  for (const Requirements& term : terms) {
    std::vector<std::string> tests;
    for (const auto& [key, test, values, is_field] : term) {
      if (test == Requirement::Test::in && !values.empty() && !values[0].empty())
        tests.push_back(fmt::format("{}=[{}]", key, fmt::join(values, ":")));
    }
    if (tests.empty()) return "";
    alternatives.push_back(fmt::format("AND({})", fmt::join(tests, ":")));
  }
  return terms.empty() ? "" : fmt::format("OR({})", fmt::join(alternatives, ":"));
}

// Lists the nodes that will do or those that will not, whichever are fewer.
std::string lowered(const NodesByRefusal& nodes) {
  std::vector<std::string_view> allowed{"-"};  // A list cannot be empty, and this names no node.
  std::vector<std::string_view> refused;
  for (const auto& [refusal, names] : nodes) {
    auto& list = refusal.empty() ? allowed : refused;
    list.insert(list.end(), names.begin(), names.end());
  }
  if (refused.empty()) return "";
  const bool lists_refused = refused.size() < allowed.size();
  return fmt::format("{}{}[{}]", node_name_label, lists_refused ? "!=" : "=",
                     fmt::join(lists_refused ? refused : allowed, ":"));
}

Request requiring(Request request, const std::string& constraint) {
  if (!constraint.empty())
    request.expression.append(request.expression.empty() ? "" : ":").append(constraint);
  return request;
}

class VolumeSearch {
 public:
  VolumeSearch(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
               const std::vector<Member>& members)
      : mirror_(mirror),
        scheduler_(scheduler),
        pods_(pods),
        given_(members),
        members_(members),
        refusals_(pods.size()) {
    for (std::size_t i = 0; i < pods.size(); ++i) {
      if (pods[i]->volumes.need_matching()) unheld_.push_back(i);
    }
  }

  // The first round is a guess, which may put a gang in a domain that lacks volumes, so it is taken
  // whole or not at all. In each later one at least one more pod settles, unless the cluster
  // changes.
  Outcome run(const Search& search) {
    constexpr std::size_t spare_rounds = 4;
    for (const std::size_t i : unheld_) keep_to_affinities(i);
    Outcome outcome = search(members_);
    if (outcome.placed() && hold(outcome).empty()) return outcome;
    release_volumes(mirror_, pods_);
    for (std::size_t round = 0; round < pods_.size() + spare_rounds; ++round) {
      for (const std::size_t i : unheld_) keep_to_allowed(i);
      outcome = search(members_);
      if (!outcome.placed()) break;
      unheld_ = hold(outcome);
      if (unheld_.empty()) return outcome;
    }
    release_volumes(mirror_, pods_);
    if (outcome.placed()) {
      throw Error(ErrorCode::conflict,
                  "its volumes keep refusing the node " + outcome.allocations[unheld_[0]].node);
    }
    explain_volumes(refusals_.at(outcome.failure->member), outcome.failure->explanation);
    return outcome;
  }

 private:
  void keep_to_affinities(std::size_t i) {
    Request request = members_[i].request.request();
    mirror_.with_volumes([&](const VolumeLedger& ledger) {
      for (const NodeTerms& terms : VolumeFilter(ledger, *pods_[i]).affinities())
        request = requiring(std::move(request), lowered(terms));
    });
    members_[i].request = scheduler_.prepare_cached(request);
  }

  void keep_to_allowed(std::size_t i) {
    members_[i] = given_[i];
    refusals_[i] = keep_to_volumes(mirror_, scheduler_, *pods_[i], members_[i]);
  }

  // Pins the pods whose volumes accept their nodes, and returns the others.
  std::vector<std::size_t> hold(const Outcome& outcome) {
    std::vector<std::size_t> refused;
    for (const std::size_t i : unheld_) {
      const std::string& node = outcome.allocations[i].node;
      const bool is_held = hold_volumes(mirror_, *pods_[i], node).empty();
      is_held ? void(members_[i].node = node) : refused.push_back(i);
    }
    return refused;
  }

  Mirror& mirror_;
  Scheduler& scheduler_;
  std::span<const Pod* const> pods_;
  const std::vector<Member>& given_;
  std::vector<Member> members_;
  std::vector<NodesByRefusal> refusals_;
  std::vector<std::size_t> unheld_;
};

}  // namespace

NodesByRefusal keep_to_volumes(Mirror& mirror, Scheduler& scheduler, const Pod& pod,
                               Member& member) {
  if (!pod.volumes.need_matching()) return {};
  NodesByRefusal nodes = mirror.with_volumes(
      [&](const VolumeLedger& ledger) { return VolumeFilter(ledger, pod).match_all(); });
  member.request = scheduler.prepare(requiring(member.request.request(), lowered(nodes)));
  nodes.erase("");
  return nodes;
}

void explain_volumes(const NodesByRefusal& refusals, Explanation& explanation) {
  if (refusals.empty()) return;
  std::erase_if(explanation.reasons, [](const Reason& each) {
    return each.constraint.find(node_name_label) != std::string::npos;
  });
  for (const auto& [refusal, nodes] : refusals) {
    const Observation seen{.holds = std::ranges::count(nodes, explanation.node) == 0};
    explanation.reasons.push_back({.constraint = refusal,
                                   .rejected = nodes.size(),
                                   .on_node = seen,
                                   .subject = std::string(volume_prefix)});
  }
}

Outcome match_volumes(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                      const std::vector<Member>& members, const Search& search) {
  if (!any_needs_matching(pods)) return search(members);
  release_volumes(mirror, pods);
  return VolumeSearch(mirror, scheduler, pods, members).run(search);
}

std::string hold_volumes(Mirror& mirror, const Pod& pod, const std::string& node) {
  if (!pod.volumes.need_matching()) return "";
  return mirror.with_volumes([&](VolumeLedger& ledger) {
    if (ledger.knows(pod.id)) return std::string();
    VolumeMatch match = VolumeFilter(ledger, pod).match(node);
    if (match.refusal.empty()) ledger.hold(pod, node, std::move(match.choices));
    return match.refusal;
  });
}

void release_volumes(Mirror& mirror, std::span<const Pod* const> pods) {
  mirror.with_volumes([&](VolumeLedger& ledger) {
    for (const Pod* pod : pods) ledger.release(pod->id);
  });
}

Outcome place_pods(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                   std::vector<Member> members, const PlaceOptions& options) {
  if (!any_needs_matching(pods)) return scheduler.place(members, options);
  PlaceOptions trial = options;
  trial.dry_run = true;
  Outcome outcome = match_volumes(mirror, scheduler, pods, members,
                                  [&](const auto& kept) { return scheduler.place(kept, trial); });
  if (!outcome.placed()) return outcome;
  for (std::size_t i = 0; i < members.size(); ++i) members[i].node = outcome.allocations[i].node;
  outcome = scheduler.place(members, options);
  if (!outcome.placed()) release_volumes(mirror, pods);
  return outcome;
}

}  // namespace berth::kube
