#pragma once

// Every front end yields a Tree: expressions, label selectors, partitions, resources, locality and
// guards. Each leaf asks the same question: is some count between two bounds?

#include <berth/request.hpp>

#include <algorithm>
#include <array>
#include <limits>

#include "requirement.hpp"

namespace berth::constraint {

// This is Int.MAX. No count is larger, so as an upper bound it is no bound.
inline constexpr std::int64_t unbounded = std::numeric_limits<std::int32_t>::max();

inline constexpr std::string_view node_scope = "node";
inline constexpr std::string_view rack_scope = "rack";

// An expression reads these keys as Subject::host and Subject::partition.
inline constexpr const char* host_key = "host";
inline constexpr const char* partition_key = "yarn_node_partition/";

// A namespace says whose containers are counted.
enum class Namespace : std::uint8_t { self, not_self, all, app_id, app_tag };
inline constexpr auto namespace_names =
    std::to_array<std::string_view>({"self", "not-self", "all", "app-id", "app-tag"});

// A subject says what is counted, on the node or in its domain.
enum class Subject : std::uint8_t {
  tag,          // containers of (`space`, `owner`) that the target `name` names
  guard,        // containers of (`space`, `owner`) that hold the guard whose key is `name`
  resource,     // free thousandths of `name`. Node scope only; `max` is unused
  label,        // nodes whose key `name` has one of `values`
  label_key,    // nodes that have the key `name`
  label_above,  // nodes whose key `name` is an integer above `number`
  label_below,  // ... below `number`
  host,         // nodes whose label `host` is one of `values`, or without one, whose name is
  node_name,    // nodes whose name is one of `values`
  rack_name,    // nodes whose rack is one of `values`. Node scope only
  partition,    // nodes whose partition is one of `values`
  partitioned,  // nodes that have a partition
  node,         // nodes, of any kind. Node scope only
  schedulable,  // nodes that are schedulable
  taint,        // a node's taints of the sort `name`, but for those that `tolerations` match
};

// These are the ways to read a tag term's bounds. The optimiser combines only `fixed` terms.
enum class Bounds : std::uint8_t {
  fixed,
  at_most,    // `max` includes the newcomer. Merging lowers it if need be, and makes it `fixed`
  bootstrap,  // `min` is 0 while the tag is nowhere: on no node or, if `number` is not 0, in no
              // domain of the scopes whose bits it has
  spread,     // `max` (which may be negative) is added to the least count of any eligible domain.
              // `number` says which of the request's spread rules it is
  apart,      // a `notin` that also holds on a node with no domain. Merging spells that out
  with,       // an `in` that merging makes `bootstrap`, if it counts the newcomer
};

// A term holds where min <= count <= max. At a declared level it never holds on a node that has no
// domain, whatever the bounds. Terms that count nodes have the bounds (1, unbounded) or (0, 0).
struct Term {
  Subject subject = Subject::tag;
  std::string scope{node_scope};  // The scope is in lower case.
  Namespace space = Namespace::self;
  // The owner is the id for app_id, and the tag for app_tag. After merging there is no `self`, and
  // not_self has the application that it leaves out.
  std::string owner{};
  std::string name{};                 // A key is in its canonical form.
  std::vector<std::string> values{};  // The values are sorted and distinct.
  std::int64_t number = 0;
  std::int64_t min = 1;
  std::int64_t max = unbounded;
  Bounds bounds = Bounds::fixed;
  std::vector<Requirement> requirements{};  // A target in brackets has these; `name` is its text.
  std::vector<Toleration> tolerations{};

  friend auto operator<=>(const Term&, const Term&) = default;
};

// These two test for the bounds of `in` and of `notin`.
inline bool wants_some(const Term& term) {
  return term.bounds == Bounds::fixed && term.min == 1 && term.max == unbounded;
}

inline bool wants_none(const Term& term) {
  return term.bounds == Bounds::fixed && term.min == 0 && term.max == 0;
}

inline bool counts_containers(const Term& term) {
  return term.subject == Subject::tag || term.subject == Subject::guard;
}

// A default Tree is true: the AND of nothing. The OR of nothing is false.
//
// Even to move one is dear beside the rest of compiling a request, so the passes work in place.
struct Tree {
  enum class Kind : std::uint8_t {
    term,
    all_of,
    any_of,
    not_all,  // This negates all_of. It has no spelling, but guards need it.
  };

  Kind kind = Kind::all_of;
  Term term{};
  std::vector<Tree> children{};
};

inline Tree leaf(const Term& term) {
  return {.kind = Tree::Kind::term, .term = term};
}

inline Tree leaf(Term&& term) {
  return {.kind = Tree::Kind::term, .term = std::move(term)};
}

inline Tree all_of(std::vector<Tree> children) {
  return {.kind = Tree::Kind::all_of, .children = std::move(children)};
}

inline Tree any_of(std::vector<Tree> children) {
  return {.kind = Tree::Kind::any_of, .children = std::move(children)};
}

// Calls `visit` with each leaf of a Tree or a const Tree.
template <class AnyTree, class Visit>
void for_each_leaf(AnyTree& tree, const Visit& visit) {
  if (tree.kind == Tree::Kind::term) visit(tree);
  for (auto& child : tree.children) for_each_leaf(child, visit);
}

template <class Test>
bool has_term(const Tree& tree, const Test& test) {
  bool found = false;
  for_each_leaf(tree, [&](const Tree& each) { found = found || test(each.term); });
  return found;
}

// Orders trees by what they say.
inline std::strong_ordering compare(const Tree& left, const Tree& right) {
  if (left.kind != right.kind) return left.kind <=> right.kind;
  if (left.kind == Tree::Kind::term) return left.term <=> right.term;
  return std::lexicographical_compare_three_way(left.children.begin(), left.children.end(),
                                                right.children.begin(), right.children.end(),
                                                compare);
}

struct TreeOrder {
  bool operator()(const Tree& left, const Tree& right) const {
    return std::is_lt(compare(left, right));
  }
};

// Calls `visit` with each part that a tree requires outright: its nested ANDs opened, in order.
template <class AnyTree, class Visit>
void for_each_conjunct(AnyTree& tree, const Visit& visit) {
  if (tree.kind != Tree::Kind::all_of) return visit(tree);
  for (auto& child : tree.children) for_each_conjunct(child, visit);
}

inline std::vector<Tree> conjuncts(Tree tree) {
  std::vector<Tree> found;
  for_each_conjunct(tree, [&](Tree& part) { found.push_back(std::move(part)); });
  return found;
}

}  // namespace berth::constraint
