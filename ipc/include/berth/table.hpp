#pragma once

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/export.hpp>
#include <berth/resource_request.hpp>
#include <berth/status.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

namespace detail {
struct Internals;
}

// A listing has values that were read from one state of the table.
template <class Item>
struct Listing {
  Version version = 0;
  std::vector<Item> items{};
};

// A Table is a process's attachment to a table. Copies share it, and any thread may use it.
//
// A name without a slash is a POSIX shared-memory object; one with a slash is a file's path. Every
// read sees one committed state, takes no lock and never waits for a writer.
class BERTH_API Table {
 public:
  // Others see the table whole or not at all. Throws ErrorCode::conflict if the name is taken.
  static Table create(std::string_view name, const CreateOptions& options = {});
  // A table of an earlier format is upgraded, unless a process of an earlier release is writing to
  // it. Read-only, it is left alone and converted into a copy, whose reads fail with
  // ErrorCode::bad_table once the table has changed and the copy is a second old.
  static Table open(std::string_view name, const OpenOptions& options = {});
  // Removes the name, unless it is not a table's. Attached processes keep what they have.
  static void destroy(std::string_view name);
  // Destroys the table, and attached processes get ErrorCode::bad_table from then on, so that none
  // goes on writing to a table that nobody can open. `berth destroy` does this.
  static void retire(std::string_view name);
  // Rebuilds a table that fails check(), or is from another boot, from its records, and returns
  // what was wrong. If nothing was, it is left as it is. Attached processes get
  // ErrorCode::bad_table from then on, and must open it again.
  static Audit repair(std::string_view name, const OpenOptions& options = {});
  // Brings a table of an earlier format to this one, whoever is attached: they get
  // ErrorCode::bad_table, as after a repair. Returns the format that it had.
  static std::uint32_t upgrade(std::string_view name, const OpenOptions& options = {});

  [[nodiscard]] Version version() const;
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] Usage usage(std::size_t most_tags) const;

  [[nodiscard]] std::optional<NodeState> node(std::string_view name) const;
  [[nodiscard]] std::optional<Application> application(std::string_view id) const;
  [[nodiscard]] std::optional<Allocation> allocation(std::string_view id) const;

  [[nodiscard]] Listing<NodeState> nodes(const NodeFilter& filter = {}) const;  // by name
  [[nodiscard]] Listing<Application> applications() const;                      // by id
  [[nodiscard]] Listing<Allocation> allocations(
      const AllocationFilter& filter = {}) const;  // by id
  // Lists the allocations in violation, and why. The filter's `violating` need not be set.
  [[nodiscard]] Listing<Violation> violations(const AllocationFilter& filter = {}) const;
  [[nodiscard]] Listing<QuotaState> quotas() const;        // by name
  [[nodiscard]] Listing<QueueShare> shares() const;        // by name
  [[nodiscard]] Listing<BudgetState> budgets() const;      // by name
  [[nodiscard]] Listing<Constraint> constraints() const;   // by key
  [[nodiscard]] Listing<Level> levels() const;             // as declared
  [[nodiscard]] Listing<Partition> partitions() const;     // by name
  [[nodiscard]] std::optional<QueueState> queues() const;  // nothing until rules are loaded
  // Lists outstanding requests, of one application or all, by application, priority, id and name.
  [[nodiscard]] Listing<Ask> asks(std::string_view app = {}) const;

  // Recomputes every column from the records, on a private copy, and compares.
  [[nodiscard]] Audit check() const;

  // Gives `write` each of the JSON operations that rebuild the table, from one state of it, and
  // returns that state's version. It works on a private copy, so `write` may take its time.
  Version dump(const std::function<void(std::string_view operation)>& write) const;

  // Sleeps until the version is past `seen`, and returns it; or returns `seen` at the timeout.
  // It releases leases as they expire, which is a change like any other. A read-only handle can
  // neither do that nor ask writers to wake it, so it looks every few milliseconds instead.
  Version wait(Version seen, std::chrono::milliseconds timeout) const;

  // Makes all that this thread does to the table inside `work`, through any Producer or Scheduler
  // of this attachment, one transaction. Its reads see its writes. If `work` throws, or a write in
  // it failed, nothing is kept. Other writers wait meanwhile, so keep it short.
  Version batch(const std::function<void()>& work) const;
  // Runs a batch on a private draft: each call in `work` answers as it would in a batch, and
  // nothing is kept. It takes no lock, and works on a read-only handle. If writers outrun it,
  // `work` is broken off by an exception that it must let pass, and runs again from the start.
  void dry_run(const std::function<void()>& work) const;

 private:
  friend struct detail::Internals;
  struct State;
  explicit Table(std::shared_ptr<State> state);
  std::shared_ptr<State> state_;
};

}  // namespace berth::inline BERTH_ABI
