#pragma once

// What one scheduler knows of the outstanding requests: which is next, and which are not worth
// trying. It is only a cache, brought up to date from committed states of the table.
//
// Requests for containers of one size stand in one line, which closes as a whole when no node has
// room for that size. A request that is blocked for a reason of its own leaves its line, and sleeps
// until something happens that could change the answer.

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "locality.hpp"

namespace berth::engine {

// The order of service: the application whose last grant is the oldest, and its lowest priority
// number, then its lowest id.
struct Rank {
  std::uint64_t turn = 0;
  std::int32_t priority = 0;
  std::int64_t id = 0;
  std::string_view app;

  friend auto operator<=>(const Rank&, const Rank&) = default;
};

struct Line;

struct Claim {
  Demand demand;
  Line* line = nullptr;
  std::optional<Instant> alarm{};        // the last that was set
  std::vector<std::uint32_t> watched{};  // the marks of the racks that it sleeps on
};

struct Line {
  // One application's claims.
  struct Party {
    using Claims = std::map<std::pair<std::int32_t, std::int64_t>, Claim*>;
    Claims claims;
    Rank rank;  // of the first. Its turn is as last seen, so it may be too early
  };

  Plan room;  // passes on every node that any of its claims could have, and perhaps on others
  std::map<std::string, Party, std::less<>> parties;
  std::map<Rank, const Party*> order;
  std::string key;
  std::size_t members = 0;  // sleepers included
};

class Agenda {
 public:
  // If the snapshot is lapped, calling it again completes the work.
  void catch_up(const Snapshot& view, Instant now);
  // The next catch_up wakes the claims that a grant could unblock, as if there had been one.
  void expect_grants() { version_.reset(); }

  // Both record what is true of the state that was last caught up with.
  void close(Line& line);
  void put_to_sleep(Claim& claim, std::optional<Instant> alarm);

 private:
  friend class Walk;

  void read_new_requests(const Snapshot& view);
  void wake_sleepers(const Snapshot& view, Instant now);
  void wake_for_openings(const Snapshot& view, std::uint64_t openings, bool new_epoch);
  void add(Demand demand);
  void drop(Claim& claim);
  void join_line(Claim& claim, std::uint64_t turn);
  void leave_line(Claim& claim);

  Shapes shapes_;
  std::unordered_map<std::string, Claim> claims_;  // by the request's key
  std::unordered_map<std::string, Line> lines_;
  std::set<Line*> open_;  // that have a party
  std::set<Line*> closed_;

  std::set<Claim*> to_review_;  // new, woken or just served: each rejoins its line or is dropped
  std::set<Claim*> until_opening_;
  std::set<std::pair<std::uint32_t, Claim*>> until_rack_opens_;  // by table::RackMark
  std::set<Claim*> until_any_change_;
  std::set<std::pair<Instant, Claim*>> alarms_;

  // Of the table, as last seen.
  std::uint64_t revisions_ = 0;
  std::uint64_t openings_ = 0;
  std::uint64_t epoch_ = 0;
  std::optional<Version> version_;
};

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
