#include "merge.hpp"

#include <fmt/core.h>

#include "table/index/columns.hpp"
#include "table/index/resources.hpp"

namespace berth::engine {
namespace {

using constraint::Bounds;
using constraint::leaf;
using constraint::Namespace;
using constraint::Subject;
using table::Guard;

bool is_limit(const Tree& tree) {
  return tree.kind == Tree::Kind::term && tree.term.subject == Subject::tag &&
         (tree.term.bounds == Bounds::at_most || tree.term.max == 0);
}

bool needs_own_company(const Term& term) {
  return term.subject == Subject::tag && term.min > 0 &&
         (term.space == Namespace::self || term.space == Namespace::not_self);
}

std::string describe_key(const Constraint& constraint) {
  std::string text = constraint.name;
  std::string_view separator = text.empty() ? "for " : " for ";
  for (const auto& tag : constraint.source_tags) text.append(std::exchange(separator, ",")) += tag;
  return text;
}

class Merger {
 public:
  Merger(const Resolver& resolver, Merged& merged) : resolver_(resolver), merged_(merged) {}

  void run() {
    constexpr std::size_t usual_others = 3;
    own_.reserve(usual_others + request_.resources.size() + request_.spread.size());
    if (policies_.has_barring_taint) {
      add(Clause::Kind::taint, ConstraintLevel::global) = untolerated(request_, table::barring);
    }
    for (const Constraint& stored : policies_.constraints) add_stored(stored);
    add_own_expression();
    const std::size_t before_selector = own_.size();
    // Even a request that ignores cordons needs a term that no vacant slot passes.
    merged_.selector =
        selector_part(resolver_.cache, request_.selector,
                      request_.ignore_cordon ? Admitted::all_nodes : Admitted::schedulable_nodes);
    add_partition();
    for (const Guard& guard : policies_.guards)
      own_.push_back(guard_clause(guard, "guard of a running container", owner_of(request_)));
    for (Spread& spread : merged_.spread) add_spread(spread);
    for (const auto& [name, amount] : request_.resources) add_resource(name, amount);
    merged_.preferences = preference_part(resolver_);
    merged_.score = score_part(resolver_);
    if (merged_.score)
      std::ranges::copy(merged_.score->warnings, std::back_inserter(merged_.warnings));
    list_clauses(before_selector);
    sort_unique(merged_.limits);
    sort_unique(merged_.guard_keys);
    if (request_.guard && merged_.guard_keys.empty()) {
      merged_.warnings.emplace_back(
          "'guard' guards nothing here: only a 'notin' or an 'at-most' on containers, in the "
          "request's own expression and outside any OR, binds newcomers");
    }
  }

 private:
  // Returns the term of a new clause, to be filled in.
  Term& add(Clause::Kind kind, ConstraintLevel level, std::string_view source = {}) {
    Clause& clause = own_.emplace_back();
    clause.kind = kind;
    clause.level = level;
    if (!source.empty()) clause.source = source;
    clause.tree.kind = Tree::Kind::term;
    return clause.tree.term;
  }

  void list_clauses(std::size_t before_selector) {
    const std::span own(own_);
    const std::span shared(merged_.selector->clauses);
    merged_.clauses.reserve(own.size() + shared.size());
    for (const auto some : std::initializer_list<std::span<const Clause>>{
             shared.first(1), own.first(before_selector), shared.subspan(1),
             own.subspan(before_selector)}) {
      for (const Clause& clause : some) merged_.clauses.emplace_back(clause);
    }
  }

  void note_limit(const Term& term, ConstraintLevel level) {
    const Guard& limit = merged_.limits.emplace_back(as_guard(term));
    if (level == ConstraintLevel::request && (request_.guard || term.bounds == Bounds::apart)) {
      merged_.guard_keys.push_back(guard_key(limit));
    }
  }

  // `whole` is the tree's text, if that is known.
  void add_expression(Tree& tree, ConstraintLevel level, const std::string& source,
                      std::string_view whole = {}) {
    const std::int64_t with_scopes = resolver_.scopes_of_with(tree);
    for_each_conjunct(tree, [&](Tree& part) {
      const std::string text =
          &part == &tree && !whole.empty() ? std::string(whole) : to_text(part);
      const auto add_as_read_by = [&](Tree read, std::string_view asker) {
        resolve_namespaces(read, asker);
        const bool limits = is_limit(read);
        const Bounds written = read.term.bounds;
        if (limits) note_limit(read.term, level);
        resolver_.count_newcomer_in(read, with_scopes);
        own_.push_back({.level = level,
                        .source = source,
                        .text = text,
                        .tree = std::move(read),
                        .is_limit = limits,
                        .bounds = written});
      };
      // A request with no application reads `self` as `all`. Its containers will be judged as those
      // of "default", which asks more of them wherever a global constraint has a lower bound.
      if (level == ConstraintLevel::global && request_.app.empty() &&
          has_term(part, needs_own_company)) {
        add_as_read_by(part, owner_of(request_));
      }
      add_as_read_by(std::move(part),
                     level == ConstraintLevel::app ? owner_of(request_) : request_.app);
    });
  }

  void add_stored(const Constraint& stored) {
    auto parsed = constraint::parse_expression(stored.expression, resolver_.options());
    add_expression(parsed.tree, stored.app.empty() ? ConstraintLevel::global : ConstraintLevel::app,
                   describe_key(stored));
  }

