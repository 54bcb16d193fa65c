#include "walk.hpp"

#include <utility>

namespace berth::engine {

Walk::Walk(Agenda& agenda, const Snapshot& view, std::string_view app, Slot offered)
    : agenda_(agenda), view_(view) {
  for (Lane* lane : agenda.lanes_for(view, offered)) {
    if (app.empty()) {
      entrances_.emplace(lane->order.begin()->first, Entrance{lane, lane->order.begin()});
    } else if (const auto party = lane->parties.find(app); party != lane->parties.end()) {
      admit(*lane, party->second);
    }
  }
}

Claim* Walk::next() {
  for (;;) {
    // A party's true rank is never before the one that it has in its lane.
    while (!entrances_.empty() &&
           (applicants_by_rank_.empty() ||
            entrances_.begin()->first < applicants_by_rank_.begin()->first)) {
      admit_next_party();
    }
    if (applicants_by_rank_.empty()) return nullptr;
    Claim* claim = first().cursors.begin()->second.at->second;
    if (!skipped_.contains(claim->line)) {
      agenda_.to_review_.insert(claim);
      return claim;
    }
    skip_line();
  }
}

void Walk::served() {
  rerank(first());
}

void Walk::skip_claim() {
  Applicant& applicant = first();
  Cursor cursor = applicant.cursors.extract(applicant.cursors.begin()).mapped();
  if (++cursor.at != cursor.end) applicant.cursors.emplace(cursor.at->first, cursor);
  rerank(applicant);
}

void Walk::skip_line() {
  Applicant& applicant = first();
  skipped_.insert(applicant.cursors.extract(applicant.cursors.begin()).mapped().at->second->line);
  rerank(applicant);
}

void Walk::admit_next_party() {
  auto [lane, at] = entrances_.extract(entrances_.begin()).mapped();
  const Party& party = *at->second;
  if (skipped_.contains(party.claims.begin()->second->line)) return;
  admit(*lane, party);
  if (++at != lane->order.end()) entrances_.emplace(at->first, Entrance{lane, at});
}

void Walk::admit(Lane& lane, const Party& party) {
  const auto head = party.claims.begin();
  agenda_.to_review_.insert(head->second);  // which will bring the party's turn up to date
  head->second->met_in.insert(&lane);
  Applicant& applicant = applicants_[party.rank.app];
  applicant.cursors.emplace(head->first, Cursor{head, party.claims.end()});
  rerank(applicant);
}

void Walk::rerank(Applicant& applicant) {
  if (const auto old = std::exchange(applicant.rank, {})) applicants_by_rank_.erase(*old);
  if (applicant.cursors.empty()) return;
  const Demand& demand = applicant.cursors.begin()->second.at->second->demand;
  applicant.rank = {.turn = turn_of(view_, demand.app),
                    .priority = demand.priority,
                    .id = demand.id,
                    .app = demand.app};
  applicants_by_rank_.emplace(*applicant.rank, &applicant);
}

}  // namespace berth::engine
