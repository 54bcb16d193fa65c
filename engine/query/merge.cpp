#include "merge.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <algorithm>

#include "constraint/expression_parser.hpp"
#include "constraint/printer.hpp"
#include "constraint/selector_parser.hpp"
#include "names.hpp"
#include "plan.hpp"
#include "score/parser.hpp"
#include "table/columns.hpp"
#include "table/resources.hpp"
#include "taints.hpp"

namespace berth::engine {
namespace {

using constraint::Bounds;
using constraint::leaf;
using constraint::Namespace;
using constraint::Subject;
using constraint::unbounded;
using table::Guard;

Clause clause_against(const Guard& guard, std::string holder, Tree&& tree) {
  Term limit = guarded_count(guard);
  limit.bounds = guard.most == 0 ? Bounds::fixed : Bounds::at_most;
  return {.kind = Clause::Kind::guard,
          .level = ConstraintLevel::global,
          .source = std::move(holder),
          .text = to_text(limit),
          .tree = std::move(tree)};
}

Tree or_without_domain(Term term) {
  if (term.scope == constraint::node_scope || term.scope == constraint::rack_scope) {
    return leaf(std::move(term));
  }
  Tree lacks_domain{.kind = Tree::Kind::not_all, .children = {leaf(has_domain_in(term.scope))}};
  return constraint::any_of({leaf(std::move(term)), std::move(lacks_domain)});
}

bool is_limit(const Tree& tree) {
  return tree.kind == Tree::Kind::term && tree.term.subject == Subject::tag &&
         (tree.term.bounds == Bounds::at_most || tree.term.max == 0);
}

// Whether a spread takes the clause for one of the request's label and partition tests.
bool selects_nodes(const Clause& clause) {
  switch (clause.kind) {
    case Clause::Kind::expression:
      return clause.level == ConstraintLevel::request &&
             !has_term(clause.tree, constraint::counts_containers);
    case Clause::Kind::selector:
    case Clause::Kind::partition:
    case Clause::Kind::exclusive:
      return true;
    default:
      return false;
  }
}

template <class Test>
Tree clauses_where(const Merged& merged, const Test& test) {
  Tree all;
  all.children.reserve(merged.clauses.size());
  for (const Clause& clause : merged.clauses) {
    if (test(clause)) all.children.push_back(clause.tree);
  }
  return all;
}

// As in Kubernetes, a cordon plays no part, and a node needs a domain for every rule of this sort.
Tree eligible_under_policies(const Merged& merged, const Spread& spread) {
  const bool by_affinity = spread.node_affinity_policy != NodePolicy::ignore;
  const bool by_taints = spread.node_taints_policy == NodePolicy::honor;
  Tree all = clauses_where(merged, [&](const Clause& clause) {
    return clause.kind == Clause::Kind::taint ? by_taints : by_affinity && selects_nodes(clause);
  });
  for (const Spread& other : merged.spread) {
    if (other.soft == spread.soft) all.children.push_back(leaf(has_domain_in(other.scope)));
  }
  return all;
}

std::string describe_key(const Constraint& constraint) {
  std::string text = constraint.name;
  std::string_view separator = text.empty() ? "for " : " for ";
  for (const auto& tag : constraint.source_tags) text.append(std::exchange(separator, ",")) += tag;
  return text;
}

class Merger {
 public:
  Merger(const Request& request, const Policies& policies)
      : request_(request),
        policies_(policies),
        newcomer_{.app = owner_of(request),
                  .app_tags = policies.app_tags,
                  .tags = request.tags,
                  .labels = request.labels} {}

  Merged run() && {
    constexpr std::size_t usual_others = 6;
    merged_.clauses.reserve(usual_others + request_.resources.size() + request_.spread.size());
    // Even one that ignores cordons needs a term that no vacant slot passes.
    add(Clause::Kind::cordon, ConstraintLevel::global,
        {.subject = request_.ignore_cordon ? Subject::node : Subject::schedulable});
    if (policies_.has_barring_taint) {
      add(Clause::Kind::taint, ConstraintLevel::global, untolerated(request_, table::barring));
    }
    for (const Constraint& stored : policies_.constraints) {
      add_expression(parse(stored.expression).tree,
                     stored.app.empty() ? ConstraintLevel::global : ConstraintLevel::app,
                     describe_key(stored));
    }
    add_own_expression();
    add_selector();
    add_partition();
    for (const Guard& guard : policies_.guards) add_guard(guard);
    for (const Spread& spread : request_.spread) add_spread(spread);
    for (const auto& [name, amount] : request_.resources) add_resource(name, amount);
    for (const Preference& preference : request_.prefer) add_preference(preference);
    add_score();
    sort_unique(merged_.limits);
    sort_unique(merged_.guards);
    if (request_.guard && merged_.guards.empty()) {
      merged_.warnings.emplace_back(
          "'guard' guards nothing here: only a 'notin' or an 'at-most' on containers, in the "
          "request's own expression and outside any OR, binds newcomers");
    }
    return std::move(merged_);
  }

 private:
  [[nodiscard]] constraint::Parsed parse(std::string_view text) const {
    return constraint::parse_expression(text, {.levels = policies_.levels});
  }

