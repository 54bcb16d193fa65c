#pragma once

// Gangs, grants, moves and role groups all change the table in one way. A decision is made on a
// snapshot, outside the lock. One transaction then carries it out, and tests it again if the table
// has changed. After a few conflicts in a row the decision too is made under the lock, so that
// every caller finishes.

#include <berth/answer.hpp>

#include "evaluator.hpp"
#include "query.hpp"
#include "table/shared_table.hpp"

namespace berth::engine {

// A basis is a committed state in which a container passed, with nothing else added or taken away.
struct Basis {
  // Returns nothing if the view is a batch or a draft, or shows work that may yet be undone.
  static std::optional<Basis> of(const Snapshot& view, const Query& query);

  store::Watermark commit;
  std::uint64_t nodes_stamp = 0;
  std::uint64_t query_revision = 0;
};

// Tests under the writer lock that a container still passes on its node.
//
// Most writes concern other containers than those that the request counts. If none of those has
// come or gone since the basis, and no node or policy has changed, then only the node's room can
// have. That narrow test keeps the lock for much less time than running the whole plan does.
bool recheck(Evaluator& evaluator, const Snapshot& now, Query& query, Slot slot,
             const std::optional<Basis>& basis);

// These count this thread's narrow tests, and its tests that ran the whole plan.
inline thread_local std::uint64_t narrow_rechecks = 0;
inline thread_local std::uint64_t full_rechecks = 0;

// An arrival is a container that a decision puts on a node.
struct Arrival {
  enum class Kind : std::uint8_t {
    fresh,
    moved,      // The container departs in the same decision, so no quota is tested.
    rewritten,  // The container only gets a new description, so nothing is tested.
  };

  Query* query = nullptr;  // The query has the rules that the container must pass.
  const table::OwnedDescription* description = &query->description();
  Slot slot = table::nowhere;
  std::string node{};
  std::string id{};        // If the id is empty, the commit makes one up.
  std::size_t number = 0;  // The arrival's position in the order in which the caller lists them.
  DeviceIndexes devices{};
  std::optional<Instant> lease_expiry{};
  std::string payload{};
  Kind kind = Kind::fresh;
  std::optional<Basis> basis{};

  [[nodiscard]] Allocation allocation() const;
};

// A decision says which containers go, which come, and what else it relied on.
struct Decision {
  std::vector<std::string> departures{};
  std::vector<Arrival> arrivals{};  // These are in an order in which each passes.
  std::optional<std::chrono::milliseconds> lease{};
  // If the table has changed, this must return true before anything is done.
  std::function<bool(const Snapshot&)> premise{};
  // This is called when all is done. It may write more, or refuse the result.
  std::function<bool(store::Transaction&)> conclusion{};
  // The arrivals are a job that is named after the first of them, whose id may not be known yet.
  bool names_job = false;
};

// Gives the arrivals the ids and leases that they would get in this state of the table.
void complete(Decision& decision, const Snapshot& view);
// Adds the allocation with no test. It gets other devices of its node if its own have been taken.
void add_arrival(store::Transaction& transaction, Arrival& arrival);

// Returns the strict budgets that would be broken if these allocations stopped.
std::vector<Reason> budgets_against(const Snapshot& view, std::span<const std::string> ids);

// Tests a container's `notin` and `at-most` terms when the whole of its gang is on the table, since
// a later container may have filled what an earlier one limits.
class LimitCheck {
 public:
  LimitCheck(Evaluator& evaluator, const Snapshot& view) : evaluator_(evaluator), view_(view) {}
  bool holds(const Query& query, Slot slot);

 private:
  Evaluator& evaluator_;
  const Snapshot& view_;
  std::map<table::Guard, Probe> probes_;
  Operand count_;
};

// A committer serves one call of the API, and counts that call's conflicts.
class Committer {
 public:
  static constexpr std::uint32_t usual_conflicts = 3;

  // After `most_conflicts` in a row, decisions are made under the lock.
  Committer(table::SharedTable& table, Evaluator& evaluator, bool dry_run,
            std::uint32_t most_conflicts = usual_conflicts);

  // Takes the lock for the next decision, and keeps it until a commit or `unlock`.
  void lock() {
    if (!table_.in_batch()) lock_.emplace(table_);
  }
  void unlock() { lock_.reset(); }

  // Returns `make(view)`, which may be called more than once.
  template <class Make>
  auto decide(const Make& make) {
    if (decides_under_lock()) lock();
    return table_.read([&](const Snapshot& view) {
      note(view);
      return make(view);
    });
  }
  // Works like decide(), for work that is too long ever to be done under the lock.
  template <class Make>
  auto decide_at_length(const Make& make) {
    return table_.read_at_length([&](const Snapshot& view) {
      note(view);
      return make(view);
    });
  }

  struct Committed {
    std::size_t count = 0;
    bool has_conflict = false;  // The next decision no longer holds.
  };
  // Carries out as many of the first decisions as still hold and as suit one transaction. This is
  // the one place that tests rules, devices, quotas and budgets before it writes.
  Committed commit(std::span<Decision> decisions);
  bool commit(Decision& decision) { return commit({&decision, 1}).count == 1; }

  [[nodiscard]] bool decides_under_lock() const;
  [[nodiscard]] bool holds_lock() const { return lock_.has_value(); }
  // Returns whether the table is as decided: nobody else has written, and no decision has failed.
  [[nodiscard]] bool is_as_decided() const { return is_as_decided_; }
  // Returns the version that this committer last committed or saw.
  [[nodiscard]] Version version() const { return version_; }
  [[nodiscard]] Outcome stamped(Outcome outcome) const;

 private:
  void note(const Snapshot& view);
  Committed carry_out(store::Transaction& transaction, std::span<Decision> decisions);
  bool carry_out(store::Transaction& transaction, Decision& decision, bool is_tested);

  table::SharedTable& table_;
  Evaluator& evaluator_;
  bool dry_run_;
  bool is_in_callers_batch_;
  std::uint32_t most_conflicts_;
  std::optional<table::SharedTable::OpenBatch> lock_;
  Version version_ = 0;
  bool is_as_decided_ = true;
  std::uint32_t conflicts_ = 0;
  std::uint32_t conflicts_in_a_row_ = 0;
};

}  // namespace berth::engine
