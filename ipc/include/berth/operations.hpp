#pragma once

// These are the JSON Lines operations of `berth apply`, for programs that carry them another way.

#include <berth/answer.hpp>
#include <berth/cluster.hpp>
#include <berth/error.hpp>
#include <berth/export.hpp>
#include <berth/role_plan.hpp>
#include <berth/scheduler.hpp>
#include <berth/table.hpp>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace berth::inline BERTH_ABI {

struct Reply {
  bool ok = false;
  std::string line{};            // One JSON object, without a line break.
  std::optional<Error> error{};  // This is set if the reply is not ok.
};

// Only one thread may use an Operations at a time, so give each thread its own.
class BERTH_API Operations {
 public:
  explicit Operations(Table table, const SchedulerOptions& options = {});
  Operations(Operations&& other) noexcept;
  Operations& operator=(Operations&& other) noexcept;
  ~Operations();

  // Applies one operation, atomically. A bad one changes nothing, and is answered, not thrown.
  [[nodiscard]] Reply apply(std::string_view line);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// These turn results of the C++ interface into the reply lines that carry them.
BERTH_API std::string to_json(const Error& error);
BERTH_API std::string to_json(const NodeSet& nodes);
BERTH_API std::string to_json(const TopNodes& top);
BERTH_API std::string to_json(const Explanation& explanation);
BERTH_API std::string to_json(const Outcome& outcome);
BERTH_API std::string to_json(const Stats& stats);
BERTH_API std::string to_json(const RolePlan& plan, bool is_applied);
BERTH_API std::string to_json(const Moves& moves);
BERTH_API std::string to_json(const Listing<Violation>& violations);
BERTH_API std::string to_json(const Listing<QuotaState>& quotas);
BERTH_API std::string to_json(const Listing<BudgetState>& budgets);
BERTH_API std::string to_json(const Listing<NodeState>& nodes);
BERTH_API std::string to_json(const Listing<Application>& applications);
BERTH_API std::string to_json(const Listing<Allocation>& allocations);
BERTH_API std::string to_json(const Listing<Constraint>& constraints);
BERTH_API std::string to_json(const Listing<Pending>& pending);
BERTH_API std::string to_json(const Listing<JobState>& jobs);
BERTH_API std::string to_json(const Listing<QueueShare>& queues);
BERTH_API std::string to_json(const Scheduled& scheduled);

}  // namespace berth::inline BERTH_ABI
