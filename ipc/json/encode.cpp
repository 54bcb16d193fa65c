#include "encode.hpp"

#include <berth/operations.hpp>

#include "figures.hpp"
#include "lists.hpp"

namespace berth::json {
namespace {

void encode_reasons(JsonWriter& out, const Explanation& explanation) {
  out.field_if_set("node", explanation.node).objects("reasons", explanation.reasons, encode_item);
  out.field("hints", explanation.hints);
  if (explanation.score.empty()) return;
  const auto term = [](auto& each) { return json_object("term", each.text, "value", each.value); };
  out.fields("score", explanation.score[0].value, "terms", transformed(explanation.score, term));
}

void encode_reserved(JsonWriter& out, const Reservation& each) {
  out.field("job", each.job).field_if_set("partition", each.partition).field("nodes", each.nodes());
  encode_field(out, {"at_ms"}, each.at);
}

JsonWriter name_of(const RoleGroupPlan& group) {
  JsonWriter out = JsonWriter().field_if_set("cluster", group.cluster);
  return out.fields("role", group.role, "group", group.name);
}

JsonWriter instance_of(const RoleGroupPlan& group, const RoleInstance& instance) {
  JsonWriter out = json_object("id", instance.id);
  out.append(name_of(group)).field("action", to_string(instance.action));
  if (!instance.node.empty()) out.field("node", instance.node).embedded("config", group.config);
  if (!instance.old_node.empty()) out.fields("old_node", instance.old_node, "why", instance.why);
  return out;
}

JsonWriter shortfall_of(const RoleGroupPlan& group) {
  const auto missing =
      std::ranges::count(group.instances, RoleAction::missing, &RoleInstance::action);
  JsonWriter out = name_of(group).field("missing", missing);
  out.objects("reasons", group.shortfall->reasons, encode_item);
  return out.field("hints", group.shortfall->hints);
}

}  // namespace

void encode_field(JsonWriter& out, const Field& field, bool flag) {
  field.form == Field::Form::exists ? out.field(field.name, spellings<bool>.at(flag ? 1 : 0))
                                    : out.field(field.name, flag);
}

void encode_field(JsonWriter& out, const Field& field, const std::string& text) {
  const bool is_object = field.form == Field::Form::selector && is_json_selector(text);
  is_object ? out.embedded(field.name, text) : out.field(field.name, text);
}

void encode_field(JsonWriter& out, const Field& field, const Labels& labels) {
  JsonWriter object;
  for (auto label = labels.begin(); label != labels.end();) {
    const std::string& key = label->first;
    std::vector<std::string_view> values;
    for (; label != labels.end() && label->first == key; ++label) values.push_back(label->second);
    values.size() == 1 ? object.field(key, values.front()) : object.field(key, values);
  }
  out.field(field.name, object);
}

void encode_field(JsonWriter& out, const Field& field, Quantity percent) {
  out.field(field.name, fmt::format("{}%", static_cast<double>(percent.thousandths()) / 1000));
}

void encode(JsonWriter& out, const NodeState& state) {
  encode(out, state.node);
  out.field("used", state.used).field("free", state.free).field("allocations", state.allocations);
}

void encode(JsonWriter& out, const Pending& pending) {
  out.fields("app", pending.app, "priority", pending.priority, "id", pending.id);
  out.fields("count", pending.count, "why", to_string(pending.why), "detail", pending.detail);
  out.objects("requests", pending.entries, encode_item);
}

void encode(JsonWriter& out, const JobState& state) {
  out.field("job", state.job).field("app", state.app).field_if_set("queue", state.queue);
  out.field("containers", state.containers);
  encode_field(out, {"limit_ms"}, state.limit);
  encode_field(out, {"submitted_ms"}, state.submitted);
  encode_field(out, {"started_ms"}, state.started);
  if (state.why) out.field("why", to_string(*state.why)).field("detail", state.detail);
  encode_field(out, {"at_ms"}, state.at);
}

void encode(JsonWriter& out, const QueueShare& queue) {
  out.field("name", queue.name).field("used", queue.used).field("guaranteed", queue.guaranteed);
  out.field("ceiling", queue.ceiling).field("share", queue.share).field("waiting", queue.waiting);
}

void encode(JsonWriter& out, const QuotaState& state) {
  encode(out, state.quota);
  out.field("used", state.used);
}

void encode(JsonWriter& out, const BudgetState& state) {
  encode(out, state.budget);
  out.field("running", state.running);
}

void encode(JsonWriter& out, const Reason& reason) {
  out.fields("level", to_string(reason.level), "constraint", reason.constraint);
  out.field_if_set("source", reason.source).field("rejected", reason.rejected);
  if (const auto& seen = reason.on_node) {
    out.field("holds", seen->holds).field("observed", seen->observed).field("min", seen->min);
    if (seen->max) out.field("max", *seen->max);
    out.field("detail", seen->detail).field_if_set("blockers", seen->blockers);
  }
}

void encode(JsonWriter& out, const Violation& violation) {
  encode(out, violation.allocation);
  out.objects("reasons", violation.reasons, encode_item);
}

std::string Result::line() const {
  return json_object("ok", true).field("version", version).append(fields).line();
}

Result result_of(const NodeSet& nodes) {
  // The names are counted, so that the two agree even if a node has left since the query.
  const auto names = nodes.names();
  return {nodes.version(), json_object("count", names.size(), "nodes", names)};
}

Result result_of(const TopNodes& top) {
  return {top.version, json_object("count", top.count, "nodes", top.nodes, "scores", top.scores)};
}

Result result_of(const Columns& columns, std::size_t counts) {
  std::vector<std::string_view> nodes(columns.size());
  for (std::size_t row = 0; row < nodes.size(); ++row) nodes[row] = columns.node(row);
  std::vector<std::span<const std::int64_t>> lists(counts);
  for (std::size_t i = 0; i < counts; ++i) lists[i] = columns.counts(i);
  JsonWriter free;
  JsonWriter capacity;
  for (const auto& name : columns.resources()) {
    free.field(name, columns.free(name));
    capacity.field(name, columns.capacity(name));
  }
  return {columns.version(), json_object("count", nodes.size(), "nodes", nodes, "free", free,
                                         "capacity", capacity, "counts", lists)};
}

Result result_of(const Explanation& explanation) {
  JsonWriter out = json_object("count", explanation.count, "total", explanation.total);
  encode_reasons(out, explanation);
  return {explanation.version, std::move(out)};
}

Result result_of(const Outcome& outcome) {
  JsonWriter out = json_object("placed", outcome.placed());
  if (const auto& failure = outcome.failure) {
    out.field("why", failure->why == Refusal::impossible ? "impossible" : "gave_up");
    out.fields("member", failure->member, "fitted", failure->fitted, "wanted", failure->wanted);
    encode_reasons(out, failure->explanation);
  } else {
    out.objects("allocations", outcome.allocations, encode_item)
        .field_if_set("evicted", outcome.evicted);
  }
  out.field_if_set("conflicts", outcome.conflicts);
  return {.version = outcome.version, .fields = std::move(out), .aborts_batch = !outcome.placed()};
}

Result result_of(const Moves& moves) {
  JsonWriter out;
  out.objects("moves", moves.moves, [](JsonWriter& item, const Move& move) {
    item.field("id", move.id).field("from", move.from).field("to", move.to);
  });
  out.objects("stuck", moves.stuck, [](JsonWriter& item, const Stuck& stuck) {
    item.field("id", stuck.id).objects("reasons", stuck.reasons, encode_item);
  });
  if (!moves.finished) out.field("finished", false);
  return {moves.version, std::move(out)};
}

Result result_of(const Scheduled& scheduled) {
  Result result = result_of("allocations", scheduled);
  result.fields.objects("started", scheduled.started, [](JsonWriter& item, const StartedJob& each) {
    item.field("job", each.job).objects("allocations", each.allocations, encode_item);
    item.field("evicted", each.evicted);
  });
  result.fields.objects("reserved", scheduled.reserved, encode_reserved);
  return result;
}

Result result_of(const RolePlan& plan, bool is_applied) {
  std::vector<JsonWriter> placed;
  std::vector<JsonWriter> removed;
  std::vector<JsonWriter> missing;
  std::vector<JsonWriter> shortfalls;
  for (const RoleGroupPlan& group : plan.groups) {
    for (const RoleInstance& instance : group.instances) {
      auto& absent = instance.action == RoleAction::missing ? missing : removed;
      (instance.node.empty() ? absent : placed).push_back(instance_of(group, instance));
    }
    if (group.shortfall) shortfalls.push_back(shortfall_of(group));
  }
  JsonWriter out = json_object("applied", is_applied, "complete", plan.complete());
  out.fields("instances", placed, "removed", removed, "missing", missing, "shortfalls", shortfalls);
  return {plan.version, out.field("warnings", plan.warnings)};
}

Result result_of(const Stats& stats) {
  JsonWriter out;
  for (const Figure& figure : figures) {
    if (figure.value != &Stats::version) out.field(figure.name, stats.*figure.value);
  }
  out.field("format", stats.format);
  stats.lock_holder ? out.field("lock_holder", *stats.lock_holder)
                    : out.field("lock_holder", nullptr);
  return {stats.version, std::move(out)};
}

}  // namespace berth::json