  void add(Clause&& clause) { merged_.clauses.push_back(std::move(clause)); }

  void add(Clause::Kind kind, ConstraintLevel level, Term&& term) {
    add({.kind = kind, .level = level, .tree = leaf(std::move(term))});
  }

  void resolve_namespaces(Tree& tree) const {
    for_each_leaf(tree, [&](Tree& each) { resolve_namespace(each.term, request_.app); });
  }

  // A bit for each.
  [[nodiscard]] std::int64_t scopes_of_with(const Tree& tree) const {
    std::int64_t scopes = 0;
    for_each_leaf(tree, [&](const Tree& each) {
      if (each.term.bounds != Bounds::with) return;
      scopes |= std::int64_t{1} << scope_named(each.term.scope, policies_.levels);
    });
    return scopes;
  }

  // `with_scopes` are those of the whole expression, if the tree is only a part of one.
  void count_newcomer_in(Tree& tree, std::int64_t with_scopes = 0) const {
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

  void note_limit(const Term& term, ConstraintLevel level) {
    const Guard& limit = merged_.limits.emplace_back(as_guard(term));
    if (level == ConstraintLevel::request && (request_.guard || term.bounds == Bounds::apart)) {
      merged_.guards.push_back(limit);
    }
  }

  void add_expression(Tree&& tree, ConstraintLevel level, const std::string& source) {
    const std::int64_t with_scopes = scopes_of_with(tree);
    for_each_conjunct(tree, [&](Tree& part) {
      std::string text = to_text(part);
      resolve_namespaces(part);
      const bool limit = is_limit(part);
      if (limit) note_limit(part.term, level);
      count_newcomer_in(part, with_scopes);
      add({.level = level,
           .source = source,
           .text = std::move(text),
           .tree = std::move(part),
           .is_limit = limit});
    });
  }

  void add_own_expression() {
    if (request_.expression.empty()) return;
    auto [tree, warnings] = parse(request_.expression);
    merged_.warnings = std::move(warnings);
    // The text is kept with the allocation, which does have an application.
    if (request_.app.empty()) resolve_namespaces(tree);
    merged_.expression = to_text(tree);
    for_each_leaf(tree, [&](const Tree& each) {
      if (each.term.subject != Subject::partition || each.term.min == 0) return;
      named_partitions_.insert(named_partitions_.end(), each.term.values.begin(),
                               each.term.values.end());
    });
    add_expression(std::move(tree), ConstraintLevel::request, {});
  }

  void add_selector() {
    if (request_.selector.empty()) return;
    Tree selector = constraint::parse_selector(request_.selector);
    for_each_conjunct(selector, [&](Tree& part) {
      add({.kind = Clause::Kind::selector, .tree = std::move(part)});
    });
  }

  void add_queue_clause(std::string_view property, const Term& term) {
    add({.kind = Clause::Kind::partition,
         .level = ConstraintLevel::app,
         .source = fmt::format("{} of queue {}", property, policies_.queue),
         .tree = leaf(term)});
  }

  // An expression may offer several partitions, so one that is out of reach is not an error.
  void close_inaccessible_partitions() {
    Term closed{.subject = Subject::partition, .min = 0, .max = 0};
    for (const auto& name : named_partitions_) {
      if (!policies_.access.allows(name)) closed.values.push_back(name);
    }
    if (!closed.values.empty()) add_queue_clause("accessible-node-labels", closed);
  }

  void add_partition() {
    const std::string& usual = policies_.access.default_partition;
    if (!request_.partition && named_partitions_.empty() && !usual.empty()) {
      merged_.names_partition = true;
      return add_queue_clause("default-node-label-expression",
                              {.subject = Subject::partition, .values = {usual}});
    }
    close_inaccessible_partitions();
    if (request_.partition && !request_.partition->empty()) {
      if (!policies_.access.allows(*request_.partition)) {
        throw Error(ErrorCode::invalid_argument,
                    fmt::format("partition {} is not in the accessible-node-labels of queue {}",
                                quote(*request_.partition), quote(policies_.queue)));
      }
      merged_.names_partition = true;
      return add(Clause::Kind::partition, ConstraintLevel::request,
                 {.subject = Subject::partition, .values = {*request_.partition}});
    }
    merged_.names_partition = !named_partitions_.empty();
    Term closed{.subject = Subject::partition, .min = 0, .max = 0};
    for (const auto& [name, exclusive] : policies_.partitions) {
      if (exclusive && std::ranges::count(named_partitions_, name) == 0) {
        closed.values.push_back(name);
      }
    }
    if (closed.values.empty()) return;
    add({.kind = Clause::Kind::exclusive,
         .level = ConstraintLevel::global,
         .source = "exclusive partitions",
         .tree = leaf(closed)});
  }

  void add_guard(const Guard& guard) {
    constexpr const char* holder = "guard of a running container";
    if (!guard.is_shared()) return add(guard_clause(guard, holder));
    Clause clause =
        clause_against(guard, holder, guard_tree(guard, Namespace::not_self, newcomer_.app));
    clause.shared_guard = guard;
    add(std::move(clause));
  }

  void add_spread(const Spread& spread) {
    Term term = constraint::parse_target(spread.scope, spread.tag, {.levels = policies_.levels});
    std::string text =
        fmt::format("spread,{},{},max_skew={}", term.scope, target_text(term), spread.max_skew);
    if (spread.min_domains > 1) text += fmt::format(",min_domains={}", spread.min_domains);
    if (request_.app.empty()) resolve_namespace(term, {});
    Spread& kept = merged_.spread.emplace_back(spread);
    kept.scope = term.scope;
    kept.tag = target_text(term);
    resolve_namespace(term, request_.app);
    term.bounds = Bounds::spread;
    term.number = std::ssize(merged_.spread_terms);
    term.min = 0;
    term.max = spread.max_skew - (counts(term, newcomer_) ? 1 : 0);
    merged_.spread_terms.push_back(term);
    if (spread.soft) return;
    add({.kind = Clause::Kind::spread, .text = std::move(text), .tree = leaf(std::move(term))});
  }

  void add_score() {
    if (request_.score.empty()) return;
    auto [formula, warnings] = score::parse_score(request_.score, {.levels = policies_.levels});
    merged_.warnings.insert(merged_.warnings.end(), warnings.begin(), warnings.end());
    const auto resolve = [&](score::Formula& input) { resolve_namespaces(input.test); };
    if (request_.app.empty()) for_each_input(formula, resolve);
    merged_.score = to_text(formula);
    for_each_input(formula, [&](score::Formula& input) {
      resolve(input);
      if (input.kind == score::Kind::holds) count_newcomer_in(input.test);
    });
    merged_.formula = std::move(formula);
  }

  void add_resource(const std::string& name, Quantity amount) {
    if (amount == Quantity()) return;
    add(Clause::Kind::resource, ConstraintLevel::request,
        {.subject = Subject::resource, .name = name, .min = amount.thousandths()});
  }

  void add_preference(const Preference& preference) {
    Tree tree = parse(preference.expression).tree;
    if (request_.app.empty()) resolve_namespaces(tree);
    merged_.prefer.push_back({.expression = to_text(tree), .weight = preference.weight});
    resolve_namespaces(tree);
    count_newcomer_in(tree);
    merged_.preferences.push_back(std::move(tree));
  }

  const Request& request_;
  const Policies& policies_;
  table::Newcomer newcomer_;
  std::vector<std::string> named_partitions_;  // by the expression
  Merged merged_;
};

}  // namespace

std::string Clause::wording() const {
  return text.empty() ? to_text(tree) : text;
}

void normalise(Request& request) {
  check_name("the application's id", owner_of(request));
  request.tags = tag_set("the tag", std::move(request.tags));
  table::check_resources(request.resources);
  table::check_labels(request.labels);
  if (request.partition && !request.partition->empty()) {
    check_name("the partition", *request.partition);
  }
  check_limit("preferences", request.prefer.size(), limits::preferences);
  check_limit("spread rules", request.spread.size(), limits::preferences);
  for (const Spread& spread : request.spread) {
    if (spread.max_skew < 1) throw Error(ErrorCode::invalid_argument, "max_skew is at least 1");
    if (spread.min_domains < 1)
      throw Error(ErrorCode::invalid_argument, "min_domains is at least 1");
  }
  berth::normalise(request.tolerations);
}

Merged merge(const Request& request, const Policies& policies) {
  return Merger(request, policies).run();
}

Tree eligible_nodes(const Merged& merged, const Spread& spread) {
  return counts_only_eligible(spread) ? eligible_under_policies(merged, spread)
                                      : usable_nodes(merged);
}

Tree usable_nodes(const Merged& merged) {
  return clauses_where(merged, [](const Clause& clause) {
    return clause.kind == Clause::Kind::cordon || clause.kind == Clause::Kind::taint ||
           selects_nodes(clause);
  });
}

Term has_domain_in(const std::string& scope) {
  return {.subject = Subject::schedulable, .scope = scope, .min = 0};
}

Term untolerated(const Request& request, std::string_view sort) {
  return {.subject = Subject::taint,
          .name = std::string(sort),
          .min = 0,
          .max = 0,
          .tolerations = request.tolerations};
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

Allocation pattern_of(const Request& request, const Merged& merged) {
  return {.app = std::string(owner_of(request)),
          .tags = request.tags,
          .resources = request.resources,
          .expression = merged.expression,
          .selector = request.selector,
          .bootstrap = request.bootstrap,
          .guard = request.guard,
          .labels = request.labels,
          .precedence = request.precedence,
          .partition = request.partition,
          .spread = merged.spread,
          .prefer = merged.prefer,
          .strategy = request.strategy,
          .score = merged.score,
          .tolerations = request.tolerations};
}

Clause guard_clause(const Guard& guard, std::string holder) {
  Tree tree = guard.is_shared() ? guard_tree(guard, Namespace::app_id, guard.owner)
                                : guard_tree(guard, Namespace::all, {});
  return clause_against(guard, std::move(holder), std::move(tree));
}

}  // namespace berth::engine
