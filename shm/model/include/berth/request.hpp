#pragma once

// What a scheduler asks, as plain values.

#include <berth/export.hpp>
#include <berth/quantity.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace berth::inline BERTH_ABI {

// A container's own labels: one value for each key.
using ContainerLabels = std::map<std::string, std::string, std::less<>>;

// Keeps the domains of `scope` within `max_skew` containers of each other, as Kubernetes does.
struct Spread {
  std::string scope{};
  std::string tag{};  // any target: "web", "all/web", "all/[app=web,version=v2]"
  std::int32_t max_skew = 1;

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
  first_fit,  // any, found as soon as possible
  pack,       // the least room
  balance,    // the most room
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

  friend bool operator==(const Request&, const Request&) = default;
};

struct PlaceOptions {
  bool dry_run = false;
  std::optional<std::chrono::milliseconds> lease{};  // released after this, unless confirmed
  std::vector<std::string> evict{};  // released if, and only if, the placement succeeds
};

// The containers with `tag` ("web", "all/*", "all/[app=web]") in a node's domain of `scope`.
struct Count {
  std::string scope = "node";
  std::string tag{};
};

}  // namespace berth::inline BERTH_ABI
