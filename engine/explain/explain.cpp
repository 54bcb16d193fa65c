#include "explain.hpp"

#include <fmt/core.h>

#include <unordered_set>

#include "allowance_checks.hpp"
#include "score/parser.hpp"
#include "scorer.hpp"
#include "table/records/nodes.hpp"

namespace berth::engine {
namespace {

using constraint::Namespace;
using constraint::Subject;
using constraint::unbounded;

// Returns the whole formula, the terms that it adds up, and the inputs that they read.
std::vector<score::Formula> parts_to_show(const score::Formula& whole) {
  std::vector<score::Formula> shown = {whole};
  if (whole.kind == score::Kind::sum) {
    for (score::Formula part : whole.parts) {
      const bool is_subtracted = std::exchange(part.inverse, false);
      shown.push_back(is_subtracted ? apply(score::Kind::negate, part) : part);
    }
  }
  for_each_input(whole, [&](const score::Formula& input) {
    if (input.kind != score::Kind::number) shown.push_back(input);
  });
  return shown;
}

std::vector<ScoreTerm> explain_score(Evaluator& evaluator, const Snapshot& view, const Query& query,
                                     Slot slot) {
  const Merged& merged = query.merged();
  if (!merged.score) return {};
  // The written formula supplies the text, and the resolved one, of the same shape, the values.
  const auto written = parts_to_show(
      score::parse_score(merged.score->canonical, {.levels = query.policies().levels}).formula);
  const auto resolved = parts_to_show(merged.score->formula);
  std::vector<ScoreTerm> terms;
  std::unordered_set<std::string> seen;
  ScoreBinding binding;
  std::array<Word, tile_words> bits{};
  assign_bit(bits.data(), slot % tile_slots, true);
  const Bitmap passing =
      merged.score->key->compares_nodes ? evaluator.nodes_where(view, query.plan()) : Bitmap();

  for (std::size_t i = 0; i < written.size(); ++i) {
    std::string text = to_text(written[i]);
    if (!seen.insert(text).second) continue;
    const ScorePlan plan = query.plan_of(resolved.at(i));
    binding.bind(evaluator, view, plan, query.request().resources, passing);
    const float value = binding.scores(slot / tile_slots, bits.data()).values[slot % tile_slots];
    terms.push_back({.text = std::move(text), .value = value + 0.0F});  // Adding 0 turns -0 into 0.
  }
  return terms;
}

std::string bounds_text(std::int64_t min, std::int64_t max) {
  if (max < min) return "no number would do";
  if (max >= unbounded) return fmt::format("needs at least {}", min);
  if (max == 0) return "allowed none";
  return fmt::format("allowed {} to {}", min, max);
}

std::string nodes_text(const Term& term, std::int64_t count) {
  Term wanted = term;
  wanted.scope = constraint::node_scope;
  wanted.min = 1;
  wanted.max = unbounded;
  if (term.scope != constraint::node_scope) {
    return fmt::format("has {} of nodes with {}", count, to_text(wanted));
  }
  return fmt::format("{} {}", count == 0 ? "does not have" : "has", to_text(wanted));
}

std::string devices_text(const table::DeviceRoom& room, std::int64_t need) {
  const auto units = [](std::int64_t thousandths) {
    return static_cast<double>(thousandths) / 1000;
  };
  const std::string in_all = fmt::format("{} free in all", units(room.usable()));
  if (!table::suits_devices(need)) {
    return fmt::format("{}; needs {}, which is neither a share of one device nor whole devices",
                       in_all, units(need));
  }
  if (need > table::whole_device) {
    return fmt::format("{}, {} of {} devices idle; needs {}", in_all, room.idle(),
                       room.free().size(), units(need));
  }
  return fmt::format("{}, at most {} on one device; needs {}", in_all,
                     units(table::burden_of(room.largest_piece())), units(need));
}

std::string taints_text(const Snapshot& view, const Term& term, Slot slot) {
  std::string text;
  for (const Taint& taint : read_node(view, table::node_at(view, slot)).taints) {
    if (taint.effect == TaintEffect::prefer_no_schedule ||
        tolerates(term.tolerations, taint.key, taint.value, taint.effect)) {
      continue;
    }
    text.append(text.empty() ? "has the untolerated taint " : ", ") += taint_text(taint);
  }
  return text.empty() ? "has no untolerated taint" : text;
}

std::string seen_text(const Snapshot& view, const Operand& operand, const Term& term, Slot slot,
                      std::int64_t count) {
  if (term.subject == Subject::taint) return taints_text(view, term, slot);
  if (term.subject == Subject::guard) return fmt::format("has {} holding this guard", count);
  if (term.subject == Subject::schedulable)
    return count == 0 ? "is unschedulable" : "is schedulable";
  if (term.subject == Subject::tag) {
    return fmt::format("has {} of {}; {}", count, target_text(term),
                       bounds_text(operand.min(), operand.max()));
  }
  if (!operand.is_resource()) return nodes_text(term, count);
  if (const table::DeviceRoom room = operand.devices(view, slot); !room.free().empty())
    return fmt::format("has devices of {}: {}", term.name, devices_text(room, term.min));
  return fmt::format("has {} of {} free; needs {}", amount_text(count), term.name,
                     amount_text(term.min));
}

Observation observe_term(const Snapshot& view, const Operand& operand, Slot slot,
                         std::string_view asker) {
  const Scope scope = operand.probe().scope;
  Term term = operand.probe().term;
  if (term.space == Namespace::app_id && term.owner == asker) term.space = Namespace::self;
  const auto count = operand.observe(view, slot);
  Observation seen{.observed = count.value_or(0), .min = operand.min()};
  if (!operand.is_resource() && operand.max() < unbounded) seen.max = operand.max();
  if (count) {
    const std::string domain = table::name_at(view, scope, table::index_in(view, scope, slot));
    seen.detail =
        fmt::format("{} {} {}", term.scope, domain, seen_text(view, operand, term, slot, *count));
  } else {
    seen.detail =
        fmt::format("node {} has no {}", table::name_at(view, table::node_scope, slot), term.scope);
  }
  return seen;
}

// Adds the ids of containers that the operand counts in the node's domain, up to a limit. It walks
// the domain's nodes or the counted classes, whichever promises to end sooner.
void add_blockers(const Snapshot& view, const Operand& operand, Slot slot,
                  std::vector<std::string>& ids) {
  constexpr std::size_t most_blockers = 10;
  const auto add = [&](store::Ref<table::AllocationRecord> container) {
    std::string id = key_of(view, container);  // A search's own containers have none.
    if (!id.empty() && std::ranges::count(ids, id) == 0) ids.push_back(std::move(id));
  };
  const Scope scope = operand.probe().scope;
  const Index domain = table::index_in(view, scope, slot);
  const Bitmap nodes = nodes_of_domains(view, scope, {&domain, 1});
  const auto found_there = static_cast<std::size_t>(*operand.observe(view, slot));
  const std::size_t to_walk = count_bits(nodes) * table::allocation_index().size(view) /
                              table::node_index().size(view) * most_blockers /
                              std::max(found_there, most_blockers);
  Counted counted(view, operand.probe());
  if (to_walk <= counted.most()) {
    for (Slot next = next_bit(nodes); next != table::nowhere && ids.size() < most_blockers;
         next = next_bit(nodes, next + 1)) {
      allocations_on(table::node_at(view, next)).for_each(view, [&](auto container) {
        if (ids.size() < most_blockers && counted.has(class_of(view, container))) add(container);
      });
    }
    return;
  }
  for (const auto of : counted.classes()) {
    for_each_member(view, of, [&](table::Member member) {
      if (ids.size() < most_blockers && has_bit(nodes, member.slot)) add(member.container);
    });
  }
}

// Binds and tests one clause by itself.
class LoneClause {
 public:
  LoneClause(Evaluator& evaluator, const Snapshot& view, const Query& query, const Clause& clause)
      : evaluator_(evaluator), query_(query), clause_(clause), plan_(query.plan_of(clause.tree)) {
    evaluator.bind(binding_, view, plan_);
  }
  LoneClause(const LoneClause&) = delete;
  LoneClause& operator=(const LoneClause&) = delete;

