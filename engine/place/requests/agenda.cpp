#include "agenda.hpp"

#include <algorithm>

#include "constraint/optimiser.hpp"
#include "table/asks.hpp"

namespace berth::engine {
namespace {

using constraint::leaf;
using constraint::Subject;
using table::Busy;

// Cancelled requests are noticed only when tried, so blocked ones can pile up to this many.
constexpr std::size_t spare_claims = 1024;

std::uint64_t turn_of(const Snapshot& view, std::string_view id) {
  const auto app = table::app_index().find(view, id);
  return app ? view.get(app[&table::AppRecord::turn]) : 0;
}

// What a container needs whichever entry it is granted by.
Resources least_size(const Demand& demand) {
  Resources least = demand.anywhere.shape->query().request().resources;
  for (const Demand::Place& place : demand.places) {
    const Resources& size = place.shape->query().request().resources;
    for (auto& [name, amount] : least) {
      const auto own = size.find(name);
      amount = own == size.end() ? Quantity() : std::min(amount, own->second);
    }
  }
  return least;
}

Plan room_for(const Resources& size, const std::string& partition) {
  Tree all = constraint::all_of({leaf({.subject = Subject::schedulable})});
  if (!partition.empty()) {
    all.children.push_back(leaf({.subject = Subject::partition, .values = {partition}}));
  }
  for (const auto& [name, amount] : size) {
    if (amount == Quantity()) continue;
    all.children.push_back(
        leaf({.subject = Subject::resource, .name = name, .min = amount.thousandths()}));
  }
  return {optimise(std::move(all)), {}};
}

// Whether it can go only to the racks that it names, and nothing outside a rack keeps it out.
bool depends_on_its_racks_alone(const Demand& demand) {
  const auto looks_further = [](const Demand::Place& place) {
    return std::ranges::any_of(place.shape->query().plan().probes,
                               [](const Probe& probe) { return probe.scope > table::rack_scope; });
  };
  return !demand.anywhere.relaxed && !demand.places.empty() &&
         std::ranges::none_of(demand.places, looks_further);
}

void rank_party(Line& line, std::string_view app, Line::Party& party, std::uint64_t turn) {
  const auto [priority, id] = party.claims.begin()->first;
  party.rank = {.turn = turn, .priority = priority, .id = id, .app = app};
  line.order.emplace(party.rank, &party);
}

}  // namespace

void Agenda::catch_up(const Snapshot& view, Instant now) {
  if (claims_.size() > (2 * table::request_index().size(view)) + spare_claims) *this = {};
  read_new_requests(view);
  wake_sleepers(view, now);
  while (!to_review_.empty()) {
    Claim& claim = **to_review_.begin();
    if (claim.demand.is_current(view)) {
      const std::uint64_t turn = turn_of(view, claim.demand.app);
      leave_line(claim);
      join_line(claim, turn);
    } else {
      drop(claim);
    }
  }
}

void Agenda::read_new_requests(const Snapshot& view) {
  const auto list = table::newest_requests();
  for (auto request = list.first(view); request; request = list.next(view, request)) {
    const std::uint64_t revision = view.get(request[&table::RequestRecord::revision]);
    if (revision <= revisions_) break;
    if (const auto known = claims_.find(key_of(view, request)); known != claims_.end()) {
      if (known->second.demand.revision == revision) continue;
      drop(known->second);
    }
    if (auto demand = Demand::read(view, request, shapes_)) add(std::move(*demand));
  }
  revisions_ = view.get(table::busy[&Busy::revisions]);
}

void Agenda::wake_for_openings(const Snapshot& view, std::uint64_t openings, bool new_epoch) {
  constexpr std::size_t remembered = std::tuple_size_v<table::Openings>;
  bool everywhere = new_epoch || openings - openings_ > remembered;
  for (std::uint64_t number = openings; number > openings_ && !everywhere; --number) {
    const table::RackMark mark = view.get(table::openings[number % remembered]);
    everywhere = mark == table::any_rack;
    for (auto sleeper = until_rack_opens_.lower_bound({mark, nullptr});
         sleeper != until_rack_opens_.end() && sleeper->first == mark; ++sleeper) {
      to_review_.insert(sleeper->second);
    }
  }
  if (everywhere) {
    for (const auto& [mark, claim] : until_rack_opens_) to_review_.insert(claim);
  }
  to_review_.merge(until_opening_);
  for (Line* line : std::exchange(closed_, {})) {
    if (!line->parties.empty()) open_.insert(line);
  }
}

void Agenda::wake_sleepers(const Snapshot& view, Instant now) {
  const std::uint64_t openings = view.get(table::busy[&Busy::openings]);
  const std::uint64_t epoch = view.get(table::root[&table::Root::policy_epoch]);
  const Version version = view.version();
  if (openings != openings_ || epoch != epoch_) wake_for_openings(view, openings, epoch != epoch_);
  openings_ = openings;
  epoch_ = epoch;
  if (std::exchange(version_, version) != version) to_review_.merge(until_any_change_);
  for (; !alarms_.empty() && alarms_.begin()->first <= now; alarms_.erase(alarms_.begin())) {
    to_review_.insert(alarms_.begin()->second);
  }
}

void Agenda::add(Demand demand) {
  const Resources size = least_size(demand);
  const std::string partition = demand.anywhere.shape->query().request().partition.value_or("");
  const auto [line, fresh] = lines_.try_emplace(table::encode(size, partition));
  if (fresh) {
    line->second.key = line->first;
    line->second.room = room_for(size, partition);
  }
  ++line->second.members;
  Claim& claim = claims_[demand.key];
  claim = {.demand = std::move(demand), .line = &line->second};
  to_review_.insert(&claim);
}

void Agenda::drop(Claim& claim) {
  leave_line(claim);
  if (--claim.line->members == 0) {
    closed_.erase(claim.line);
    lines_.erase(lines_.find(claim.line->key));
  }
  claims_.erase(claims_.find(claim.demand.key));
}

void Agenda::join_line(Claim& claim, std::uint64_t turn) {
  Line& line = *claim.line;
  const auto [found, fresh] = line.parties.try_emplace(claim.demand.app);
  auto& [app, party] = *found;
  if (!fresh) line.order.erase(party.rank);
  party.claims[{claim.demand.priority, claim.demand.id}] = &claim;
  rank_party(line, app, party, turn);
  if (!closed_.contains(&line)) open_.insert(&line);
}

// Or wherever else it is waiting.
void Agenda::leave_line(Claim& claim) {
  const Demand& demand = claim.demand;
  to_review_.erase(&claim);
  until_opening_.erase(&claim);
  for (const auto mark : std::exchange(claim.watched, {})) until_rack_opens_.erase({mark, &claim});
  until_any_change_.erase(&claim);
  if (claim.alarm) alarms_.erase({*claim.alarm, &claim});

  Line& line = *claim.line;
  const auto found = line.parties.find(demand.app);
  if (found == line.parties.end()) return;
  auto& [app, party] = *found;
  if (party.claims.erase({demand.priority, demand.id}) == 0) return;
  line.order.erase(party.rank);
  if (!party.claims.empty()) return rank_party(line, app, party, party.rank.turn);
  line.parties.erase(found);
  if (line.parties.empty()) open_.erase(&line);
}

void Agenda::close(Line& line) {
  open_.erase(&line);
  closed_.insert(&line);
}

void Agenda::put_to_sleep(Claim& claim, std::optional<Instant> alarm) {
  leave_line(claim);
  if (claim.demand.met_affinity) {
    until_any_change_.insert(&claim);
  } else if (depends_on_its_racks_alone(claim.demand)) {
    // Which of the names are racks may change. The mark of one that is not never comes up.
    for (const Demand::Place& place : claim.demand.places) {
      claim.watched.push_back(table::mark_of_rack(place.name));
      until_rack_opens_.emplace(claim.watched.back(), &claim);
    }
  } else {
    until_opening_.insert(&claim);
  }
  claim.alarm = alarm;
  if (alarm) alarms_.emplace(*alarm, &claim);
}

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
