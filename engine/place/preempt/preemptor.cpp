#include "preemptor.hpp"

#include <algorithm>

#include "cheapest_node.hpp"
#include "gang_victims.hpp"
#include "place/sizing.hpp"

namespace berth::engine {

void Preemptor::Refused::add_to(Failure& failure) && {
  if (why == Refusal::gave_up) failure.why = why;
  std::ranges::move(budgets, std::back_inserter(failure.explanation.reasons));
  failure.search_hints.emplace_back(why == Refusal::gave_up
                                        ? "no way was found to make room by evicting"
                                        : "evicting what may go would not make room");
  failure.explanation.hints.push_back(failure.search_hints.back());
}

std::optional<Eviction> Preemptor::search(Docket& docket) {
  const auto& [wants, options, closeness, budget] = docket.plea;
  const bool is_lone = wants.size() == 1 && wants[0].least() == 1 && !closeness.within &&
                       quota_check(docket.view, wants).passes();
  auto eviction = is_lone ? find_cheapest_node(docket) : find_gang_victims(docket);
  if (!eviction || (is_lone && !docket.reprieve->tries_other_nodes())) return eviction;
  // A lone container's victims are of no use to it on another node, unless it counts them there.
  const auto is_seen_afar = [&](const Tenant& each) { return docket.clearing.is_seen_afar(each); };
  if (!is_lone || std::ranges::any_of(eviction->sentence.victims, is_seen_afar)) {
    spare_by_searching(docket, *eviction);
  }
  return eviction;
}

// Containers beyond the least gang evict nobody, but take what room is left. Devices are settled
// only now that it is known who stays.
void Preemptor::complete_steps(const Docket& docket, Eviction& eviction) {
  const auto& [wants, options, closeness, budget] = docket.plea;
  const bool has_spares =
      std::ranges::any_of(wants, [](const Want& each) { return each.spare > 0; });
  if (!has_spares && !table::has_devices(docket.view)) return;
  Trial trial(memory_.for_search, docket.view);
  for (const Tenant& victim : eviction.sentence.victims) leave_class(trial, victim.container);
  if (has_spares) {
    const auto mark = trial.mark();
    Finding finding =
        find_gang(memory_.evaluator, memory_.chooser, trial, wants, closeness, budget);
    if (auto* steps = std::get_if<std::vector<Step>>(&finding)) eviction.steps = std::move(*steps);
    trial.undo_to(mark);
  }
  for (Step& step : eviction.steps) {
    const Want& want = wants[step.member];
    if (step.devices.empty())
      step.devices = memory_.chooser.best_devices(trial, *want.query, step.slot);
    step.devices = add_step(trial, want, step);
  }
}

std::variant<Warrant, Preemptor::Refused> Preemptor::find(const Snapshot& view, const Plea& plea) {
  memory_.tenancy.catch_up(view);
  Docket docket(memory_, view, plea);
  auto eviction = search(docket);
  if (!eviction) {
    constexpr std::size_t most_named = 10;
    Refused refused{.why = docket.is_in_doubt ? Refusal::gave_up : Refusal::impossible};
    for (const auto* each : docket.reprieve->obstacles()) {
      if (refused.budgets.size() < most_named) refused.budgets.push_back(each->reason());
    }
    return refused;
  }
  complete_steps(docket, *eviction);
  Warrant warrant{.steps = std::move(eviction->steps), .cost = eviction->sentence.cost};
  for (const Tenant& victim : eviction->sentence.victims) {
    warrant.ids.push_back(key_of(view, victim.container));
  }
  std::ranges::sort(warrant.ids);
  return warrant;
}

bool Preemptor::still_holds(const Snapshot& view, const Plea& plea, const Warrant& warrant) {
  const std::span steps(warrant.steps);
  if (steps.size() == 1 && plea.wants[steps[0].member].node.empty() && !plea.closeness.within &&
      quota_check(view, plea.wants).passes()) {
    Binding binding;
    memory_.evaluator.bind(binding, view, plea.wants[steps[0].member].query->plan());
    if (memory_.evaluator.holds_anywhere(binding)) return false;
  }
  Docket docket(memory_, view, plea);
  std::vector<Tenant> victims;
  for (const auto& id : warrant.ids) {
    const auto container = table::allocation_index().find(view, id);
    if (!container) return false;
    victims.push_back(memory_.tenancy.tenant_of(view, container));
    if (!docket.licence.covers(victims.back())) return false;
  }
  docket.clearing.set_steps(steps, false);
  const auto sentence = docket.reprieve->judge(victims);
  return sentence && sentence->victims.size() == victims.size() && sentence->cost <= warrant.cost;
}

}  // namespace berth::engine
