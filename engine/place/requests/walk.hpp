#pragma once

#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>

#include "agenda.hpp"

namespace berth::engine {

// One pass over the claims in open lines, in the order of service. It reorders nothing in the
// agenda, as the grants that it leads to may never be committed.
class Walk {
 public:
  // Of one application, or with no id of all. It reads the turns from `view` as that changes.
  Walk(Agenda& agenda, const Snapshot& view, std::string_view app);

  // Null at the end. One of the three calls below follows each.
  Claim* next();
  void served();
  void skip_claim();
  void skip_line();

 private:
  using Party = Line::Party;
  struct Cursor {
    Party::Claims::const_iterator at;
    Party::Claims::const_iterator end;
  };
  // Where an application has got to in each line, by priority and id.
  struct Applicant {
    std::map<Party::Claims::key_type, Cursor> cursors;
    std::optional<Rank> rank;
  };
  struct Entrance {
    Line* line;
    std::map<Rank, const Party*>::const_iterator at;
  };

  void admit_next_party();
  void admit(const Party& party);
  void rerank(Applicant& applicant);
  [[nodiscard]] Applicant& first() const { return *applicants_by_rank_.begin()->second; }

  Agenda& agenda_;
  const Snapshot& view_;
  std::map<Rank, Entrance> entrances_;  // the first party of each line that is not yet admitted
  std::unordered_map<std::string_view, Applicant> applicants_;
  std::map<Rank, Applicant*> applicants_by_rank_;
  std::set<const Line*> skipped_;
};

}  // namespace berth::engine
