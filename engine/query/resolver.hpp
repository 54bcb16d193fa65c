#pragma once

// Works into a tree what depends on who asks: `self`, and whether a term counts the newcomer.

#include <berth/request.hpp>

#include <cstdint>
#include <string>
#include <string_view>

#include "cache.hpp"
#include "constraint/expression_parser.hpp"
#include "guard_terms.hpp"
#include "policies.hpp"

namespace berth::engine {

// The request and the policies outlive it.
class Resolver {
 public:
  Resolver(const Request& request, const Policies& policies, Cache& cache)
      : cache_(cache),
        request_(request),
        policies_(policies),
        newcomer_(newcomer_for(request, policies)) {}

  [[nodiscard]] Cache& cache() const { return cache_; }
  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] const table::Newcomer& newcomer() const { return newcomer_; }
  [[nodiscard]] constraint::ParseOptions options() const { return {.levels = policies_.levels}; }

  void resolve_namespaces(Tree& tree) const;
  // Before its text is kept with an allocation, which has an application even if the request has
  // none.
  void make_storable(Tree& tree) const {
    if (request_.app.empty()) resolve_namespaces(tree);
  }

  // A bit for each.
  [[nodiscard]] std::int64_t scopes_of_with(const Tree& tree) const;
  // The namespaces are resolved. `with_scopes` are those of the whole expression, if the tree is
  // only a part of one.
  void count_newcomer_in(Tree& tree, std::int64_t with_scopes = 0) const;

 private:
  Cache& cache_;
  const Request& request_;
  const Policies& policies_;
  table::Newcomer newcomer_;
};

// Gives a tag term's namespace its owner: the application that asks, if any.
void resolve_namespace(Term& term, std::string_view app);

// Holds where the node has a domain in the scope.
Term has_domain_in(const std::string& scope);

}  // namespace berth::engine
