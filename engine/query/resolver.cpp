#include "resolver.hpp"

#include <utility>

#include "plan.hpp"

namespace berth::engine {
namespace {

using constraint::Bounds;
using constraint::Namespace;
using constraint::Subject;

Tree or_without_domain(Term term) {
  if (term.scope == constraint::node_scope || term.scope == constraint::rack_scope) {
    return leaf(std::move(term));
  }
  Tree lacks_domain{.kind = Tree::Kind::not_all, .children = {leaf(has_domain_in(term.scope))}};
  return constraint::any_of({leaf(std::move(term)), std::move(lacks_domain)});
}

}  // namespace

void Resolver::resolve_namespaces(Tree& tree) const {
  for_each_leaf(tree, [&](Tree& each) { resolve_namespace(each.term, request_.app); });
}

std::int64_t Resolver::scopes_of_with(const Tree& tree) const {
  std::int64_t scopes = 0;
  for_each_leaf(tree, [&](const Tree& each) {
    if (each.term.bounds != Bounds::with) return;
    scopes |= std::int64_t{1} << scope_named(each.term.scope, policies_.levels);
  });
  return scopes;
}

void Resolver::count_newcomer_in(Tree& tree, std::int64_t with_scopes) const {
  with_scopes |= scopes_of_with(tree);
  for_each_leaf(tree, [&](Tree& each) {
    Term& term = each.term;
    if (term.subject != Subject::tag) return;
    const Bounds written = std::exchange(term.bounds, Bounds::fixed);
    if (written == Bounds::at_most) {
      term.max -= counts(term, newcomer_) ? 1 : 0;
    } else if (written == Bounds::apart) {
      each = or_without_domain(std::move(term));
    } else if ((request_.bootstrap || written == Bounds::with) && wants_some(term) &&
               counts(term, newcomer_)) {
      term.bounds = Bounds::bootstrap;
      term.number = written == Bounds::with ? with_scopes : 0;
    }
  });
}

void resolve_namespace(Term& term, std::string_view app) {
  if (term.subject != Subject::tag) return;
  if (term.space != Namespace::self && term.space != Namespace::not_self) return;
  term.owner = app;
  if (app.empty()) {
    term.space = Namespace::all;
  } else if (term.space == Namespace::self) {
    term.space = Namespace::app_id;
  }
}

Term has_domain_in(const std::string& scope) {
  return {.subject = Subject::schedulable, .scope = scope, .min = 0};
}

}  // namespace berth::engine
