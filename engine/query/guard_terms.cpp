#include "guard_terms.hpp"

#include <string>

#include "constraint/printer.hpp"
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
  Tree tree{.kind = Tree::Kind::term,
            .term = {.subject = Subject::guard,
                     .scope = guard.scope,
                     .space = holders,
                     .owner = std::string(app),
                     .name = guard_key(guard),
                     .min = 0,
                     .max = 0}};
  std::vector<Tree> other_ways;
  if (guard.most > 0) --other_ways.emplace_back(leaf(guarded_count(guard))).term.max;
  if (guard.scope != constraint::node_scope && guard.scope != constraint::rack_scope) {
    Tree has_domain = tree;
    has_domain.term.max = unbounded;
    other_ways.push_back({.kind = Tree::Kind::not_all, .children = {std::move(has_domain)}});
  }
  if (!other_ways.empty()) {
    other_ways.insert(other_ways.begin(), std::move(tree));
    tree = constraint::any_of(std::move(other_ways));
  }
  return tree;
}

const Term& holders_in(const Tree& tree) {
  return tree.children.empty() ? tree.term : tree.children[0].term;
}

Guard guard_in(const Tree& tree) {
  return table::guard_from_key(holders_in(tree).name);
}

std::string guard_text(const Guard& guard) {
  Term limit = guarded_count(guard);
  if (guard.most != 0) limit.bounds = constraint::Bounds::at_most;
  return to_text(limit);
}

}  // namespace berth::engine