namespace berth::inline BERTH_ABI {

std::string to_json(const Error& error) {
  return json_object("ok", false, "error", error.what(), "code", to_string(error.code())).line();
}

std::string to_json(const NodeSet& nodes) {
  return json::result_of(nodes).line();
}

std::string to_json(const TopNodes& top) {
  return json::result_of(top).line();
}

std::string to_json(const Explanation& explanation) {
  return json::result_of(explanation).line();
}

std::string to_json(const Outcome& outcome) {
  return json::result_of(outcome).line();
}

std::string to_json(const Stats& stats) {
  return json::result_of(stats).line();
}

std::string to_json(const RolePlan& plan, bool is_applied) {
  return json::result_of(plan, is_applied).line();
}

std::string to_json(const Moves& moves) {
  return json::result_of(moves).line();
}

std::string to_json(const Listing<Violation>& violations) {
  return json::result_of("allocations", violations).line();
}

std::string to_json(const Listing<QuotaState>& quotas) {
  return json::result_of("quotas", quotas).line();
}

std::string to_json(const Listing<BudgetState>& budgets) {
  return json::result_of("budgets", budgets).line();
}

std::string to_json(const Listing<NodeState>& nodes) {
  return json::result_of("nodes", nodes).line();
}

std::string to_json(const Listing<Application>& applications) {
  return json::result_of("apps", applications).line();
}

std::string to_json(const Listing<Allocation>& allocations) {
  return json::result_of("allocations", allocations).line();
}

std::string to_json(const Listing<Constraint>& constraints) {
  return json::result_of("constraints", constraints).line();
}

std::string to_json(const Listing<JobState>& jobs) {
  return json::result_of("jobs", jobs).line();
}

std::string to_json(const Listing<QueueShare>& queues) {
  return json::result_of("queues", queues).line();
}

std::string to_json(const Scheduled& scheduled) {
  return json::result_of(scheduled).line();
}

std::string to_json(const Listing<Pending>& pending) {
  return json::result_of("pending", pending).line();
}

}  // namespace berth::inline BERTH_ABI
