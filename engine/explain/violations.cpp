#include "violations.hpp"

#include <berth/progress.hpp>

#include "explain.hpp"
#include "table/index/columns.hpp"
#include "table/records/allocations.hpp"
#include "table/records/apps.hpp"
#include "table/records/policies.hpp"

namespace berth::engine {
namespace {

using Class = store::Ref<table::ClassRecord>;

bool is_obligation(const Clause& clause) {
  return clause.kind == Clause::Kind::expression || clause.kind == Clause::Kind::selector ||
         clause.kind == Clause::Kind::spread;
}

Request judged_request(const Snapshot& view, Class of, bool with_spread) {
  Allocation allocation;
  read_class(view, of, allocation);
  Request request = table::request_of(std::move(allocation));
  request.resources.clear();
  request.prefer.clear();
  request.score.clear();
  std::erase_if(request.spread, [&](const Spread& each) { return each.soft || !with_spread; });
  return request;
}

Clause against_no_execute(const Request& request) {
  Term term = untolerated(request, table::barring);
  term.tolerations.push_back({.exists = true, .effect = TaintEffect::no_schedule});
  return {.kind = Clause::Kind::taint,
          .level = ConstraintLevel::global,
          .text = "NoExecute taints",
          .tree = constraint::leaf(std::move(term))};
}

// Only a spread needs more than the stored constraints, to know which nodes it compares. The
// request then keeps its partition, unless its queue has since lost access to that.
Policies judging_policies(const Snapshot& view, Class of, Request& request) {
  std::vector<table::PolicySubject> subjects;
  Policies policies;
  if (request.spread.empty()) {
    policies.levels = level_names(view);
    policies.app_tags = table::app_tags(view, view.get(of[&table::ClassRecord::app]));
    policies.constraints = table::constraints_for(view, request.app, request.tags, subjects);
  } else {
    policies = policies_for(view, request, subjects);
  }
  if (request.spread.empty() || !policies.access.allows(request.partition.value_or(""))) {
    request.partition.reset();
  }
  return policies;
}

// Calls `visit(obligations, container)` for each container in violation, class by class.
template <class Visit>
void for_each_violator(Evaluator& evaluator, const Snapshot& view, const Containers& containers,
                       bool with_spread, const Visit& visit) {
  struct Judged {
    std::uint32_t of;  // Ref::word
    store::Ref<table::NodeRecord> node;
    store::Ref<table::AllocationRecord> container;
  };
  std::vector<Judged> all;
  all.reserve(containers.size());
  for (const auto container : containers) {
    const table::AllocationRecord record = view.get(container);
    all.push_back({record.membership.of.word, record.node, container});
  }
  std::ranges::sort(all, {}, &Judged::of);

  Inspector inspector(evaluator);
  std::optional<Obligations> obligations;
  std::uint32_t bound = 0;
  for (const auto [of, node, container] : all) {
    if (std::exchange(bound, of) != of) {
      obligations = Obligations::of(view, Class{of}, with_spread, evaluator.cache());
      if (obligations) inspector.bind(view, *obligations);
    }
    if (obligations && !inspector.passes(slot_of(view, node))) visit(*obligations, container);
  }
}

}  // namespace

bool has_no_execute_taint(const Snapshot& view) {
  static const HashedKey barring(column_key(table::ColumnKind::tainted, table::barring));
  const auto taints = table::column_index().find(view, barring.get());
  if (!taints) return false;
  const auto list = children_of(taints);
  for (auto taint = list.first(view); taint; taint = list.next(view, taint)) {
    if (effect_in(table::split_column_key(key_of(view, taint))) == TaintEffect::no_execute)
      return true;
  }
  return false;
}

std::optional<Obligations> Obligations::of(const Snapshot& view, Class judged, bool with_spread,
                                           Cache& cache) {
  Obligations made{judged_request(view, judged, with_spread)};
  Request& request = made.request;
  const Policies policies = judging_policies(view, judged, request);
  if (has_no_execute_taint(view)) made.taints = against_no_execute(request);
  if (policies.constraints.empty() && request.expression.empty() && request.selector.empty() &&
      request.spread.empty() && !made.taints) {
    return std::nullopt;
  }
  const Merged merged = merge(request, policies, cache);
  std::vector<Conjunct> parts;
  for (const Clause& clause : merged.clauses) {
    if (is_obligation(clause)) parts.emplace_back(clause.tree);
  }
  if (made.taints) parts.emplace_back(made.taints->tree);
  made.plan =
      Plan(nullptr, parts, policies.levels, plan_spreads(request, merged, policies.levels, cache));
  const table::Newcomer itself = newcomer_for(request, policies);
  for (const Probe& probe : made.plan.probes)
    made.counts_itself.push_back(counts(probe.term, itself));
  return made;
}

// Compiling asks nothing of a member's labels but whether each term counts it.
bool Obligations::also_bind(const table::Newcomer& member) const {
  return std::ranges::equal(plan.probes, counts_itself, {},
                            [&](const Probe& probe) { return counts(probe.term, member); });
}

void Inspector::bind(const Snapshot& view, const Obligations& obligations) {
  const Plan& plan = obligations.plan;
  evaluator_.bind(binding_, view, plan);
  partial_.clear();
  for (std::size_t i = 0; i < plan.probes.size(); ++i) {
    if (!obligations.counts_itself[i]) continue;
    Operand& operand = binding_.operands()[i];
    const Term& term = plan.probes[i].get().term;
    if (term.bounds == constraint::Bounds::spread && plan.spreads->at(term.number).on_nodes) {
      const Plan& eligible = *plan.spreads->at(term.number).eligible;
      partial_.push_back({&operand, operand.max(), evaluator_.nodes_where(view, eligible)});
      continue;
    }
    const bool is_the_first =
        term.bounds == constraint::Bounds::bootstrap && Counted(view, plan.probes[i]).size() == 1;
    operand.set_bounds(is_the_first ? 0 : operand.min() + 1, operand.max() + 1);
  }
}

bool Inspector::passes(Slot slot) {
  for (const auto& [operand, max, counted_nodes] : partial_) {
    operand->set_bounds(0, max + (has_bit(counted_nodes, slot) ? 1 : 0));
  }
  return evaluator_.holds(binding_, slot);
}

Bitmap Inspector::passing_nodes() {
  for (const Partial& each : partial_) each.operand->set_bounds(0, each.max + 1);
  Bitmap passing;
  evaluator_.scan(binding_, passing);
  for (const auto& [operand, max, counted_nodes] : partial_) {
    Bitmap uncounted = passing;
    operand->set_bounds(0, max);
    evaluator_.narrow(binding_.view(), *operand, uncounted);
    combine(passing, counted_nodes, Combine::intersect);
    combine(passing, uncounted, Combine::unite);
  }
  return passing;
}

Containers violating(const Snapshot& view, const Containers& containers, bool with_spread) {
  Evaluator evaluator;
  Containers found;
  for_each_violator(evaluator, view, containers, with_spread,
                    [&](const Obligations&, auto container) { found.push_back(container); });
  return found;
}

std::vector<Violation> violations(const Snapshot& view, const Containers& containers,
                                  bool with_spread) {
  Evaluator evaluator;
  Evaluator explainer;  // This one works on a draft without the container.
  store::Draft draft;
  std::optional<Query> query;
  std::vector<Violation> found;
  const auto explain_one = [&](const Obligations& obligations, auto container) {
    Progress::report("explaining violations", found.size());
    if (!query || query->request() != obligations.request) {
      query.emplace(obligations.request, evaluator.cache()).refresh(view);
    }
    draft.reset(view);
    store::Transaction without(draft);
    leave_class(without, container);
    const auto node = view.get(container[&table::AllocationRecord::node]);
    allocations_on(node).remove(without, container);
    Violation& violation = found.emplace_back(Violation{read_allocation(view, container)});
    const auto object = [&](const Clause& clause) {
      auto reason = objection(explainer, without, *query, clause, slot_of(view, node));
      if (reason) violation.reasons.push_back(std::move(*reason));
    };
    for (const Clause& clause : query->merged().clauses) {
      if (is_obligation(clause)) object(clause);
    }
    if (obligations.taints) object(*obligations.taints);
  };
  for_each_violator(evaluator, view, containers, with_spread, explain_one);
  return found;
}

}  // namespace berth::engine
