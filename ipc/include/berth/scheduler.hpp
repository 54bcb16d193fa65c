#pragma once

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/columns.hpp>
#include <berth/export.hpp>
#include <berth/job.hpp>
#include <berth/request.hpp>
#include <berth/resource_request.hpp>
#include <berth/table.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

// A request, parsed and compiled. It stays right however the table changes. Copies share one
// program, which is rebuilt in place when a stored constraint changes: use them on one thread.
class BERTH_API PreparedRequest {
 public:
  [[nodiscard]] const Request& request() const noexcept;
  [[nodiscard]] const std::vector<std::string>& warnings() const noexcept;

 private:
  friend struct detail::Internals;
  struct State;
  explicit PreparedRequest(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

// The answer to a query. Give the same one to query after query, and its memory is reused.
//
// Names are looked up when asked for. If that is long after the query, a node that has since left
// the table or its rack may be missing from them; a node that did not pass is never among them.
// Scheduler::query_with_names leaves none missing.
class BERTH_API NodeSet {
 public:
  NodeSet();
  NodeSet(const NodeSet& other);
  NodeSet(NodeSet&& other) noexcept;
  NodeSet& operator=(const NodeSet& other);
  NodeSet& operator=(NodeSet&& other) noexcept;
  ~NodeSet();

  [[nodiscard]] Version version() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] bool empty() const noexcept;
  [[nodiscard]] bool contains(std::string_view node) const;
  // The first `limit`, in no stated order.
  [[nodiscard]] std::vector<std::string> names(std::size_t limit = SIZE_MAX) const;

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

// Identical containers of a gang.
struct Member {
  PreparedRequest request;
  std::size_t count = 1;
  // One for each container, or none to have them made up. With ids a retry is safe: a repeat
  // returns the first answer.
  std::vector<std::string> ids{};
  std::string node{};  // the caller's own choice, checked and committed
  // With it, as many of `count` are placed as fit, and `ids` are used in order.
  std::optional<std::size_t> min_count{};
};

// The same gang, to submit as a job.
BERTH_API std::vector<JobMember> job_members(const std::vector<Member>& gang);

// The answer to `schedule`. Its items are the containers of resource requests, in the order
// granted.
struct Scheduled : Listing<Allocation> {
  std::vector<StartedJob> started{};    // In the order started.
  std::vector<Reservation> reserved{};  // By partition.
};

struct SchedulerOptions {
  // For batches and very large tables. 0: one for each core. 1: only the calling thread.
  unsigned threads = 0;
  // Breaks ties between nodes. By default each scheduler has its own, so that they seldom collide.
  std::optional<std::uint64_t> seed{};
  // Steps, of a few microseconds each, that a gang's search may take after its first dead end.
  // Then it answers Refusal::gave_up.
  std::uint32_t backtrack_budget = 100'000;
};

// Asks where containers may go, and takes places. One thread at a time: give each thread its own.
class BERTH_API Scheduler {
 public:
  explicit Scheduler(Table table, const SchedulerOptions& options = {});
  Scheduler(Scheduler&& other) noexcept;
  Scheduler& operator=(Scheduler&& other) noexcept;
  ~Scheduler();

  [[nodiscard]] PreparedRequest prepare(const Request& request);
  // The same for a caller that asks the same things again and again: equal requests share one
  // compiled form, which the scheduler's cache keeps. Use the result on this thread alone.
  [[nodiscard]] PreparedRequest prepare_cached(const Request& request);
  // The members of a placement spec: "zk(3),notin,node,zk:hbase(5),in,rack,zk". Each is `common`
  // with the entry's tag added and its expression ANDed. Any `ids` go to the containers in the
  // order written.
  [[nodiscard]] std::vector<Member> prepare_spec(std::string_view spec, const Request& common,
                                                 const std::vector<std::string>& ids = {});

  // The nodes that pass the global, application and request constraints. No lock and no system
  // call; no allocation either, unless the table has outgrown the last query's working memory or a
  // stored constraint has changed.
  void query(const PreparedRequest& request, NodeSet& nodes);
  // The same, and looks the names up at once, so that none is missing however the table changes.
  void query_with_names(const PreparedRequest& request, NodeSet& nodes);
  // Many queries on one state of the table, spread over threads. The spans are of one size.
  void query(std::span<const PreparedRequest> requests, std::span<NodeSet> answers);

  // The best `most` of the nodes that pass, by the request's score alone. Without one, each has 0.
  [[nodiscard]] TopNodes top(const PreparedRequest& request, std::size_t most);

  // Every constraint in force and how many nodes it rejects; with `node`, also what it saw there.
  [[nodiscard]] Explanation explain(const PreparedRequest& request, std::string_view node = {});
  // For each of `nodes`, the first constraint that fails there (without `rejected`), or nothing.
  [[nodiscard]] std::vector<std::optional<Reason>> objections(const PreparedRequest& request,
                                                              std::span<const std::string> nodes);
  // The nodes that pass, with what a scheduler needs to score them itself. It then commits its
  // choice with Member::node.
  void view_columns(const PreparedRequest& request, const std::vector<Count>& counts,
                    Columns& columns);

  // Places all the containers or none, atomically against every other process. A count of 0
  // succeeds, and places nothing.
  Outcome place(const PreparedRequest& request, std::size_t count = 1,
                const PlaceOptions& options = {});
  Outcome place(const std::vector<Member>& gang, const PlaceOptions& options = {});

  // These three change the table, and the caller moves the real containers. A container keeps its
  // id, and goes only where it would be placed, under all that it was placed with. None moves that
  // a strict budget cannot spare.
  Outcome move(std::string_view id, const MoveOptions& options = {});
  // Cordons the nodes, and moves what can move. It commits a few moves at a time.
  Moves drain(const DrainOptions& options);
  // Likewise in steps. It makes no move that breaks another container's constraint.
  Moves rebalance(const RebalanceOptions& options);

  // Starts waiting jobs and grants resource requests, in their order, until none fits. Each start
  // is one transaction, and no other scheduler serves the same ones. Keep the Scheduler from call
  // to call: it remembers what waits.
  Scheduled schedule(const ScheduleOptions& options = {});
  // The quotas that held a request back in the last schedule().
  [[nodiscard]] std::vector<Reason> quotas_reached() const;
  // The outstanding requests of one application or all, by application, priority and id.
  [[nodiscard]] Listing<Pending> pending(std::string_view app = {});
  // The jobs of one application or all: those that run, and then those that wait, oldest first.
  [[nodiscard]] Listing<JobState> jobs(std::string_view app = {});

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

// The instruction set that queries run on, such as "AVX2".
BERTH_API std::string_view instruction_set();

}  // namespace berth::inline BERTH_ABI
