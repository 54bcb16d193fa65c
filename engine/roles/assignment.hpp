#pragma once

// Shares out nodes among groups that compete for them.
//
// Groups are served strictest first, and an instance once counted is never given up, so a loose
// group cannot starve a strict one. A group that finds no room moves other groups' new instances
// aside, along a chain if need be. Where instances are of one size and constraints look at one
// node, those chains are the augmenting paths of a maximum flow, and the result is the best there
// is. Otherwise the problem is NP-hard and the result is valid, but may not be the largest.

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace berth::roles {

using NodeIndex = std::uint32_t;

// A seat is one instance of a group on a node.
struct Seat {
  std::size_t group = 0;
  NodeIndex node = 0;

  friend auto operator<=>(const Seat&, const Seat&) = default;
};

// A site is a cluster on which to try seats out. It alone knows about resources and constraints.
class Site {
 public:
  virtual bool admits(Seat seat) = 0;
  virtual bool admits_anywhere(std::size_t group) = 0;
  virtual void add(Seat seat) = 0;
  virtual void remove(Seat seat) = 0;  // The seat must have been added.

 protected:
  ~Site() = default;
};

struct GroupNeeds {
  std::size_t wanted = 0;
  std::vector<NodeIndex> nodes{};  // The only nodes that could ever admit the group, sorted.
  std::size_t choices = 0;         // The nodes that it has or could have now. Fewer is stricter.
  bool far_reaching = false;       // The group has a constraint that counts containers.
  bool open_ended = false;         // `wanted` is only an upper bound
  std::vector<std::size_t> follows{};  // The other groups that it has to be near, sorted.
  // The group takes the nodes that have the fewest of these sorted groups, its own among them.
  std::vector<std::size_t> kin{};
  std::map<NodeIndex, std::size_t> running_kin{};
};

// Returns the seats that it finds, in an order in which the site admits each. The site keeps them.
std::vector<Seat> assign(std::span<const GroupNeeds> demands, Site& site);

}  // namespace berth::roles