  void add_own_expression() {
    if (request_.expression.empty()) return;
    auto [tree, warnings] = constraint::parse_expression(request_.expression, resolver_.options());
    merged_.warnings = std::move(warnings);
    resolver_.make_storable(tree);
    merged_.expression = to_text(tree);
    for_each_leaf(tree, [&](const Tree& each) {
      if (each.term.subject != Subject::partition || each.term.min == 0) return;
      std::ranges::copy(each.term.values, std::back_inserter(named_partitions_));
    });
    add_expression(tree, ConstraintLevel::request, {}, merged_.expression);
  }

  static Term in_partition(const std::string& name) {
    return {.subject = Subject::partition, .values = {name}};
  }

  static Term in_none_of(std::vector<std::string> partitions) {
    return {.subject = Subject::partition, .values = std::move(partitions), .min = 0, .max = 0};
  }

  Term& add_queue_clause(std::string_view property) {
    return add(Clause::Kind::partition, ConstraintLevel::app,
               fmt::format("{} of queue {}", property, policies_.queue));
  }

  // An expression may offer several partitions, so one that is out of reach is not an error.
  void close_inaccessible_partitions() {
    std::vector<std::string> closed;
    for (const auto& name : named_partitions_) {
      if (!policies_.access.allows(name)) closed.push_back(name);
    }
    if (!closed.empty()) add_queue_clause("accessible-node-labels") = in_none_of(std::move(closed));
  }

  void close_exclusive_partitions() {
    std::vector<std::string> closed;
    for (const auto& [name, exclusive] : policies_.partitions) {
      if (exclusive && std::ranges::count(named_partitions_, name) == 0) closed.push_back(name);
    }
    if (closed.empty()) return;
    add(Clause::Kind::exclusive, ConstraintLevel::global, "exclusive partitions") =
        in_none_of(std::move(closed));
  }

  void add_partition() {
    const std::string& usual = policies_.access.default_partition;
    if (!request_.partition && named_partitions_.empty() && !usual.empty()) {
      merged_.names_partition = true;
      add_queue_clause("default-node-label-expression") = in_partition(usual);
      return;
    }
    close_inaccessible_partitions();
    if (!request_.partition || request_.partition->empty()) {
      merged_.names_partition = !named_partitions_.empty();
      return close_exclusive_partitions();
    }
    if (!policies_.access.allows(*request_.partition)) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("partition {} is not in the accessible-node-labels of queue {}",
                              quote(*request_.partition), quote(policies_.queue)));
    }
    merged_.names_partition = true;
    add(Clause::Kind::partition, ConstraintLevel::request) = in_partition(*request_.partition);
  }

  // This also makes the spread canonical.
  void add_spread(Spread& spread) {
    Term term = constraint::parse_target(spread.scope, spread.tag, resolver_.options());
    spread.scope = term.scope;
    spread.tag = target_text(term);
    std::string text = concatenated(
        {"spread,", spread.scope, ",", spread.tag, ",max_skew=", std::to_string(spread.max_skew)});
    if (spread.min_domains > 1) text += fmt::format(",min_domains={}", spread.min_domains);
    resolve_namespace(term, request_.app);
    if (request_.app.empty()) spread.tag = target_text(term);
    term.bounds = Bounds::spread;
    term.number = &spread - merged_.spread.data();
    term.min = 0;
    term.max = spread.max_skew - (counts(term, resolver_.newcomer) ? 1 : 0);
    if (spread.soft) return merged_.soft_spreads.push_back(std::move(term));
    add(Clause::Kind::spread, ConstraintLevel::request) = std::move(term);
    own_.back().text = std::move(text);
  }

  void add_resource(const std::string& name, Quantity amount) {
    if (amount == Quantity()) return;
    Term& term = add(Clause::Kind::resource, ConstraintLevel::request);
    term.subject = Subject::resource;
    term.name = name;
    term.min = amount.thousandths();
  }

  const Resolver& resolver_;
  Merged& merged_;
  const Request& request_ = resolver_.request;
  const Policies& policies_ = resolver_.policies;
  std::vector<Clause>& own_ = *merged_.own_clauses;
  std::vector<std::string> named_partitions_;  // The partitions that the expression names.
};

}  // namespace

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

Merged merge(const Request& request, const Policies& policies, Cache& cache) {
  Merged merged{.own_clauses = std::make_shared<std::vector<Clause>>(), .spread = request.spread};
  Merger({request, policies, cache}, merged).run();
  return merged;
}

table::OwnedDescription describe(const Request& request, const Merged& merged,
                                 std::span<const std::string> guard_keys) {
  const table::CanonicalFields canonical{
      .app = owner_of(request),
      .expression = merged.expression,
      .selector = merged.selector->canonical,
      .spread = merged.spread,
      .prefer = merged.preferences ? merged.preferences->canonical : std::span<const Preference>(),
      .score = merged.score ? merged.score->canonical : std::string_view()};
  return {request, canonical, guard_keys};
}

Term untolerated(const Request& request, std::string_view sort) {
  return {.subject = Subject::taint,
          .name = std::string(sort),
          .min = 0,
          .max = 0,
          .tolerations = request.tolerations};
}

Clause guard_clause(const Guard& guard, std::string holder, std::string_view asker) {
  return {.kind = Clause::Kind::guard,
          .level = ConstraintLevel::global,
          .source = std::move(holder),
          .tree = guard_tree(guard, asker)};
}

}  // namespace berth::engine
