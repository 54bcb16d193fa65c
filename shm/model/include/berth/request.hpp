#pragma once

// What a scheduler asks, as plain values.

#include <berth/export.hpp>
#include <berth/quantity.hpp>

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace berth::inline BERTH_ABI {

// A container's own labels: one value for each key.
using ContainerLabels = std::map<std::string, std::string, std::less<>>;

enum class TaintEffect : std::uint8_t {
  no_schedule,
  prefer_no_schedule,  // the node is avoided, not ruled out
  no_execute,          // as no_schedule: nothing is evicted by a taint
};

// Lets a container onto nodes with the taints that it matches, as in Kubernetes.
struct Toleration {
  std::string key{};    // empty, with `exists`: every key
  bool exists = false;  // any value will do
  std::string value{};
  std::optional<TaintEffect> effect{};  // no value: every effect

  friend auto operator<=>(const Toleration&, const Toleration&) = default;
};

// Whether a spread leaves out the nodes that fail a test, and their containers.
enum class NodePolicy : std::uint8_t { honor, ignore };

// Keeps the domains of `scope` within `max_skew` containers of each other, as Kubernetes does.
struct Spread {
  std::string scope{};
  std::string tag{};  // any target: "web", "all/web", "all/[app=web,version=v2]"
  std::int32_t max_skew = 1;
  bool soft = false;             // prefers the emptiest domain, and rules out no node
  std::int32_t min_domains = 1;  // while there are fewer, the emptiest counts as 0
  // With either, domains and counts are exactly Kubernetes', and the other has its default there.
  std::optional<NodePolicy> node_affinity_policy{};  // by default `honor`
  std::optional<NodePolicy> node_taints_policy{};    // by default `ignore`

  friend bool operator==(const Spread&, const Spread&) = default;
};

// Of the nodes that fit, the one whose true preferences weigh the most is taken.
struct Preference {
  std::string expression{};
  std::int32_t weight = 1;  // negative: avoid

  friend bool operator==(const Preference&, const Preference&) = default;
};

// Decides between equally preferred nodes. A node's room is how many times the request's resources
// fit into what it has free; with no resources requested, fewer containers count as more room.
enum class Strategy : std::uint8_t {
  first_fit,    // any, found as soon as possible
  pack,         // the least room
  balance,      // the most room
  least_waste,  // leaves the most room that the table's kinds of container could use
};

// One container that wants a node.
struct Request {
  std::string app{};  // empty: `self` reads as `all`, and a placement belongs to "default"
  std::vector<std::string> tags{};
  std::string expression{};
  // A label selector string, or the JSON text of a LabelSelector or of {"nodeSelectorTerms": ...}.
  std::string selector{};
  Resources resources{};
  std::optional<std::string> partition{};  // no value: the queue's default; empty: none
  bool bootstrap = false;                  // an `in` on its own tag holds while that tag is nowhere
  std::vector<Spread> spread{};

  // These matter to a placement, not to a query.
  bool guard = false;  // the expression's top-level `notin` and `at-most` also bind newcomers
  std::vector<Preference> prefer{};
  Strategy strategy = Strategy::first_fit;

  ContainerLabels labels{};
  std::string score{};  // arithmetic over a node, the highest first: "free(cpu) / capacity(cpu)"
  std::vector<Toleration> tolerations{};
  std::int32_t precedence = 0;  // the higher may preempt the lower
  bool ignore_cordon = false;   // unschedulable nodes pass too. Its allocations do not keep this

  friend bool operator==(const Request&, const Request&) = default;
};

// Which of the tenants that may go come back first, and what ranks nodes beside the top precedence.
enum class VictimOrder : std::uint8_t {
  fewest,      // the smallest, and a budget's only if it would break
  kubernetes,  // exactly as kube-scheduler: the oldest, and first those beyond a budget
};

struct PlaceOptions {
  bool dry_run = false;
  std::optional<std::chrono::milliseconds> lease{};  // released after this, unless confirmed
  std::vector<std::string> evict{};  // released if, and only if, the placement succeeds
  // A scope. The whole gang goes in one domain of it: of those that hold it, the least roomy.
  std::string within{};
  // Scopes, the narrowest first. The gang goes in one domain of the first that can hold it; and
  // there, or if none can, in as few narrower ones as are found. Never a reason to refuse.
  std::vector<std::string> compact{};
  // If the gang does not fit, evicts allocations of lower precedence than all its members.
  bool preempt = false;
  // Likewise these, whatever their precedence. Without `preempt`, only these.
  std::vector<std::string> may_evict{};
  bool evict_on_node_only = false;  // victims come only from the nodes that the gang takes
  VictimOrder victim_order = VictimOrder::fewest;
  // Makes the gang a job. With no value, a gang of two or more with `within` or `compact` is one
  // anyway, named after its first container. With an empty name it is not.
  std::optional<std::string> job{};
  std::optional<std::chrono::milliseconds> limit{};  // It informs the plan, and ends nothing.

  friend bool operator==(const PlaceOptions&, const PlaceOptions&) = default;
};

struct MoveOptions {
  std::string node{};  // empty: the best of the others
  bool dry_run = false;
};

// One of `node` and `rack`.
struct DrainOptions {
  std::string node{};
  std::string rack{};
  bool dry_run = false;
  // Planning stops after this long, and the plan so far is carried out.
  std::chrono::milliseconds time_limit = std::chrono::minutes(1);
};

enum class Goal : std::uint8_t {
  violations,  // moves the containers whose constraints or spread no longer hold
  pack,        // empties nodes
};

struct RebalanceOptions {
  Goal goal = Goal::violations;
  std::optional<std::size_t> max_moves{};
  bool dry_run = false;
  std::chrono::milliseconds time_limit = std::chrono::minutes(1);  // As for a drain.
};

// The containers with `tag` ("web", "all/*", "all/[app=web]") in a node's domain of `scope`.
struct Count {
  std::string scope = "node";
  std::string tag{};
};

}  // namespace berth::inline BERTH_ABI
