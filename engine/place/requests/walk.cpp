#include "walk.hpp"

#include <utility>

namespace berth::engine {

Walk::Walk(Agenda& agenda, const Snapshot& view, std::string_view app, Slot offered)
    : agenda_(agenda), view_(view) {
  for (Lane* lane : agenda.lanes_for(view, offered)) {
    if (app.empty()) {
      positions_.emplace(lane->order.begin()->first, LanePosition{lane, lane->order.begin()});
    } else if (const auto app_claims = lane->by_app.find(app); app_claims != lane->by_app.end()) {
      admit(*lane, app_claims->second);
    }
  }
}

Claim* Walk::next() {
  for (;;) {
    // A application's true rank is never before the one that it has in its lane.
    while (!positions_.empty() &&
           (applicants_by_rank_.empty() ||
            positions_.begin()->first < applicants_by_rank_.begin()->first)) {
      admit_next_app();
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

void Walk::admit_next_app() {
  auto [lane, at] = positions_.extract(positions_.begin()).mapped();
  const AppClaims& app_claims = *at->second;
  if (skipped_.contains(app_claims.claims.begin()->second->line)) return;
  admit(*lane, app_claims);
  if (++at != lane->order.end()) positions_.emplace(at->first, LanePosition{lane, at});
}

void Walk::admit(Lane& lane, const AppClaims& app_claims) {
  const auto head = app_claims.claims.begin();
  agenda_.to_review_.insert(head->second);  // which will bring the app_claims's turn up to date
  head->second->met_in.insert(&lane);
  Applicant& applicant = applicants_[app_claims.rank.app];
  applicant.cursors.emplace(head->first, Cursor{head, app_claims.claims.end()});
  rerank(applicant);
}

void Walk::rerank(Applicant& applicant) {
  if (const auto old = std::exchange(applicant.rank, {})) applicants_by_rank_.erase(*old);
  if (applicant.cursors.empty()) return;
  const RequestCopy& demand = applicant.cursors.begin()->second.at->second->demand;
  applicant.rank = {.turn = turn_of(view_, demand.app),
                    .priority = demand.priority,
                    .id = demand.id,
                    .app = demand.app};
  applicants_by_rank_.emplace(*applicant.rank, &applicant);
}

}  // namespace berth::engine
