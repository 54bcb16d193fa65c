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

// A prepared request is parsed and compiled, and stays right however the table changes. Copies
// share one program, which is rebuilt in place when a policy changes: use them on one thread.
class BERTH_API PreparedRequest {
 public:
  [[nodiscard]] const Request& request() const noexcept;
  [[nodiscard]] const std::vector<std::string>& warnings() const noexcept;

 private:
  friend class Scheduler;
  friend struct detail::Internals;
  struct State;
  explicit PreparedRequest(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

// A NodeSet is the answer to a query. Give the same one to each query, and its memory is reused.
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
  // Returns up to `limit` names, in no stated order.
  [[nodiscard]] std::vector<std::string> names(std::size_t limit = SIZE_MAX) const;

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

// A member is some identical containers of a gang.
struct Member {
  PreparedRequest request;
  std::size_t count = 1;
  // Give one id for each container, or none to have them made up. With ids a retry is safe: a
  // repeat returns the first answer.
  std::vector<std::string> ids{};
  std::string node{};  // The caller's own choice of node, which is checked and committed.
  // If this is set, as many of `count` are placed as fit, and `ids` are used in order.
  std::optional<std::size_t> min_count{};
};

// Converts a gang into the members of a job, for Producer::submit.
BERTH_API std::vector<JobMember> job_members(const std::vector<Member>& gang);

// In this answer to `schedule`, the items are the containers of resource requests, as granted.
struct Scheduled : Listing<Allocation> {
  std::vector<StartedJob> started{};    // These are in the order in which they started.
  std::vector<Reservation> reserved{};  // These are in order of partition.
};

struct SchedulerOptions {
  // Threads serve batches and very large tables. 0 is one for each core, and 1 only the caller's.
  unsigned threads = 0;
  // The seed breaks ties between nodes. By default each scheduler's differs, so few collide.
  std::optional<std::uint64_t> seed{};
  // A gang's search may take this many steps, of a few microseconds each, after its first dead end.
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
  // Works like prepare(), for a caller that asks the same things again and again: equal requests
  // share one compiled form, which the scheduler's cache keeps. Use the result on this thread only.
  [[nodiscard]] PreparedRequest prepare_cached(const Request& request);
  // Prepares the members of a placement spec: "zk(3),notin,node,zk:hbase(5),in,rack,zk". Each is
  // `common` with the entry's tag added and its expression ANDed. Any `ids` go to the containers in
  // the order written.
  [[nodiscard]] std::vector<Member> prepare_spec(std::string_view spec, const Request& common,
                                                 const std::vector<std::string>& ids = {});

  // Finds the nodes that pass the global, application and request constraints. It takes no lock and
  // makes no system call. Nor does it allocate, unless the table has outgrown the last query's
  // working memory or a stored constraint has changed.
  void query(const PreparedRequest& request, NodeSet& nodes);
  // Queries, and looks the names up at once, so that none is missing however the table changes.
  void query_with_names(const PreparedRequest& request, NodeSet& nodes);
  // Runs many queries on one state of the table, spread over threads. The spans are of one size.
  void query(std::span<const PreparedRequest> requests, std::span<NodeSet> answers);

  // Returns the best `most` nodes that pass, by the request's score alone. Without one, each has 0.
  [[nodiscard]] TopNodes top(const PreparedRequest& request, std::size_t most);

  // Lists each constraint in force, how many nodes it rejects, and with `node` what it saw there.
  [[nodiscard]] Explanation explain(const PreparedRequest& request, std::string_view node = {});
  // Returns for each node the first constraint that fails there (without `rejected`), or nothing.
  [[nodiscard]] std::vector<std::optional<Reason>> objections(const PreparedRequest& request,
                                                              std::span<const std::string> nodes);
  // Reads the nodes that pass, with what a scheduler needs to score them itself. It then commits
  // its choice with Member::node.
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
  // Moves containers, a few at a time. It makes no move that breaks another container's constraint.
  Moves rebalance(const RebalanceOptions& options);

  // Starts waiting jobs and grants resource requests, in their order, until none fits. Each start
  // is one transaction, and no other scheduler serves the same ones. Keep the Scheduler from call
  // to call: it remembers what waits.
  Scheduled schedule(const ScheduleOptions& options = {});
  // Returns the quotas that held a request back in the last schedule().
  [[nodiscard]] std::vector<Reason> quotas_reached() const;
  // Lists the outstanding requests of one application or all, by application, priority and id.
  [[nodiscard]] Listing<Pending> pending(std::string_view app = {});
  // Lists the jobs of one application or all: those that run, then those that wait, oldest first.
  [[nodiscard]] Listing<JobState> jobs(std::string_view app = {});

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

// Returns the instruction set that queries run on, such as "AVX2".
BERTH_API std::string_view instruction_set();

}  // namespace berth::inline BERTH_ABI
