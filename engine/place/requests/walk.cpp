#include "walk.hpp"

#include <utility>

namespace berth::engine {

Walk::Walk(Agenda& agenda, const Snapshot& view, std::string_view app)
    : agenda_(agenda), view_(view) {
  for (Line* line : agenda.open_) {
    if (app.empty()) {
      entrances_.emplace(line->order.begin()->first, Entrance{line, line->order.begin()});
    } else if (const auto party = line->parties.find(app); party != line->parties.end()) {
      admit(party->second);
    }
  }
}

Claim* Walk::next() {
  for (;;) {
    // A party's true rank is never before the one that it has in its line.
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
  auto [line, at] = entrances_.extract(entrances_.begin()).mapped();
  if (skipped_.contains(line)) return;
  admit(*at->second);
  if (++at != line->order.end()) entrances_.emplace(at->first, Entrance{line, at});
}

void Walk::admit(const Party& party) {
  const auto head = party.claims.begin();
  agenda_.to_review_.insert(head->second);  // which will bring the party's turn up to date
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
