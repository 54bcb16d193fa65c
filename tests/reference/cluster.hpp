#pragma once

// A cluster as plain records, and the documented rules applied to them in the most obvious way.
// Every count is made afresh from the records. It shares no code with the library.

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "request.hpp"

namespace reference {

struct Node {
  std::string rack{};
  std::string partition{};
  std::map<std::string, Names> labels{};
  Amounts capacity{};
  bool schedulable = true;
  std::vector<Taint> taints{};
};

// A request that has its `node`.
using Container = Request;

struct ConstraintKey {
  std::string app{};
  Names source_tags{};
  std::string name{};

  friend bool operator<(const ConstraintKey& left, const ConstraintKey& right) {
    return std::tie(left.app, left.source_tags, left.name) <
           std::tie(right.app, right.source_tags, right.name);
  }
};

struct Cluster {
  std::map<std::string, Node> nodes;
  std::map<std::string, Container> containers;  // by id
  std::map<std::string, std::string> level_labels;
  std::map<std::string, bool> exclusive;  // by partition
  std::map<std::string, Names> app_tags;
  std::map<ConstraintKey, Expression> constraints;
};

// One for each node, in the order of their names.
using Verdicts = std::vector<bool>;

enum class Level : std::uint8_t { global, app, request };

// One of the things that a node must pass.
struct Rule {
  Level level = Level::request;
  Verdicts verdicts{};
  bool written = true;  // false for a cordon, a closed partition or a guard
};

std::vector<Rule> rules_for(const Cluster& cluster, const Request& request);

// The names of the nodes that pass every rule, in order.
std::vector<std::string> answer(const Cluster& cluster, const Request& request);

// Where an expression holds for this asker.
Verdicts evaluate(const Cluster& cluster, const Request& asker, const Expression& expression);

// The rest are by node.
using Numbers = std::map<std::string, double>;

// The containers that the target names in each node's domain. A node that has none is left out.
Numbers counts_for(const Cluster& cluster, const Request& asker, const std::string& scope,
                   const Target& target);
// The same as a spread counts them.
Numbers counts_for(const Cluster& cluster, const Request& asker, const Spread& spread);
// Never negative.
Numbers free_amounts(const Cluster& cluster, const std::string& resource);
int untolerated_taints(const Node& node, const Request& request, const Names& effects);

// With the largest magnitude on the way there, which bounds the error of any other arithmetic.
struct Valued {
  double value = 0;
  double largest = 0;
};
std::map<std::string, Valued> evaluate(const Cluster& cluster, const Request& asker,
                                       const Score& score);

// Whether the container's own and stored constraints fail where it is, leaving it out.
bool is_violating(Cluster cluster, const std::string& id);

// Whether its spreads would let it be placed where it is, among the others.
bool keeps_its_spreads(const Cluster& others, const Container& container);

// Whether the container's top-level `notin` and `at-most` terms hold where it is.
bool keeps_its_limits(const Cluster& cluster, const Container& container);

// Tries every order of the members, and every node for each: of these, unless they are null.
bool has_valid_gang(Cluster cluster, const std::vector<Request>& members,
                    const Names* only = nullptr);

// The nodes of each domain of the scope.
std::map<std::string, Names> domains_of(const Cluster& cluster, const std::string& scope);

}  // namespace reference
