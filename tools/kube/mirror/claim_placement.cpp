#include "claim_placement.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string_view>
#include <utility>

namespace berth::kube {
namespace {

bool any_needs_matching(const Mirror& mirror, std::span<const Pod* const> pods) {
  return std::ranges::any_of(pods, [&](const Pod* pod) { return mirror.need_matching(*pod); });
}

// Returns an expression that holds wherever the terms do, or nothing. It is not the request's
// selector, since that also decides which domains count in a spread, and a claim must not.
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
    auto& list = refusal.text.empty() ? allowed : refused;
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

// A selector's error on a node that passes every other rule refuses all the nodes that would do.
void spread_errors(Scheduler& scheduler, const Member& member, NodesByRefusal& nodes) {
  for (auto& [refusal, names] : nodes) {
    if (refusal.subject != device_error_subject) continue;
    const auto objections = scheduler.objections(member.request, names);
    if (std::ranges::all_of(objections, [](const auto& each) { return each.has_value(); }))
      continue;
    if (const auto allowed = nodes.extract(Refusal()))
      names.insert(names.end(), allowed.mapped().begin(), allowed.mapped().end());
  }
}

class ClaimSearch {
 public:
  ClaimSearch(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
              const std::vector<Member>& members)
      : mirror_(mirror),
        scheduler_(scheduler),
        pods_(pods),
        given_(members),
        members_(members),
        refusals_(pods.size()) {
    for (std::size_t i = 0; i < pods.size(); ++i) {
      if (mirror.need_matching(*pods[i])) unheld_.push_back(i);
    }
  }

  // The first round is a guess, which may put a gang in a domain that cannot serve it, so it is
  // taken whole or not at all. In each later one at least one more pod settles, unless the cluster
  // changes.
  Outcome run(const Search& search) {
    constexpr std::size_t spare_rounds = 4;
    for (const std::size_t i : unheld_) keep_to_affinities(i);
    Outcome outcome = search(members_);
    if (outcome.placed() && hold(outcome).empty()) return outcome;
    release_claims(mirror_, pods_);
    for (std::size_t round = 0; round < pods_.size() + spare_rounds; ++round) {
      for (const std::size_t i : unheld_) keep_to_allowed(i);
      outcome = search(members_);
      if (!outcome.placed()) break;
      unheld_ = hold(outcome);
      if (unheld_.empty()) return outcome;
    }
    release_claims(mirror_, pods_);
    if (outcome.placed()) {
      throw Error(ErrorCode::conflict,
                  "its claims keep refusing the node " + outcome.allocations[unheld_[0]].node);
    }
    explain_claims(refusals_.at(outcome.failure->member), outcome.failure->explanation);
    return outcome;
  }

 private:
  void keep_to_affinities(std::size_t i) {
    Request request = members_[i].request.request();
    mirror_.with_claims([&](const ClaimLedger& ledger) {
      for (const NodeTerms& terms : ledger.affinities(*pods_[i]))
        request = requiring(std::move(request), lowered(terms));
    });
    members_[i].request = scheduler_.prepare_cached(request);
  }

  void keep_to_allowed(std::size_t i) {
    members_[i] = given_[i];
    refusals_[i] = keep_to_claims(mirror_, scheduler_, *pods_[i], members_[i]);
  }

  // Pins the pods whose claims accept their nodes, and returns the others.
  std::vector<std::size_t> hold(const Outcome& outcome) {
    std::vector<std::size_t> refused;
    for (const std::size_t i : unheld_) {
      const std::string& node = outcome.allocations[i].node;
      const bool is_held = hold_claims(mirror_, *pods_[i], node).empty();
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

NodesByRefusal keep_to_claims(Mirror& mirror, Scheduler& scheduler, const Pod& pod,
                              Member& member) {
  if (!mirror.need_matching(pod)) return {};
  NodesByRefusal nodes =
      mirror.with_claims([&](const ClaimLedger& ledger) { return ledger.match_all(pod); });
  spread_errors(scheduler, member, nodes);
  member.request = scheduler.prepare(requiring(member.request.request(), lowered(nodes)));
  nodes.erase(Refusal());
  return nodes;
}

void explain_claims(const NodesByRefusal& refusals, Explanation& explanation) {
  if (refusals.empty()) return;
  std::erase_if(explanation.reasons, [](const Reason& each) {
    return each.constraint.find(node_name_label) != std::string::npos;
  });
  for (const auto& [refusal, nodes] : refusals) {
    const Observation seen{.holds = std::ranges::count(nodes, explanation.node) == 0};
    explanation.reasons.push_back({.constraint = refusal.text,
                                   .rejected = nodes.size(),
                                   .on_node = seen,
                                   .subject = std::string(refusal.subject)});
  }
}

std::string unchecked_in(const Explanation& explanation) {
  const auto& reasons = explanation.reasons;
  const auto found = std::ranges::find(reasons, device_unknown_subject, &Reason::subject);
  return found == reasons.end() ? "" : found->constraint.substr(unchecked_words.size());
}

Outcome match_claims(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                     const std::vector<Member>& members, const std::string& within,
                     const Search& search) {
  if (!any_needs_matching(mirror, pods)) return search(members);
  release_claims(mirror, pods);
  Outcome outcome = ClaimSearch(mirror, scheduler, pods, members).run(search);
  if (outcome.placed() || within.empty()) return outcome;
  // The table cannot count devices, so it may have chosen a domain that has some, but too few.
  const NodesByRefusal domains = mirror.match_domains(pods, within);
  if (domains.size() < 2) return outcome;
  std::vector<Member> kept = members;
  for (Member& each : kept)
    each.request = scheduler.prepare_cached(requiring(each.request.request(), lowered(domains)));
  Outcome second = ClaimSearch(mirror, scheduler, pods, kept).run(search);
  return second.placed() ? second : outcome;
}

std::string hold_claims(Mirror& mirror, const Pod& pod, const std::string& node) {
  return mirror.with_claims([&](ClaimLedger& ledger) { return ledger.hold(pod, node); });
}

void release_claims(Mirror& mirror, std::span<const Pod* const> pods) {
  mirror.with_claims([&](ClaimLedger& ledger) {
    for (const Pod* pod : pods) ledger.release(pod->id);
  });
}

Outcome place_pods(Mirror& mirror, Scheduler& scheduler, std::span<const Pod* const> pods,
                   std::vector<Member> members, const PlaceOptions& options) {
  if (!any_needs_matching(mirror, pods)) return scheduler.place(members, options);
  PlaceOptions trial = options;
  trial.dry_run = true;
  Outcome outcome = match_claims(mirror, scheduler, pods, members, options.within,
                                 [&](const auto& kept) { return scheduler.place(kept, trial); });
  if (!outcome.placed()) return outcome;
  for (std::size_t i = 0; i < members.size(); ++i) members[i].node = outcome.allocations[i].node;
  outcome = scheduler.place(members, options);
  if (!outcome.placed()) release_claims(mirror, pods);
  return outcome;
}

}  // namespace berth::kube
