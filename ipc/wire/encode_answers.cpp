#include <berth/operations.hpp>

#include "encode.hpp"
#include "figures.hpp"

namespace berth::wire {
namespace {

void encode_reasons(JsonWriter& out, const Explanation& explanation) {
  out.field_if_set("node", explanation.node)
      .objects("reasons", explanation.reasons, encode_reason)
      .field("hints", explanation.hints);
  if (explanation.score.empty()) return;
  out.field("score", explanation.score[0].value)
      .objects("terms", explanation.score, [](JsonWriter& item, const ScoreTerm& term) {
        item.field("term", term.text).field("value", term.value);
      });
}

template <class Result, class Encoder>
std::string reply_line(Version version, const Result& result, Encoder encode) {
  JsonWriter out = reply_header(version);
  encode(out, result);
  return out.line();
}

template <class Item, class Encoder>
std::string listing_line(std::string_view name, const Listing<Item>& listing, Encoder encode) {
  return reply_header(listing.version).objects(name, listing.items, encode).line();
}

}  // namespace

JsonWriter reply_header(Version version) {
  JsonWriter out;
  out.field("ok", true).field("version", version);
  return out;
}

void encode_node_state(JsonWriter& out, const NodeState& state) {
  encode_node(out, state.node);
  out.field("used", state.used).field("free", state.free).field("allocations", state.allocations);
}

void encode_pending(JsonWriter& out, const Pending& pending) {
  out.field("app", pending.app)
      .field("priority", pending.priority)
      .field("id", pending.id)
      .field("count", pending.count)
      .field("why", to_string(pending.why))
      .field("detail", pending.detail)
      .objects("requests", pending.entries, encode_resource_request);
}

void encode_quota_state(JsonWriter& out, const QuotaState& state) {
  encode_quota(out, state.quota);
  out.field("used", state.used);
}

void encode_budget_state(JsonWriter& out, const BudgetState& state) {
  encode_budget(out, state.budget);
  out.field("running", state.running);
}

void encode_stats(JsonWriter& out, const Stats& stats) {
  for (const Figure& figure : figures) {
    if (figure.value != &Stats::version) out.field(figure.name, stats.*figure.value);
  }
  out.field("format", stats.format);
  stats.lock_holder ? out.field("lock_holder", *stats.lock_holder)
                    : out.field("lock_holder", nullptr);
}

void encode_node_set(JsonWriter& out, const NodeSet& nodes) {
  // Counted from the names, so that the two agree even if a node has left since the query.
  const auto names = nodes.names();
  out.field("count", names.size()).field("nodes", names);
}

void encode_top(JsonWriter& out, const TopNodes& top) {
  out.field("count", top.count).field("nodes", top.nodes).field("scores", top.scores);
}

void encode_columns(JsonWriter& out, const Columns& columns, std::size_t counts) {
  std::vector<std::string_view> nodes(columns.size());
  for (std::size_t row = 0; row < nodes.size(); ++row) nodes[row] = columns.node(row);
  std::vector<std::span<const std::int64_t>> lists(counts);
  for (std::size_t i = 0; i < counts; ++i) lists[i] = columns.counts(i);
  const auto by_resource = [&](auto column) {
    for (const auto& name : columns.resources()) out.field(name, (columns.*column)(name));
  };
  out.field("count", nodes.size())
      .field("nodes", nodes)
      .object("free", [&] { by_resource(&Columns::free); })
      .object("capacity", [&] { by_resource(&Columns::capacity); })
      .field("counts", lists);
}

void encode_reason(JsonWriter& out, const Reason& reason) {
  out.field("level", to_string(reason.level))
      .field("constraint", reason.constraint)
      .field_if_set("source", reason.source)
      .field("rejected", reason.rejected);
  if (const auto& seen = reason.on_node) {
    out.field("holds", seen->holds).field("observed", seen->observed).field("min", seen->min);
    if (seen->max) out.field("max", *seen->max);
    out.field("detail", seen->detail).field_if_set("blockers", seen->blockers);
  }
}

void encode_violation(JsonWriter& out, const Violation& violation) {
  encode_allocation(out, violation.allocation);
  out.objects("reasons", violation.reasons, encode_reason);
}

void encode_moves(JsonWriter& out, const Moves& moves) {
  out.objects("moves", moves.moves, [](JsonWriter& item, const Move& move) {
    item.field("id", move.id).field("from", move.from).field("to", move.to);
  });
  out.objects("stuck", moves.stuck, [](JsonWriter& item, const Stuck& stuck) {
    item.field("id", stuck.id).objects("reasons", stuck.reasons, encode_reason);
  });
}

void encode_explanation(JsonWriter& out, const Explanation& explanation) {
  out.field("count", explanation.count).field("total", explanation.total);
  encode_reasons(out, explanation);
}

void encode_outcome(JsonWriter& out, const Outcome& outcome) {
  out.field("placed", outcome.placed());
  if (const auto& failure = outcome.failure) {
    out.field("why", failure->why == Refusal::impossible ? "impossible" : "gave_up")
        .field("member", failure->member)
        .field("fitted", failure->fitted)
        .field("wanted", failure->wanted);
    encode_reasons(out, failure->explanation);
  } else {
    out.objects("allocations", outcome.allocations, encode_allocation)
        .field_if_set("evicted", outcome.evicted);
  }
  out.field_if_set("conflicts", outcome.conflicts);
}

}  // namespace berth::wire

