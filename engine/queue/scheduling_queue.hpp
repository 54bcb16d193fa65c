#pragma once

#include <set>

#include "blocking.hpp"
#include "share_order.hpp"

namespace berth::engine {

// A SchedulingQueue is what one scheduler knows of the outstanding requests: which is next, and
// which are not worth trying. It is only a cache, brought up to date from committed states.
//
// Each request stands in the line behind a condition: some of its conditions, at first its size and
// partition. A line closes as a whole when no node passes its condition, and opens on a signal that
// could change that. A request that finds no node in an open line moves behind the condition that
// really blocks it.
//
// Within a line, requests stand in lanes by the nodes that they allow, so that the offer of one
// node meets none that is strictly for others.

// Ranks give the order of service: first the application whose last grant is the oldest, then its
// lowest priority number, then its lowest id.
struct Rank {
  std::uint64_t turn = 0;
  std::int32_t priority = 0;
  std::int64_t id = 0;
  std::string_view app;

  friend auto operator<=>(const Rank&, const Rank&) = default;
};

struct WaitingLine;
struct Lane;

struct PendingRequest {
  RequestCopy demand;
  WaitingLine* line = nullptr;
  bool is_in_order = false;  // If so the request is in all its lanes, and otherwise in none.
  std::set<Lane*> met_in{};  // The lanes where a walk has met it since its turn was read.
  std::optional<Confinement> confinement{};
  std::vector<Signal> policies{};  // The signals that would outdate its diagnosis, if it has one.

  [[nodiscard]] bool is_diagnosed() const { return !policies.empty(); }
};

// A lane has some of the waiting requests of one line, in the order of service.
struct Lane {
  struct AppRequests {
    using Waiters = std::map<std::pair<std::int32_t, std::int64_t>, PendingRequest*>;
    Waiters waiters;
    Rank rank;  // The first waiter's rank. Its turn is as last seen, so it may be too early.
  };

  // Adds the waiter unless it is there, and gives its application this turn.
  void put(PendingRequest& waiter, std::uint64_t turn);
  void remove(const PendingRequest& waiter);

  std::map<std::string, AppRequests, std::less<>> by_app;
  std::map<Rank, const AppRequests*> order;
};

struct WaitingLine {
  WaitingLine(const Tree& tree, std::span<const std::string> levels) : condition(tree, levels) {}
  [[nodiscard]] bool is_open() const { return watch.signals.empty(); }

  BlockingCondition condition;  // This passes at least every node that any waiter could have.
  Watch watch;                  // This is set while the line is closed.
  Lane relaxed;                 // The waiters whose `*` entries are relaxed.
  Lane strict;                  // Each of these is also in a lane for every place that it names.
  const Tree* key = nullptr;
  std::size_t members = 0;  // This includes the waiters that are not yet in the order.
};

class SchedulingQueue {
 public:
  // If the snapshot is lapped, calling it again completes the work.
  void catch_up(Evaluator& evaluator, const Snapshot& view, Instant now);
  // Wakes the waiters that a grant could unblock, as if there had been one.
  void expect_grants();

  // Returns whether the signal would wake any waiter.
  [[nodiscard]] bool awaits(Signal signal) const;

  // Both record what is true of the state that was last caught up with. A line is closed for as
  // long as it has a watch, so an empty one opens it.
  void set_watch(WaitingLine& line, Watch watch);
  void put_behind(PendingRequest& waiter, Diagnosis diagnosis);

 private:
  friend class Walk;

  // A key is an entry's name, and whether it is relaxed: only then can it allow a whole rack.
  using PlaceKey = std::pair<std::string, bool>;

  // Returns the lanes of open lines that have every waiter which could take the node, or any node
  // if `offered` is `nowhere`. None is empty, and a waiter may be in two.
  std::vector<Lane*> lanes_for(const Snapshot& view, Slot offered);

  void review(const Snapshot& view, PendingRequest& waiter);
  void read_new_requests(Cache& cache, const Snapshot& view);
  void follow_signals(Evaluator& evaluator, const Snapshot& view);
  void follow_releases(Evaluator& evaluator, const Snapshot& view, std::span<const Slot> released);

  void list_open_lanes(WaitingLine& line);
  void send_back(PendingRequest& waiter) { move(waiter, first_condition(waiter.demand), {}); }
  void move(PendingRequest& waiter, const Tree& condition, std::span<const std::string> levels);
  void withdraw(PendingRequest& waiter);
  void leave_order(PendingRequest& waiter);

  std::unordered_map<std::string, PendingRequest> waiters_;  // by the request's key
  std::map<Tree, WaitingLine, constraint::TreeOrder> lines_;
  std::map<PlaceKey, std::map<WaitingLine*, Lane>> by_place_;  // the strict waiters
  // These are the lanes of open lines that are not empty.
  std::set<Lane*> open_relaxed_;
  std::set<Lane*> open_strict_;
  std::set<std::pair<Signal, WaitingLine*>> watchers_;
  std::set<std::pair<Index, WaitingLine*>> rack_watchers_;

  std::set<PendingRequest*> to_review_;  // The next catch_up orders or drops each of these.
  std::set<std::pair<Signal, PendingRequest*>> by_policy_;  // The diagnosed, by policy signal.
  std::set<std::pair<Signal, PendingRequest*>> confined_;   // by the signal of their own grant
  std::set<std::pair<Instant, PendingRequest*>> alarms_;    // The confined, by end of wait.

  // These are the table's counters, as last seen.
  std::uint64_t revisions_ = 0;
  std::uint64_t signals_ = 0;
};

// A walk is one pass, in the order of service, over the waiters that could take the offered node,
// or any node if that is `nowhere`. It reorders nothing in the queue, as the grants that it leads
// to may never be committed.
class Walk {
 public:
  // An empty `app` means all. The walk reads turns and shares from `view` as that changes.
  Walk(SchedulingQueue& queue, const Snapshot& view, std::string_view app, Slot offered,
       const ShareOrder& shares);

  // Returns null at the end. Follow each other result with one of the three calls below.
  PendingRequest* next();
  void served();
  void skip_waiter();
  void skip_line();

  // Returns whether the queue of the last waiter has a lesser share than the one at this path.
  [[nodiscard]] bool comes_before(const std::string& path) const {
    return current_->key < shares_.key(view_, table::queue_index().find(view_, path));
  }

 private:
  using AppRequests = Lane::AppRequests;
  struct Cursor {
    AppRequests::Waiters::const_iterator at;
    AppRequests::Waiters::const_iterator end;
  };
  // This is where an application has got to in each lane, by priority and id.
  struct AppPosition {
    std::multimap<AppRequests::Waiters::key_type, Cursor> cursors;
    std::optional<Rank> rank;
    QueueRef queue;
  };

  struct QueuePosition {
    std::map<Rank, AppPosition*> apps;  // This is never empty.
    std::optional<ShareKey> key;        // This is worked out again after each grant.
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
  std::multimap<Rank, LanePosition> positions_;  // Each lane's next application to admit.
  std::unordered_map<std::string_view, AppPosition> app_positions_;
  std::map<std::uint32_t, QueuePosition> queues_;  // by Ref::word
  QueuePosition* current_ = nullptr;
  std::set<const WaitingLine*> skipped_;
};

}  // namespace berth::engine
