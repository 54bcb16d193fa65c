#pragma once

// Resolving works into a tree what depends on who asks: `self`, and whether a term counts the
// newcomer. This file also converts between the table's guards and the terms of a tree.

#include <berth/request.hpp>

#include "cache.hpp"
#include "constraint/expression_parser.hpp"
#include "constraint/tree.hpp"
#include "policies.hpp"
#include "table/index/guards.hpp"

namespace berth::engine {

using constraint::Term;
using constraint::Tree;

// Returns whether a resolved tag term would count the newcomer.
bool counts(const Term& term, const table::Newcomer& newcomer);

// The term must be resolved.
table::Guard as_guard(const Term& term);
// Returns a term that counts the containers that a guard limits.
Term guarded_count(const table::Guard& guard);
// Returns a tree that holds where no holder of the guard forbids one more container. A shared guard
// is held by every application but `asker`, or if that is empty by its owner alone.
Tree guard_tree(const table::Guard& guard, std::string_view asker);
// Given a result of guard_tree, these return the term that counts the holders, and the guard.
const Term& holders_in(const Tree& tree);
table::Guard guard_in(const Tree& tree);
// Returns the guard's limit as an expression.
std::string guard_text(const table::Guard& guard);

// Both give a tag term's namespace its owner: the application that asks, if any.
void resolve_namespace(Term& term, std::string_view app);
void resolve_namespaces(Tree& tree, std::string_view app);

struct Resolver {
  [[nodiscard]] constraint::ParseOptions options() const { return {.levels = policies.levels}; }

  // Prepares a tree to be stored with an allocation, which has an application even if the request
  // has none.
  void make_storable(Tree& tree) const {
    if (request.app.empty()) resolve_namespaces(tree, {});
  }

  // Returns a bit for each scope in which the tree has a `with` term.
  [[nodiscard]] std::int64_t scopes_of_with(const Tree& tree) const;
  // Adjusts the bounds of terms that would count the newcomer. Namespaces must be resolved first.
  // `with_scopes` are those of the whole expression, if the tree is only a part of one.
  void count_newcomer_in(Tree& tree, std::int64_t with_scopes = 0) const;

  const Request& request;
  const Policies& policies;
  Cache& cache;
  table::Newcomer newcomer = newcomer_for(request, policies);
};

// Returns a term that holds where the node has a domain in the scope.
Term has_domain_in(const std::string& scope);

}  // namespace berth::engine
