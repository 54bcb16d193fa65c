#include "granter.hpp"

#include <fmt/core.h>

#include "explain.hpp"
#include "held_room.hpp"
#include "table/records/leases.hpp"

namespace berth::engine {
namespace {

using Verdict = std::pair<Wait, std::string>;

std::string describe(const Explanation& explanation) {
  if (!explanation.hints.empty()) return explanation.hints.front();
  const auto worst = std::ranges::max_element(explanation.reasons, {}, &Reason::rejected);
  if (worst == explanation.reasons.end()) return "no node fits";
  return fmt::format("no node fits: the {} constraint {} rejects {} of {}", to_string(worst->level),
                     quote(worst->constraint), worst->rejected, explanation.total);
}

class WaitExplainer {
 public:
  WaitExplainer(Evaluator& evaluator, Chooser& chooser, const Snapshot& view)
      : evaluator_(evaluator), view_(view), locator_(evaluator, chooser) {
    locator_.start(now_);
  }

  Verdict verdict(store::Ref<table::RequestRecord> request) {
    auto demand = RequestCopy::read(view_, request, evaluator_.cache());
    if (!demand) return {Wait::no_any_entry, "it has no '*' entry, so it wants no container"};
    if (demand->is_over_quota(view_)) return verdict_of_quotas(*demand->anywhere.shape);
    if (const auto spot = locator_.find(view_, *demand)) return verdict_of_quotas(*spot->shape);
    if (const auto end = locator_.end_of_wait(view_, *demand)) {
      demand->anywhere.wait_ends = {};
      for (RequestCopy::Place& place : demand->places) place.wait_ends = {};
      if (locator_.find(view_, *demand)) {
        return {Wait::locality_wait, fmt::format("holding out for a better place for {} ms more",
                                                 (*end - now_).count())};
      }
    }
    Shape& shape = *demand->anywhere.shape;
    if (!shape.refresh(view_)) return {Wait::queue, shape.refusal()};
    const auto [anywhere, fresh] = explanations_.try_emplace(demand->anywhere.shape);
    if (fresh) anywhere->second = explain(evaluator_, view_, shape.query());
    if (anywhere->second.count == 0) return {Wait::no_node, describe(anywhere->second)};
    return {Wait::strict_locality, "strict locality: " + first_objection(*demand)};
  }

 private:
  // Call this when nothing but a quota could be holding the request back.
  Verdict verdict_of_quotas(const Shape& shape) {
    const auto reasons = shape.quotas(view_).objections();
    if (reasons.empty()) return {Wait::scheduler, "it fits: waiting for a scheduler"};
    return {Wait::quota, reasons[0].constraint + ": " + reasons[0].on_node->detail};
  }

  // Says what is wrong with the first host that the request names, or else with the first rack.
  std::string first_objection(const RequestCopy& demand) {
    for (const RequestCopy::Place& place : demand.places) {
      if (is_rack(view_, place.name)) continue;
      const auto node = table::node_index().find(view_, place.name);
      if (!node) return "the table has no host or rack " + quote(place.name);
      const std::string rack = rack_of(view_, slot_of(view_, node));
      if (!demand.has_left(view_, rack)) {
        return fmt::format("the host {} has no entry left for its rack {}", quote(place.name),
                           quote(rack));
      }
      if (!place.shape->refresh(view_)) return place.shape->refusal();
      const auto reason = objections(evaluator_, view_, place.shape->query(), {&place.name, 1})[0];
      if (reason) return reason->on_node->detail;
    }
    const auto rack = std::ranges::find(demand.places, true, &RequestCopy::Place::relaxed);
    if (rack != demand.places.end()) return "no node fits in the rack " + quote(rack->name);
    return "every node that fits is in a rack that it does not allow";
  }

  Evaluator& evaluator_;
  const Snapshot& view_;
  const Instant now_ = table::current_instant();
  Locator locator_;
  std::map<std::shared_ptr<Shape>, Explanation> explanations_;
};

}  // namespace

std::vector<Pending> pending(Evaluator& evaluator, Chooser& chooser, const Snapshot& view,
                             std::string_view app) {
  WaitExplainer explainer(evaluator, chooser, view);
  const auto held = reservations_against(view, 0);
  store::Draft draft;
  std::optional<Trial> trial;
  std::optional<WaitExplainer> beside_held;
  if (!held.empty()) {
    withhold(trial.emplace(draft, view), held, Endings::counted_on);
    beside_held.emplace(evaluator, chooser, *trial);
  }
  std::vector<Pending> found;
  for (const auto request : table::find_requests(view, app)) {
    auto [owner, entries] = table::read_request(view, request);
    auto [why, detail] = explainer.verdict(request);
    if (why == Wait::scheduler && beside_held && beside_held->verdict(request).first != why) {
      why = Wait::reserved;
      detail = "it fits only in room that is held for the job " + quote(held[0].job);
    }
    const auto any = std::ranges::find(entries, any_location, &ResourceRequest::name);
    found.push_back({.app = std::move(owner),
                     .priority = entries.front().priority,
                     .id = entries.front().id,
                     .count = any == entries.end() ? 0 : any->count,
                     .entries = std::move(entries),
                     .why = why,
                     .detail = std::move(detail)});
  }
  return found;
}

}  // namespace berth::engine
