#pragma once

// What one scheduler knows of the outstanding requests: which is next, and which are not worth
// trying. It is only a cache, brought up to date from committed states of the table.
//
// Each request stands in the line behind a barrier: some of its conditions, at first its size and
// partition. A line closes as a whole when no node passes its barrier, and opens on a signal that
// could change that. A request that finds no node in an open line moves behind the barrier that
// really blocks it.
//
// Within a line, requests stand in lanes by the nodes that they allow, so that the offer of one
// node meets none that is strictly for others.

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "barrier.hpp"
#include "diagnosis.hpp"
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

std::uint64_t turn_of(const Snapshot& view, std::string_view id);

struct WaitingLine;
struct Lane;

struct Claim {
  RequestCopy demand;
  WaitingLine* line = nullptr;
  bool is_in_order = false;  // so it is in all its lanes, and otherwise in none
  std::set<Lane*> met_in{};  // by a walk, since its turn was last read
  std::optional<Confinement> confinement{};
  std::vector<Signal> policies{};  // of the changes that would outdate its diagnosis
};

// Some claims of one line, in the order of service.
struct Lane {
  // One application's claims.
  struct AppClaims {
    using Claims = std::map<std::pair<std::int32_t, std::int64_t>, Claim*>;
    Claims claims;
    Rank rank;  // of the first. Its turn is as last seen, so it may be too early
  };

  // Adds the claim unless it is there, and gives its application this turn.
  void put(Claim& claim, std::uint64_t turn);
  void remove(const Claim& claim);

  std::map<std::string, AppClaims, std::less<>> by_app;
  std::map<Rank, const AppClaims*> order;
};

struct WaitingLine {
  WaitingLine(const Tree& tree, std::span<const std::string> levels) : barrier(tree, levels) {}

  Barrier barrier;  // passes every node that any of its claims could have, and perhaps others
  Watch watch;      // while it is closed
  Lane relaxed;     // by their `*` entries
  Lane strict;      // each of these is also in a lane for every place that it names
  const Tree* key = nullptr;
  std::size_t members = 0;  // those that are not yet in the order included
};

class Agenda {
 public:
  // If the snapshot is lapped, calling it again completes the work.
  void catch_up(Evaluator& evaluator, const Snapshot& view, Instant now);
  // Wakes the claims that a grant could unblock, as if there had been one.
  void expect_grants();

  // The lanes of open lines, which have every claim that could take the node, or with nowhere any
  // node. None is empty, and a claim may be in two.
  [[nodiscard]] std::vector<Lane*> lanes_for(const Snapshot& view, Slot offered);

  // Whether the signal would wake any.
  [[nodiscard]] bool awaits(Signal signal) const;
  [[nodiscard]] bool has_diagnosed(Claim& claim) const { return diagnosed_.contains(&claim); }

  // Both record what is true of the state that was last caught up with.
  void close(WaitingLine& line, Watch watch);
  void put_behind(Claim& claim, Diagnosis diagnosis);

 private:
  friend class Walk;

  // An entry's name, and whether it is relaxed: only then can it allow a whole rack.
  using PlaceKey = std::pair<std::string, bool>;

  void review(const Snapshot& view, Claim& claim);
  void read_new_requests(Cache& cache, const Snapshot& view);
  void follow_signals(Evaluator& evaluator, const Snapshot& view);
  void follow_releases(Evaluator& evaluator, const Snapshot& view, std::span<const Slot> released);
  void follow_nodes(const Snapshot& view);

  void open(WaitingLine& line);
  void list_open_lanes(WaitingLine& line);
  void stop_watching(WaitingLine& line);
  void send_back(Claim& claim);
  void move(Claim& claim, const Tree& barrier, std::span<const std::string> levels);
  void withdraw(Claim& claim);
  void join_order(Claim& claim, std::uint64_t turn);
  void leave_order(Claim& claim);

  std::unordered_map<std::string, Claim> claims_;  // by the request's key
  std::map<Tree, WaitingLine, constraint::TreeOrder> lines_;
  std::map<PlaceKey, std::map<WaitingLine*, Lane>> by_place_;  // the strict claims
  // Of open lines, and not empty.
  std::set<Lane*> open_relaxed_;
  std::set<Lane*> open_strict_;
  std::set<WaitingLine*> closed_;
  std::set<std::pair<Signal, WaitingLine*>> watchers_;
  std::set<std::pair<Index, WaitingLine*>> rack_watchers_;

  std::set<Claim*> to_review_;  // moved or just served: each is put in order, or dropped
  std::set<Claim*> diagnosed_;  // so their lines may not be their first
  std::set<std::pair<Signal, Claim*>> by_policy_;  // the same
  std::set<std::pair<Signal, Claim*>> confined_;   // by the signal of a grant to it
  std::set<std::pair<Instant, Claim*>> alarms_;    // the confined that are holding out

  // Of the table, as last seen.
  std::uint64_t revisions_ = 0;
  std::uint64_t signals_ = 0;
};

}  // namespace berth::engine
