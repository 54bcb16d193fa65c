#include "guard_terms.hpp"

#include <string>

#include "requirement.hpp"

namespace berth::engine {
namespace {

using constraint::Namespace;
using constraint::Subject;
using constraint::unbounded;
using table::Guard;

Guard::Binds whom(Namespace space) {
  switch (space) {
    case Namespace::app_id:
      return Guard::Binds::app;
    case Namespace::not_self:
      return Guard::Binds::other_apps;
    case Namespace::app_tag:
      return Guard::Binds::tagged_apps;
    default:
      return Guard::Binds::all;
  }
}

Namespace space_of(Guard::Binds whom) {
  switch (whom) {
    case Guard::Binds::app:
      return Namespace::app_id;
    case Guard::Binds::other_apps:
      return Namespace::not_self;
    case Guard::Binds::tagged_apps:
      return Namespace::app_tag;
    default:
      return Namespace::all;
  }
}

}  // namespace

bool counts(const Term& term, const table::Newcomer& newcomer) {
  return term.subject == Subject::tag && is_among(whom(term.space), term.owner, newcomer) &&
         names_container(term.name, term.requirements, newcomer.tags, newcomer.labels);
}

Guard as_guard(const Term& term) {
  return {.binds = whom(term.space),
          .owner = term.owner,
          .tag = term.name,
          .scope = term.scope,
          .most = term.max,
          .requirements = term.requirements};
}

Term guarded_count(const Guard& guard) {
  return {.scope = guard.scope,
          .space = space_of(guard.binds),
          .owner = guard.owner,
          .name = guard.tag,
          .min = 0,
          .max = guard.most,
          .requirements = guard.requirements};
}

// No count is under a negation, so that raising any count can only make the tree false.
Tree guard_tree(const Guard& guard, Namespace holders, std::string_view app) {
  const Term no_holder{.subject = Subject::guard,
                       .scope = guard.scope,
                       .space = holders,
                       .owner = std::string(app),
                       .name = guard_key(guard),
                       .min = 0,
                       .max = 0};
  Tree tree{.kind = Tree::Kind::any_of};
  tree.children.push_back(leaf(no_holder));
  if (guard.most > 0) {
    Term has_room = guarded_count(guard);
    --has_room.max;
    tree.children.push_back(leaf(has_room));
  }
  if (guard.scope != constraint::node_scope && guard.scope != constraint::rack_scope) {
    Term has_domain = no_holder;
    has_domain.max = unbounded;
    tree.children.push_back({.kind = Tree::Kind::not_all, .children = {leaf(has_domain)}});
  }
  return tree;
}

}  // namespace berth::engine
