// Finds places for pods whose claims have a say. The table proposes its best node among those that
// reach what the claims have already. Only if they refuse that node are they tried on all.

#include <fmt/ranges.h>

#include "prepared_pods.hpp"

namespace berth::kube {
namespace {

using Positions = std::vector<std::size_t>;

Positions pods_with_claims(const PreparedPods& prepared) {
  Positions found;
  for (std::size_t i = 0; i < prepared.pods.size(); ++i) {
    if (prepared.mirror.claims()->need_matching(*prepared.pods[i])) found.push_back(i);
  }
  return found;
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

void keep_to_affinities(const PreparedPods& prepared, const Pod& pod, Member& member) {
  Request request = member.request.request();
  const std::vector<NodeTerms> affinities = prepared.mirror.claims()->affinities(pod);
  for (const NodeTerms& terms : affinities) request = requiring(std::move(request), lowered(terms));
  member.request = prepared.scheduler.prepare_cached(request);
}

// The first round is a guess, which may put a gang in a domain that cannot serve it, so it is taken
// whole or not at all. In each later one at least one more pod settles, unless the cluster changes.
Outcome search_in_rounds(const PreparedPods& prepared, const std::vector<Member>& given,
                         const PreparedPods::Search& search) {
  constexpr std::size_t spare_rounds = 4;
  std::vector<Member> members = given;
  Positions unheld = pods_with_claims(prepared);
  // Pins the pods whose claims accept their nodes, and returns the others.
  const auto hold = [&](const Outcome& outcome) {
    Positions refused;
    for (const std::size_t i : unheld) {
      const std::string& node = outcome.allocations[i].node;
      const bool is_held = prepared.mirror.claims()->hold(*prepared.pods[i], node).empty();
      is_held ? void(members[i].node = node) : refused.push_back(i);
    }
    return refused;
  };
  for (const std::size_t i : unheld) keep_to_affinities(prepared, *prepared.pods[i], members[i]);
  Outcome outcome = search(members);
  if (outcome.placed() && hold(outcome).empty()) return outcome;
  prepared.release_claims();
  std::vector<NodesByRefusal> refusals(members.size());
  for (std::size_t round = 0; round < members.size() + spare_rounds; ++round) {
    for (const std::size_t i : unheld) {
      members[i] = given[i];
      refusals[i] = prepared.keep_to_claims(*prepared.pods[i], members[i]);
    }
    outcome = search(members);
    if (!outcome.placed()) break;
    unheld = hold(outcome);
    if (unheld.empty()) return outcome;
  }
  prepared.release_claims();
  if (outcome.placed()) {
    throw Error(ErrorCode::conflict,
                "its claims keep refusing the node " + outcome.allocations[unheld[0]].node);
  }
  explain_claims(refusals.at(outcome.failure->member), outcome.failure->explanation);
  return outcome;
}

}  // namespace

NodesByRefusal PreparedPods::keep_to_claims(const Pod& pod, Member& member) const {
  if (!mirror.claims()->need_matching(pod)) return {};
  NodesByRefusal nodes = mirror.claims()->match_all(pod);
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

Outcome PreparedPods::match_claims(const Search& search) const {
  if (pods_with_claims(*this).empty()) return search(members);
  release_claims();
  Outcome outcome = search_in_rounds(*this, members, search);
  if (outcome.placed() || options.within.empty()) return outcome;
  // The table cannot count devices, so it may have chosen a domain that has some, but too few.
  const NodesByRefusal domains = mirror.match_domains(pods, options.within);
  if (domains.size() < 2) return outcome;
  std::vector<Member> kept = members;
  for (Member& each : kept)
    each.request = scheduler.prepare_cached(requiring(each.request.request(), lowered(domains)));
  Outcome second = search_in_rounds(*this, kept, search);
  return second.placed() ? second : outcome;
}

void PreparedPods::release_claims() const {
  const auto claims = mirror.claims();
  for (const Pod* pod : pods) claims->release(pod->id);
}

Outcome PreparedPods::place() const {
  if (pods_with_claims(*this).empty()) return scheduler.place(members, options);
  PlaceOptions trial = options;
  trial.dry_run = true;
  Outcome outcome = match_claims([&](const auto& kept) { return scheduler.place(kept, trial); });
  if (!outcome.placed()) return outcome;
  std::vector<Member> pinned = members;
  for (std::size_t i = 0; i < pinned.size(); ++i) pinned[i].node = outcome.allocations[i].node;
  outcome = scheduler.place(pinned, options);
  if (!outcome.placed()) release_claims();
  return outcome;
}

}  // namespace berth::kube
