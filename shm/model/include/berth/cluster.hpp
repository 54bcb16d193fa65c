#pragma once

// The records that a table holds, as plain values.

#include <berth/export.hpp>
#include <berth/quantity.hpp>
#include <berth/request.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace berth::inline BERTH_ABI {

// Counts a table's committed changes, from 0.
using Version = std::uint64_t;

// Milliseconds of the system clock.
using Instant = std::chrono::sys_time<std::chrono::milliseconds>;

// Kubernetes labels and YARN attributes alike. A key may have several values.
using Labels = std::multimap<std::string, std::string, std::less<>>;

// How many devices each resource comes in, such as GPUs. Each device has 1 of it.
using DeviceCounts = std::map<std::string, std::uint32_t, std::less<>>;
// Which devices of each resource, from 0.
using DeviceIndexes = std::map<std::string, std::vector<std::uint32_t>, std::less<>>;

// Keeps off the containers that do not tolerate it.
struct Taint {
  std::string key{};
  std::string value{};
  TaintEffect effect = TaintEffect::no_schedule;

  friend auto operator<=>(const Taint&, const Taint&) = default;
};

struct Node {
  std::string name{};
  std::string rack{};       // empty: "/default-rack"
  std::string partition{};  // empty: none
  Labels labels{};
  Resources capacity{};
  bool schedulable = true;

  DeviceCounts devices{};  // each is also that resource's capacity
  std::vector<Taint> taints{};

  friend bool operator==(const Node&, const Node&) = default;
};

// A change to a node. A field without a value is kept; an empty value clears it.
struct NodeUpdate {
  std::string name{};
  std::optional<std::string> rack{};
  std::optional<std::string> partition{};
  std::optional<Labels> labels{};
  std::optional<Resources> capacity{};
  std::optional<bool> schedulable{};
  bool merge_keys = false;  // labels, capacity and devices replace only the keys that they have
  std::optional<DeviceCounts> devices{};
  std::optional<std::vector<Taint>> taints{};
};

// A scope beside `node` and `rack`. A node's domain is its value for `label`: the least, if it has
// several. One that is named "label/" and its label is a label scope, which has a limit of its own.
struct Level {
  std::string name{};
  std::string label{};

  friend bool operator==(const Level&, const Level&) = default;
};

struct Partition {
  std::string name{};
  bool exclusive = true;  // closed to requests that do not name it

  friend bool operator==(const Partition&, const Partition&) = default;
};

struct Application {
  std::string id{};
  std::vector<std::string> tags{};  // what `app-tag/T/` selects by
  std::string user{};
  std::vector<std::string> groups{};  // the primary group first
  std::string name{};
  std::string queue{};
  bool mapped = false;  // `queue` is what the queue rules gave, and they are not asked again

  friend bool operator==(const Application&, const Application&) = default;
};

// A table's queue rules, as QueueText, and the queues that its applications have created.
struct QueueState {
  std::string config{};  // empty in a change that only adds to `created`
  std::optional<std::string> rules{};
  std::vector<std::string> created{};  // full paths of leaves, oldest first

  friend bool operator==(const QueueState&, const QueueState&) = default;
};

// A stored constraint. Its key is (app, source_tags, name).
struct Constraint {
  std::string app{};                       // empty: global
  std::vector<std::string> source_tags{};  // it binds the requests that carry all of these
  std::string name{};
  std::string expression{};

  friend bool operator==(const Constraint&, const Constraint&) = default;
};

// Caps what some applications hold together. One of `app`, `app_tag` and `queue` says which.
struct Quota {
  std::string name{};
  std::string app{};
  std::string app_tag{};
  std::string queue{};  // with the queues below it
  Resources resources{};
  // Only a queue has the rest. Others may borrow its guarantee while it is idle.
  Resources guaranteed{};
  // Each of these stands in place of the amounts, for that much of all that schedulable nodes have.
  std::optional<Quantity> resources_percent{};
  std::optional<Quantity> guaranteed_percent{};

  friend bool operator==(const Quota&, const Quota&) = default;
};

struct QuotaState {
  Quota quota{};
  Resources used{};  // of each of its resources
};