  [[nodiscard]] Reason reason() const {
    Reason made{.level = clause_.level,
                .constraint = clause_.wording(),
                .source = clause_.source,
                .kind = clause_.kind};
    if (clause_.bounds == constraint::Bounds::with) made.kind = ReasonKind::with;
    if (clause_.bounds == constraint::Bounds::apart) made.kind = ReasonKind::apart;
    if (clause_.kind == ReasonKind::guard && holders_in(clause_.tree).subject == Subject::guard)
      made.subject = guard_in(clause_.tree).tag;
    for (const Probe& probe : plan_.probes) {
      const Subject subject = probe.term.subject;
      if (made.subject.empty() && (subject == Subject::tag || subject == Subject::resource))
        made.subject = probe.term.name;
    }
    return made;
  }

  bool holds(Slot slot) { return evaluator_.holds(binding_, slot); }
  void scan(Bitmap& bits) { evaluator_.scan(binding_, bits); }

  Observation observe(Slot slot) {
    Observation seen =
        clause_.tree.kind == Tree::Kind::term || clause_.is_limit ||
                clause_.kind == Clause::Kind::guard
            ? observe_term(binding_.view(), binding_.operands()[0], slot, query_.request().app)
            : observe_alternatives(slot);
    seen.holds = holds(slot);
    return seen;
  }

