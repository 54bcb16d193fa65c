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
  using AppClaims = Lane::AppClaims;
  struct Cursor {
    AppClaims::Claims::const_iterator at;
    AppClaims::Claims::const_iterator end;
  };
  // Where an application has got to in each lane, by priority and id.
  struct Applicant {
    std::multimap<AppClaims::Claims::key_type, Cursor> cursors;
    std::optional<Rank> rank;
  };
  struct LanePosition {
    Lane* lane;
    std::map<Rank, const AppClaims*>::const_iterator at;
  };

  void admit_next_app();
  void admit(Lane& lane, const AppClaims& app_claims);
  void rerank(Applicant& applicant);
  [[nodiscard]] Applicant& first() const { return *applicants_by_rank_.begin()->second; }

  Agenda& agenda_;
  const Snapshot& view_;
  std::multimap<Rank, LanePosition>
      positions_;  // the first app_claims of each lane that is not yet admitted
  std::unordered_map<std::string_view, Applicant> applicants_;
  std::map<Rank, Applicant*> applicants_by_rank_;
  std::set<const WaitingLine*> skipped_;
};

}  // namespace berth::engine