// A queue's use, with that of the queues below it, against its sizes.
struct QueueShare {
  std::string name{};  // The path from `root`.
  Resources used{};
  Resources guaranteed{};
  Resources ceiling{};
  double share = 0;  // The greatest, over its guaranteed resources, of used over guaranteed.
  std::uint64_t waiting = 0;  // Jobs.
};

// Keeps some containers running through preemptions and moves.
struct Budget {
  std::string name{};
  std::string target{};  // "all/[app=db]"
  std::uint32_t min_running = 0;
  bool strict = false;  // never broken, where otherwise it is as a last resort
  // With it, so many may stop, however many are running. Its owner keeps it up to date.
  std::optional<std::uint32_t> disruptions_allowed{};

  friend bool operator==(const Budget&, const Budget&) = default;
};

struct BudgetState {
  Budget budget{};
  std::uint64_t running = 0;
};

enum class Locality : std::uint8_t { node_local, rack_local, off_switch };

// Which resource request an allocation answered, and how well.
struct Grant {
  Locality locality = Locality::off_switch;
  std::int32_t priority = 0;
  std::int64_t request_id = -1;

  friend bool operator==(const Grant&, const Grant&) = default;
};

// One container on one node.
struct Allocation {
  std::string id{};
  std::string app{};
  std::string node{};
  std::vector<std::string> tags{};
  Resources resources{};

  // What it was placed under, as in Request. Kept to find violations and to enforce a guard.
  std::string expression{};
  std::string selector{};
  bool bootstrap = false;
  bool guard = false;

  std::optional<Instant> lease_expiry{};  // released then, unless confirmed
  std::optional<Grant> grant{};

  ContainerLabels labels{};
  std::int32_t precedence = 0;

  // The rest of what it was placed under.
  std::optional<std::string> partition{};
  std::vector<Spread> spread{};
  std::vector<Preference> prefer{};
  Strategy strategy = Strategy::first_fit;
  std::string score{};
  std::vector<Toleration> tolerations{};

  DeviceIndexes devices{};  // that it holds. Those that are not given are chosen

  // If the table has the allocation, a field with its default value is taken as left out, and the
  // known value stays. These say that the default is meant: `clears` for any field, by its name in
  // JSON. They are not stored.
  bool clears_labels = false;
  bool clears_precedence = false;

  std::string within{};                // the scope of which its gang shares one domain
  std::vector<std::string> evicted{};  // by its gang's preemption, so that a repeat can say
  std::optional<Instant> started{};    // for VictimOrder::kubernetes. No value: just now
  bool replaced_itself = false;        // its placement evicted an allocation of the same id
  std::vector<std::string> clears{};
  std::string job{};  // A preemption takes all of a job's containers or none.
  std::optional<std::chrono::milliseconds> limit{};  // How long it may run, from `started`.
  bool spare = false;  // It is beyond its job's `min_count`, so it may be evicted by itself.

  friend bool operator==(const Allocation&, const Allocation&) = default;
};

// A change to an allocation. A field without a value is kept; any other is replaced whole.
struct AllocationUpdate {
  std::string id{};
  std::optional<std::vector<std::string>> tags{};
  std::optional<ContainerLabels> labels{};
  std::optional<Resources> resources{};
  std::optional<std::int32_t> precedence{};
  DeviceIndexes devices{};  // those that are not given are kept, if they are as many as it needs
};

// Selects the allocations that pass every field that is set.
struct AllocationFilter {
  std::string app{};
  std::string node{};
  std::string rack{};
  std::string tag{};         // or any target: "all/[app=web]". `self` is `app`, or without one all
  Version since = 0;         // made, updated or confirmed after this version
  bool violating = false;    // whose own or stored constraints do not hold now
  bool with_spread = false;  // for `violating`: or whose spread is broken
  std::string job{};
};

// Selects the nodes that pass every field that is set.
struct NodeFilter {
  std::string name{};
  std::string rack{};
  std::string selector{};  // as in Request
};

// A node and what runs on it.
struct NodeState {
  Node node{};
  Resources used{};
  Resources free{};  // capacity less used, or zero where overcommitted
  std::uint64_t allocations = 0;
};

}  // namespace berth::inline BERTH_ABI
