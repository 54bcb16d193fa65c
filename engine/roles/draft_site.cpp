#include "draft_site.hpp"

#include <fmt/core.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "allowance_checks.hpp"
#include "constraint/optimiser.hpp"
#include "explain.hpp"

namespace berth::roles {
namespace {

using constraint::Subject;
using constraint::Term;
using constraint::Tree;
using engine::Clause;

bool counts_containers(const Clause& clause) {
  return has_term(clause.tree, constraint::counts_containers);
}

bool is_resource(const Clause& clause) {
  return clause.kind == Clause::Kind::resource;
}

bool is_own(const Clause& clause) {
  return clause.level == ConstraintLevel::request && !is_resource(clause);
}

// Counts the group's instances in a domain of `scope`.
Term instances_of(const Shape& shape, std::string_view scope, std::int64_t max) {
  return {.scope = std::string(scope),
          .space = constraint::Namespace::app_id,
          .owner = shape.query.request().app,
          .name = shape.group->tag(),
          .min = 0,
          .max = max};
}

Clause per_node_clause(const Shape& shape) {
  const auto most = static_cast<std::int64_t>(shape.group->per_node);
  return {.source = "instancesPerNode",
          .text = fmt::format("at-most,node,{},{}", shape.group->tag(), most),
          .tree = leaf(instances_of(shape, constraint::node_scope, most - 1))};
}

// As in a gang, a limit must still hold when all are placed. It acts as a guard that `holder`'s
// instances have, but only within this plan.
Clause limit_clause(const Shape& holder, const table::Guard& limit) {
  Clause clause = engine::guard_clause(limit, "binds the neighbours of " + holder.group->tag());
  clause.level = ConstraintLevel::request;
  clause.text = engine::guard_text(limit);
  for_each_leaf(clause.tree, [&](Tree& leaf) {
    if (leaf.term.subject != Subject::guard) return;
    leaf.term = instances_of(holder, limit.scope, leaf.term.max);
  });
  return clause;
}

// A group's own copy of an `at-most` does the same work. So does a `notin` that counts the holder.
bool is_implied(const table::Guard& limit, const Shape& shape, const Shape& holder) {
  return std::ranges::binary_search(shape.query.merged().limits, limit) &&
         (limit.most > 0 || binds(limit, holder.query.newcomer()));
}

void relate(Shape& shape, std::span<const Shape> all) {
  const Tree tree = shape.query.tree();
  for (std::size_t index = 0; index < all.size(); ++index) {
    const Shape& other = all[index];
    if (&other == &shape) continue;
    const auto needs_other = [&](const Term& term) {
      return term.min > 0 && engine::counts(term, other.query.newcomer());
    };
    if (has_term(tree, needs_other)) shape.follows.push_back(index);
    for (const table::Guard& limit : other.query.merged().limits) {
      if (binds(limit, shape.query.newcomer()) && !is_implied(limit, shape, other)) {
        shape.extras.push_back(limit_clause(other, limit));
      }
    }
  }
}

std::string tag_of(const std::string& config) {
  return fmt::format("{}{:016x}", config_tag_prefix, XXH64(config.data(), config.size(), 0));
}

void make_plans(Shape& shape) {
  const engine::Query& query = shape.query;
  const auto plan_where = [&](bool (*test)(const Clause&)) {
    return query.plan_of(optimise(query.merged().tree_where(test)));
  };
  shape.counts_containers = std::ranges::any_of(query.merged().clauses, counts_containers);
  shape.own = plan_where(is_own);
  shape.matching =
      plan_where([](const Clause& each) { return is_own(each) && !counts_containers(each); });
  shape.possible =
      plan_where([](const Clause& each) { return !is_resource(each) && !counts_containers(each); });
  shape.inviting = plan_where([](const Clause& each) { return !is_resource(each); });
  shape.admitting = query.plan_with(shape.extras);
}

}  // namespace

std::vector<Shape> compile_shapes(engine::Cache& cache, const store::Snapshot& view,
                                  const Document& document, std::string_view app,
                                  std::vector<std::string>& warnings) {
  const auto levels = engine::level_names(view);
  std::vector<Shape> shapes;
  for (const Group& group : document.groups) {
    const Tree own = parse_constraints(group, levels, warnings);
    engine::Query query({.app = std::string(app),
                         .tags = {group.role_tag(), group.tag(), tag_of(group.config)},
                         .expression = group.constraints.empty() ? "" : to_text(own),
                         .selector = group.selector,
                         .resources = group.resources,
                         .bootstrap = !group.constraints.empty(),
                         .labels = group.labels,
                         .tolerations = group.tolerations},
                        cache);
    query.refresh(view);
    shapes.push_back({&group, tag_of(group.config), tag_of(group.plain_config), std::move(query)});
  }
  for (Shape& shape : shapes) {
    if (shape.group->per_node < max_instances) shape.extras.push_back(per_node_clause(shape));
    relate(shape, shapes);
    make_plans(shape);
  }
  return shapes;
}

bool DraftSite::admits(Seat seat) {
  const Verdicts& verdicts = bound(seat.group);
  if (!verdicts.is_within_quotas) return false;
  return verdicts.scanned_at == revision_ ? engine::has_bit(verdicts.nodes, seat.node)
                                          : evaluator_.holds(verdicts.binding, seat.node);
}

bool DraftSite::admits_anywhere(std::size_t group) {
  Verdicts& verdicts = bound(group);
  if (std::exchange(verdicts.scanned_at, revision_) != revision_) {
    evaluator_.scan(verdicts.binding, verdicts.nodes);
  }
  return verdicts.is_within_quotas && engine::any_bit(verdicts.nodes);
}

void DraftSite::add(Seat seat) {
  const Container added = make_trial_container(trial_, table::node_at(trial_, seat.node));
  seated_.emplace(seat, added);
  step_in(added, shapes_[seat.group].query.description());
}

void DraftSite::step_out(Container container) {
  ++revision_;
  leave_class(trial_, container);
}

DeviceIndexes DraftSite::step_in(Container container, table::Description description,
                                 const DeviceIndexes& devices) {
  ++revision_;
  join_class(trial_, container, open_class(trial_, description), devices);
  return held_devices(trial_, container);
}

std::vector<NodeIndex> DraftSite::nodes_where(const engine::Plan& plan) {
  std::vector<NodeIndex> nodes;
  engine::for_each_bit(evaluator_.nodes_where(trial_, plan),
                       [&](NodeIndex node) { nodes.push_back(node); });
  return nodes;
}

Explanation DraftSite::explain(std::size_t group) {
  const Shape& shape = shapes_[group];
  Explanation explanation = engine::explain(evaluator_, trial_, shape.query, {}, shape.extras);
  engine::QuotaCheck(trial_).add(shape.query.request()).add_to(explanation);
  return explanation;
}

DraftSite::Verdicts& DraftSite::bound(std::size_t group) {
  Verdicts& verdicts = verdicts_[group];
  if (std::exchange(verdicts.bound_at, revision_) != revision_) {
    evaluator_.bind(verdicts.binding, trial_, shapes_[group].admitting);
    verdicts.is_within_quotas =
        engine::QuotaCheck(trial_).add(shapes_[group].query.request()).passes();
  }
  return verdicts;
}

}  // namespace berth::roles
