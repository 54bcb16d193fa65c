#pragma once

// What a scheduler is told, as plain values.

#include <berth/cluster.hpp>
#include <berth/export.hpp>

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

// Who set a constraint. All that the table itself demands, such as a guard, counts as global.
enum class ConstraintLevel : std::uint8_t { global, app, request };

BERTH_API std::string_view to_string(ConstraintLevel level) noexcept;

// What one constraint saw on one node. `observed` is a count of containers or of nodes, the free
// thousandths of a resource, or for an OR the number of its alternatives that hold.
struct Observation {
  bool holds = false;
  std::int64_t observed = 0;
  std::int64_t min = 0;
  std::optional<std::int64_t> max{};
  std::string detail{};                 // the same in words: "rack /r1 has 2 of zk; allowed 0 to 1"
  std::vector<std::string> blockers{};  // up to ten of the containers that it counted
};

// What sort of thing a Reason speaks of, for programs that word it in their own way.
enum class ReasonKind : std::uint8_t {
  expression,
  selector,
  partition,
  resource,
  spread,
  cordon,
  taint,
  exclusive,  // Some partitions are closed to requests that do not name them.
  guard,      // A running container's rule binds newcomers.
  with,       // An expression that is one `with`.
  apart,      // An expression that is one `apart`.
  quota,
  budget,
  other,
};

// One constraint in force. A top-level AND gives a reason for each of its terms.
struct Reason {
  ConstraintLevel level = ConstraintLevel::request;
  std::string constraint{};
  std::string source{};        // which stored constraint it is part of, if that has a name or tags
  std::uint64_t rejected = 0;  // nodes that it alone would rule out
  std::optional<Observation> on_node{};
  ReasonKind kind = ReasonKind::other;
  std::string subject{};  // The resource that it needs, or the first target that it counts.
};

// What a score, or a part of one, comes to on a node.
struct ScoreTerm {
  std::string text{};
  float value = 0;
};

struct Explanation {
  Version version = 0;
  std::uint64_t total = 0;  // nodes in the table
  std::uint64_t count = 0;  // that pass everything
  std::string node{};       // the one that `on_node` speaks of, if any
  std::vector<Reason> reasons{};
  std::vector<std::string> hints{};
  // On `node`: the request's whole score, then the terms that it adds up, then what they read.
  std::vector<ScoreTerm> score{};
};

// Several lines, for people.
BERTH_API std::ostream& operator<<(std::ostream& out, const Explanation& explanation);

// The best of the nodes that pass, the best first.
struct TopNodes {
  Version version = 0;
  std::uint64_t count = 0;  // that pass
  std::vector<std::string> nodes{};
  std::vector<float> scores{};
};

enum class Refusal : std::uint8_t {
  impossible,  // proved: no order and no choice of nodes would do
  gave_up,     // the search ran out of budget
};

// Why a gang was not placed, seen from the furthest that the search got.
struct Failure {
  Refusal why = Refusal::impossible;
  std::size_t member = 0;  // index of the member that found no node
  std::size_t fitted = 0;  // containers that had found one
  std::size_t wanted = 0;
  Explanation explanation{};
  // Those of its hints that tell of the search, and not of a constraint.
  std::vector<std::string> search_hints{};
};

// The answer to a placement.
struct BERTH_API Outcome {
  Version version = 0;
  std::vector<Allocation> allocations{};  // in the order of the members
  std::vector<std::string> evicted{};
  std::optional<Failure> failure{};
  std::uint32_t conflicts = 0;  // times that another process got there first

  [[nodiscard]] bool placed() const noexcept { return !failure; }
  // Why not, in several lines for people; empty if it was placed.
  [[nodiscard]] std::string explanation() const;
};

// An allocation that could not be placed where it is, and the constraints that fail there.
struct Violation {
  Allocation allocation{};
  std::vector<Reason> reasons{};  // without `rejected`
};

struct Move {
  std::string id{};
  std::string from{};
  std::string to{};

  friend bool operator==(const Move&, const Move&) = default;
};

// An allocation that should have moved, and could not.
struct Stuck {
  std::string id{};
  std::vector<Reason> reasons{};
};

// The answer to a drain or a rebalance.
struct Moves {
  Version version = 0;
  std::vector<Move> moves{};  // each is valid after those before it
  std::vector<Stuck> stuck{};
  bool finished = true;  // It is false if the time limit ended the planning.
};

}  // namespace berth::inline BERTH_ABI
