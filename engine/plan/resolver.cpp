#include "resolver.hpp"

#include "constraint/printer.hpp"
#include "plan.hpp"

namespace berth::engine {
namespace {

using constraint::Bounds;
using constraint::Namespace;
using constraint::Subject;
using constraint::unbounded;
using table::Guard;

constexpr std::array<std::pair<Namespace, Guard::Binds>, 3> owned_spaces = {
    {{Namespace::app_id, Guard::Binds::app},
     {Namespace::not_self, Guard::Binds::other_apps},
     {Namespace::app_tag, Guard::Binds::tagged_apps}}};

Guard::Binds whom(Namespace space) {
  const auto* found = std::ranges::find(owned_spaces, space, [](auto each) { return each.first; });
  return found == owned_spaces.end() ? Guard::Binds::all : found->second;
}

Namespace space_of(Guard::Binds whom) {
  const auto* found = std::ranges::find(owned_spaces, whom, [](auto each) { return each.second; });
  return found == owned_spaces.end() ? Namespace::all : found->first;
}

// Every node has a domain in these two scopes, and may lack one in a level.
bool covers_every_node(std::string_view scope) {
  return scope == constraint::node_scope || scope == constraint::rack_scope;
}

Tree or_without_domain(Term term) {
  if (covers_every_node(term.scope)) return leaf(std::move(term));
  Tree lacks_domain{.kind = Tree::Kind::not_all, .children = {leaf(has_domain_in(term.scope))}};
  return constraint::any_of({leaf(std::move(term)), std::move(lacks_domain)});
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
Tree guard_tree(const Guard& guard, std::string_view asker) {
  Tree tree{.kind = Tree::Kind::term,
            .term = {.subject = Subject::guard,
                     .scope = guard.scope,
                     .space = Namespace::all,
                     .name = guard_key(guard),
                     .min = 0,
                     .max = 0}};
  if (guard.is_shared()) {
    tree.term.space = asker.empty() ? Namespace::app_id : Namespace::not_self;
    tree.term.owner = asker.empty() ? guard.owner : asker;
  }
  if (guard.most <= 0 && covers_every_node(guard.scope)) return tree;
  std::vector<Tree> ways(1, tree);
  if (guard.most > 0) --ways.emplace_back(leaf(guarded_count(guard))).term.max;
  tree.term.max = unbounded;  // The term now holds wherever the node has a domain.
  if (!covers_every_node(guard.scope))
    ways.push_back({.kind = Tree::Kind::not_all, .children = {std::move(tree)}});
  tree = constraint::any_of(std::move(ways));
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

void resolve_namespaces(Tree& tree, std::string_view app) {
  for_each_leaf(tree, [&](Tree& each) { resolve_namespace(each.term, app); });
}

std::int64_t Resolver::scopes_of_with(const Tree& tree) const {
  std::int64_t scopes = 0;
  for_each_leaf(tree, [&](const Tree& each) {
    if (each.term.bounds != Bounds::with) return;
    scopes |= std::int64_t{1} << scope_named(each.term.scope, policies.levels);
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
      term.max -= counts(term, newcomer) ? 1 : 0;
    } else if (written == Bounds::apart) {
      each = or_without_domain(std::move(term));
    } else if ((request.bootstrap || written == Bounds::with) && wants_some(term) &&
               counts(term, newcomer)) {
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
