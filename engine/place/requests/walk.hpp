#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>

#include "agenda.hpp"

namespace berth::engine {

// One pass over the claims that could take the offered node, or with nowhere any node, in the order
// of service. It reorders nothing in the agenda, as the grants that it leads to may never be
// committed.
class Walk {
 public:
  // Of one application, or with no id of all. It reads the turns from `view` as that changes.
  Walk(Agenda& agenda, const Snapshot& view, std::string_view app, Slot offered);

  // Null at the end. One of the three calls below follows each.
  Claim* next();
  void served();
  void skip_claim();
  void skip_line();

 private:
  using Party = Lane::Party;
  struct Cursor {
    Party::Claims::const_iterator at;
    Party::Claims::const_iterator end;
  };
  // Where an application has got to in each lane, by priority and id.
  struct Applicant {
    std::multimap<Party::Claims::key_type, Cursor> cursors;
    std::optional<Rank> rank;
  };
  struct Entrance {
    Lane* lane;
    std::map<Rank, const Party*>::const_iterator at;
  };

  void admit_next_party();
  void admit(Lane& lane, const Party& party);
  void rerank(Applicant& applicant);
  [[nodiscard]] Applicant& first() const { return *applicants_by_rank_.begin()->second; }

  Agenda& agenda_;
  const Snapshot& view_;
  std::multimap<Rank, Entrance>
      entrances_;  // the first party of each lane that is not yet admitted
  std::unordered_map<std::string_view, Applicant> applicants_;
  std::map<Rank, Applicant*> applicants_by_rank_;
  std::set<const Line*> skipped_;
};

}  // namespace berth::engine