  Observation observe_with_blockers(Slot slot) {
    Observation seen = observe(slot);
    for (const Operand& operand : binding_.operands()) {
      if (counts_containers(operand.probe().term) && operand.observe(binding_.view(), slot) > 0) {
        add_blockers(binding_.view(), operand, slot, seen.blockers);
      }
    }
    std::ranges::sort(seen.blockers);
    return seen;
  }

 private:
  Observation observe_alternatives(Slot slot) {
    constexpr std::size_t most_shown = 4;
    Observation seen{.min = 1};
    for (const Tree& alternative : clause_.tree.children)
      seen.observed += evaluator_.holds(binding_.view(), query_.plan_of(alternative), slot) ? 1 : 0;
    seen.detail =
        fmt::format("{} of {} alternatives hold", seen.observed, clause_.tree.children.size());
    const auto operands = binding_.operands();
    for (const Operand& operand : operands.first(std::min(operands.size(), most_shown))) {
      seen.detail += fmt::format(
          " ({})", observe_term(binding_.view(), operand, slot, query_.request().app).detail);
    }
    return seen;
  }

  Evaluator& evaluator_;
  const Query& query_;
  const Clause& clause_;
  Plan plan_;
  Binding binding_;
};

// What the table itself demands is worth a line only where it rules something out.
bool is_implicit(const Clause& clause) {
  return clause.kind == Clause::Kind::cordon || clause.kind == Clause::Kind::exclusive ||
         clause.kind == Clause::Kind::taint || clause.kind == Clause::Kind::guard;
}

// A guard that several applications share is explained for each of them.
std::vector<Clause> clauses_to_explain(const Snapshot& view, const Query& query) {
  std::vector<Clause> clauses;
  for (const Clause& clause : query.merged().clauses) {
    if (clause.kind != Clause::Kind::guard ||
        holders_in(clause.tree).space != Namespace::not_self) {
      clauses.push_back(clause);
      continue;
    }
    table::Guard guard = guard_in(clause.tree);
    for (std::string& app : holders_of(view, guard)) {
      if (app == owner_of(query.request())) continue;
      guard.owner = std::move(app);
      clauses.push_back(guard_clause(guard, clause.source));
    }
  }
  return clauses;
}

}  // namespace

Explanation explain(Evaluator& evaluator, const Snapshot& view, const Query& query,
                    std::string_view node, std::span<const Clause> extras) {
  const Slot slot = node.empty() ? table::nowhere : slot_of(view, table::require_node(view, node));
  const Bitmap present = present_nodes(view);
  Explanation explanation{.total = count_bits(present), .node = std::string(node)};
  Bitmap passing_all = present;
  std::vector<Clause> clauses = clauses_to_explain(view, query);
  clauses.insert(clauses.end(), extras.begin(), extras.end());

  std::vector<Verdict> verdicts;
  for (const Clause& clause : clauses) {
    LoneClause lone(evaluator, view, query, clause);
    Bitmap passing;
    lone.scan(passing);
    combine(passing, present, Combine::intersect);
    combine(passing_all, passing, Combine::intersect);
    Reason reason = lone.reason();
    reason.rejected = explanation.total - count_bits(passing);
    if (is_implicit(clause) && reason.rejected == 0) continue;
    if (slot != table::nowhere) reason.on_node = lone.observe_with_blockers(slot);
    explanation.reasons.push_back(std::move(reason));
    if (verdicts.size() < most_clauses_for_hints) verdicts.push_back({&clause, std::move(passing)});
  }

  explanation.count = count_bits(passing_all);
  if (slot != table::nowhere) explanation.score = explain_score(evaluator, view, query, slot);
  if (explanation.count == 0) explanation.hints = hints(evaluator, view, query, verdicts);
  return explanation;
}

std::optional<Reason> objection(Evaluator& evaluator, const Snapshot& view, const Query& query,
                                const Clause& clause, Slot slot) {
  LoneClause lone(evaluator, view, query, clause);
  if (lone.holds(slot)) return std::nullopt;
  Reason reason = lone.reason();
  reason.on_node = lone.observe_with_blockers(slot);
  return reason;
}

std::vector<std::optional<Reason>> objections(Evaluator& evaluator, const Snapshot& view,
                                              const Query& query,
                                              std::span<const std::string> nodes) {
  std::vector<std::optional<Reason>> found(nodes.size());
  std::vector<Slot> slots(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (const auto node = table::node_index().find(view, nodes[i])) {
      slots[i] = slot_of(view, node);
      continue;
    }
    found[i] = {.level = ConstraintLevel::global,
                .constraint = "known node",
                .on_node = Observation{.min = 1, .detail = "there is no node " + quote(nodes[i])}};
  }
  for (const Clause& clause : query.merged().clauses) {
    LoneClause lone(evaluator, view, query, clause);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (found[i] || lone.holds(slots[i])) continue;
      found[i] = lone.reason();
      found[i]->on_node = lone.observe(slots[i]);
    }
  }
  return found;
}

}  // namespace berth::engine
