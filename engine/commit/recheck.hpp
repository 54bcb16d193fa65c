#pragma once

// A Recheck tests under the writer lock that a container still passes on its node.
//
// Most writes concern other containers than those that the request counts. If none of those has
// come or gone, and no node or policy has changed, then only the node's room can have. That narrow
// test keeps the lock for much less time than running the whole plan does.

#include <cstdint>
#include <optional>

#include "evaluator.hpp"
#include "query.hpp"

namespace berth::engine {

// A basis is a committed state in which a container passed, with nothing else added or taken away.
struct Basis {
  // Returns nothing if the view is a batch or a draft, or shows work that may yet be undone.
  static std::optional<Basis> of(const Snapshot& view, const Query& query);

  store::Watermark commit;
  std::uint64_t nodes_stamp = 0;
  std::uint64_t query_revision = 0;
};

class Recheck {
 public:
  explicit Recheck(Evaluator& evaluator) : evaluator_(evaluator) {}

  // Without a basis, the whole plan is run.
  bool passes(const Snapshot& now, Query& query, Slot slot, const std::optional<Basis>& basis);

  // These count this thread's narrow tests, and its tests that ran the whole plan.
  static inline thread_local std::uint64_t narrow_tests = 0;
  static inline thread_local std::uint64_t full_tests = 0;

 private:
  bool only_room_has_changed(const Snapshot& now, const Query& query, const Basis& basis);
  bool has_room(const Snapshot& now, const Plan& plan, Slot slot);

  Evaluator& evaluator_;
  table::ClassFinder finder_;
  Operand resource_;
};

}  // namespace berth::engine
