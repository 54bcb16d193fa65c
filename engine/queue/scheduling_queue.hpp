#pragma once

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

#include "blocking.hpp"
#include "locality.hpp"
#include "share_order.hpp"

namespace berth::engine {

// What one scheduler knows of the outstanding requests: which is next, and which are not worth
// trying. It is only a cache, brought up to date from committed states of the table.
//
// Each request stands in the line behind a condition: some of its conditions, at first its size and
// partition. A line closes as a whole when no node passes its condition, and opens on a signal that
// could change that. A request that finds no node in an open line moves behind the condition that
// really blocks it.
//
// Within a line, requests stand in lanes by the nodes that they allow, so that the offer of one
// node meets none that is strictly for others.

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

struct PendingRequest {
  RequestCopy demand;
  WaitingLine* line = nullptr;
  bool is_in_order = false;  // so it is in all its lanes, and otherwise in none
  std::set<Lane*> met_in{};  // by a walk, since its turn was last read
  std::optional<Confinement> confinement{};
  std::vector<Signal> policies{};  // of the changes that would outdate its diagnosis
};

// Some waiters of one line, in the order of service.
struct Lane {
  // One application's waiters.
  struct AppRequests {
    using Claims = std::map<std::pair<std::int32_t, std::int64_t>, PendingRequest*>;
    Claims waiters;
    Rank rank;  // of the first. Its turn is as last seen, so it may be too early
  };

  // Adds the waiter unless it is there, and gives its application this turn.
  void put(PendingRequest& waiter, std::uint64_t turn);
  void remove(const PendingRequest& waiter);

  std::map<std::string, AppRequests, std::less<>> by_app;
  std::map<Rank, const AppRequests*> order;
};

struct WaitingLine {
  WaitingLine(const Tree& tree, std::span<const std::string> levels) : condition(tree, levels) {}

  BlockingCondition
      condition;  // passes every node that any of its waiters could have, and perhaps others
  Watch watch;    // while it is closed
  Lane relaxed;   // by their `*` entries
  Lane strict;    // each of these is also in a lane for every place that it names
  const Tree* key = nullptr;
  std::size_t members = 0;  // those that are not yet in the order included
};

class SchedulingQueue {
 public:
  // If the snapshot is lapped, calling it again completes the work.
  void catch_up(Evaluator& evaluator, const Snapshot& view, Instant now);
  // Wakes the waiters that a grant could unblock, as if there had been one.
  void expect_grants();

  // The lanes of open lines, which have every waiter that could take the node, or with nowhere any
  // node. None is empty, and a waiter may be in two.
  [[nodiscard]] std::vector<Lane*> lanes_for(const Snapshot& view, Slot offered);

  // Whether the signal would wake any.
  [[nodiscard]] bool awaits(Signal signal) const;
  [[nodiscard]] bool has_diagnosed(PendingRequest& waiter) const {
    return diagnosed_.contains(&waiter);
  }

  // Both record what is true of the state that was last caught up with.
  void close(WaitingLine& line, Watch watch);
  void put_behind(PendingRequest& waiter, Diagnosis diagnosis);

 private:
  friend class Walk;

  // An entry's name, and whether it is relaxed: only then can it allow a whole rack.
  using PlaceKey = std::pair<std::string, bool>;

  void review(const Snapshot& view, PendingRequest& waiter);
  void read_new_requests(Cache& cache, const Snapshot& view);
  void follow_signals(Evaluator& evaluator, const Snapshot& view);
  void follow_releases(Evaluator& evaluator, const Snapshot& view, std::span<const Slot> released);
  void follow_nodes(const Snapshot& view);

  void open(WaitingLine& line);
  void list_open_lanes(WaitingLine& line);
  void stop_watching(WaitingLine& line);
  void send_back(PendingRequest& waiter);
  void move(PendingRequest& waiter, const Tree& condition, std::span<const std::string> levels);
  void withdraw(PendingRequest& waiter);
  void join_order(PendingRequest& waiter, std::uint64_t turn);
  void leave_order(PendingRequest& waiter);

  std::unordered_map<std::string, PendingRequest> waiters_;  // by the request's key
  std::map<Tree, WaitingLine, constraint::TreeOrder> lines_;
  std::map<PlaceKey, std::map<WaitingLine*, Lane>> by_place_;  // the strict waiters
  // Of open lines, and not empty.
  std::set<Lane*> open_relaxed_;
  std::set<Lane*> open_strict_;
  std::set<WaitingLine*> closed_;
  std::set<std::pair<Signal, WaitingLine*>> watchers_;
  std::set<std::pair<Index, WaitingLine*>> rack_watchers_;

  std::set<PendingRequest*> to_review_;  // moved or just served: each is put in order, or dropped
  std::set<PendingRequest*> diagnosed_;  // so their lines may not be their first
  std::set<std::pair<Signal, PendingRequest*>> by_policy_;  // the same
  std::set<std::pair<Signal, PendingRequest*>> confined_;   // by the signal of a grant to it
  std::set<std::pair<Instant, PendingRequest*>> alarms_;    // the confined that are holding out

  // Of the table, as last seen.
  std::uint64_t revisions_ = 0;
  std::uint64_t signals_ = 0;
};

// One pass over the waiters that could take the offered node, or with nowhere any node, in the
// order of service. It reorders nothing in the queue, as the grants that it leads to may never be
// committed.
class Walk {
 public:
  // Of one application, or with no id of all. It reads turns and shares from `view` as that
  // changes.
  Walk(SchedulingQueue& queue, const Snapshot& view, std::string_view app, Slot offered,
       const ShareOrder& shares);

  // Null at the end. One of the three calls below follows each.
  PendingRequest* next();
  void served();
  void skip_waiter();
  void skip_line();

  // Whether the queue of the last waiter has a lesser share than the one at this path.
  [[nodiscard]] bool comes_before(const std::string& path) const;

 private:
  using AppRequests = Lane::AppRequests;
  struct Cursor {
    AppRequests::Claims::const_iterator at;
    AppRequests::Claims::const_iterator end;
  };
  // Where an application has got to in each lane, by priority and id.
  struct AppPosition {
    std::multimap<AppRequests::Claims::key_type, Cursor> cursors;
    std::optional<Rank> rank;
    QueueRef queue;
  };

  struct QueuePosition {
    std::map<Rank, AppPosition*> apps;  // It is not empty.
    std::optional<ShareKey> key;        // It is worked out again after each grant.
  };
  struct LanePosition {
    Lane* lane;
    std::map<Rank, const AppRequests*>::const_iterator at;
  };

  void admit_next_app();
  void admit(Lane& lane, const AppRequests& app_requests);
  void rerank(AppPosition& position);
  void choose_queue();
  [[nodiscard]] AppPosition& first() const { return *current_->apps.begin()->second; }

  SchedulingQueue& queue_;
  const Snapshot& view_;
  const ShareOrder& shares_;
  std::multimap<Rank, LanePosition>
      positions_;  // the first app_requests of each lane that is not yet admitted
  std::unordered_map<std::string_view, AppPosition> app_positions_;
  std::map<std::uint32_t, QueuePosition> queues_;  // by Ref::word
  QueuePosition* current_ = nullptr;
  std::set<const WaitingLine*> skipped_;
};

}  // namespace berth::engine