namespace berth::inline BERTH_ABI {

std::string to_json(const Error& error) {
  return JsonWriter{}
      .field("ok", false)
      .field("error", error.what())
      .field("code", to_string(error.code()))
      .line();
}

std::string to_json(const NodeSet& nodes) {
  return wire::reply_line(nodes.version(), nodes, wire::encode_node_set);
}

std::string to_json(const TopNodes& top) {
  return wire::reply_line(top.version, top, wire::encode_top);
}

std::string to_json(const Explanation& explanation) {
  return wire::reply_line(explanation.version, explanation, wire::encode_explanation);
}

std::string to_json(const Outcome& outcome) {
  return wire::reply_line(outcome.version, outcome, wire::encode_outcome);
}

std::string to_json(const Stats& stats) {
  return wire::reply_line(stats.version, stats, wire::encode_stats);
}

std::string to_json(const RolePlan& plan, bool is_applied) {
  return wire::reply_line(plan.version, plan, [&](JsonWriter& out, const RolePlan&) {
    wire::encode_role_plan(out, plan, is_applied);
  });
}

std::string to_json(const Moves& moves) {
  return wire::reply_line(moves.version, moves, wire::encode_moves);
}

std::string to_json(const Listing<Violation>& violations) {
  return wire::listing_line("allocations", violations, wire::encode_violation);
}

std::string to_json(const Listing<QuotaState>& quotas) {
  return wire::listing_line("quotas", quotas, wire::encode_quota_state);
}

std::string to_json(const Listing<BudgetState>& budgets) {
  return wire::listing_line("budgets", budgets, wire::encode_budget_state);
}

std::string to_json(const Listing<NodeState>& nodes) {
  return wire::listing_line("nodes", nodes, wire::encode_node_state);
}

std::string to_json(const Listing<Application>& applications) {
  return wire::listing_line("apps", applications, wire::encode_application);
}

std::string to_json(const Listing<Allocation>& allocations) {
  return wire::listing_line("allocations", allocations, wire::encode_allocation);
}

std::string to_json(const Listing<Constraint>& constraints) {
  return wire::listing_line("constraints", constraints, wire::encode_constraint);
}

std::string to_json(const Listing<Pending>& pending) {
  return wire::listing_line("pending", pending, wire::encode_pending);
}

}  // namespace berth::inline BERTH_ABI
