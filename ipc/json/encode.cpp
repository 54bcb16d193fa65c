#include "encode.hpp"

#include <berth/operations.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "figures.hpp"

namespace berth::json {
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

void encode_labels(JsonWriter& out, const Labels& labels) {
  for (auto label = labels.begin(); label != labels.end();) {
    const std::string& key = label->first;
    std::vector<std::string> values;
    for (; label != labels.end() && label->first == key; ++label) values.push_back(label->second);
    if (values.size() == 1) {
      out.field(key, values.front());
    } else {
      out.field(key, values);
    }
  }
}

struct GroupedInstance {
  const RoleGroupPlan* group;
  const RoleInstance* instance;
};

void encode_instance(JsonWriter& out, const GroupedInstance& each) {
  const auto [group, instance] = each;
  out.field("id", instance->id)
      .field_if_set("cluster", group->cluster)
      .field("role", group->role)
      .field("group", group->name);
  out.field("action", to_string(instance->action));
  if (!instance->node.empty()) out.field("node", instance->node).embedded("config", group->config);
  if (!instance->old_node.empty())
    out.field("old_node", instance->old_node).field("why", instance->why);
}

void encode_shortfall(JsonWriter& out, const RoleGroupPlan* group) {
  out.field_if_set("cluster", group->cluster)
      .field("role", group->role)
      .field("group", group->name);
  out.field("missing",
            std::ranges::count(group->instances, RoleAction::missing, &RoleInstance::action));
  out.objects("reasons", group->shortfall->reasons, encode_reason)
      .field("hints", group->shortfall->hints);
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
  out.object(field.name, [&] { encode_labels(out, labels); });
}

void encode_field(JsonWriter& out, const Field& field, Quantity percent) {
  out.field(field.name, fmt::format("{}%", static_cast<double>(percent.thousandths()) / 1000));
}

void encode_role_plan(JsonWriter& out, const RolePlan& plan, bool is_applied) {
  std::vector<GroupedInstance> placed;
  std::vector<GroupedInstance> removed;
  std::vector<GroupedInstance> missing;
  std::vector<const RoleGroupPlan*> short_groups;
  for (const RoleGroupPlan& group : plan.groups) {
    for (const RoleInstance& instance : group.instances) {
      auto& absent = instance.action == RoleAction::missing ? missing : removed;
      (instance.node.empty() ? absent : placed).push_back({&group, &instance});
    }
    if (group.shortfall) short_groups.push_back(&group);
  }
  out.field("applied", is_applied)
      .field("complete", plan.complete())
      .objects("instances", placed, encode_instance)
      .objects("removed", removed, encode_instance)
      .objects("missing", missing, encode_instance)
      .objects("shortfalls", short_groups, encode_shortfall)
      .field("warnings", plan.warnings);
}

JsonWriter reply_header(Version version) {
  JsonWriter out;
  out.field("ok", true).field("version", version);
  return out;
}

void encode_node_state(JsonWriter& out, const NodeState& state) {
  encode(out, state.node);
  out.field("used", state.used).field("free", state.free).field("allocations", state.allocations);
}

void encode_pending(JsonWriter& out, const Pending& pending) {
  out.field("app", pending.app)
      .field("priority", pending.priority)
      .field("id", pending.id)
      .field("count", pending.count)
      .field("why", to_string(pending.why))
      .field("detail", pending.detail)
      .objects("requests", pending.entries, encode<ResourceRequest>);
}

void encode_job_state(JsonWriter& out, const JobState& state) {
  out.field("job", state.job).field("app", state.app).field_if_set("queue", state.queue);
  out.field("containers", state.containers);
  encode_field(out, {"limit_ms"}, state.limit);
  encode_field(out, {"submitted_ms"}, state.submitted);
  encode_field(out, {"started_ms"}, state.started);
  if (state.why) out.field("why", to_string(*state.why)).field("detail", state.detail);
  encode_field(out, {"at_ms"}, state.at);
}

void encode_queue_share(JsonWriter& out, const QueueShare& queue) {
  out.field("name", queue.name).field("used", queue.used).field("guaranteed", queue.guaranteed);
  out.field("ceiling", queue.ceiling).field("share", queue.share).field("waiting", queue.waiting);
}

void encode_scheduled(JsonWriter& out, const Scheduled& scheduled) {
  out.objects("allocations", scheduled.items, encode<Allocation>);
  out.objects("started", scheduled.started, [](JsonWriter& item, const StartedJob& each) {
    item.field("job", each.job).objects("allocations", each.allocations, encode<Allocation>);
    item.field("evicted", each.evicted);
  });
  out.objects("reserved", scheduled.reserved, [](JsonWriter& item, const Reservation& each) {
    item.field("job", each.job)
        .field_if_set("partition", each.partition)
        .field("nodes", each.nodes());
    encode_field(item, {"at_ms"}, each.at);
  });
}

void encode_quota_state(JsonWriter& out, const QuotaState& state) {
  encode(out, state.quota);
  out.field("used", state.used);
}

void encode_budget_state(JsonWriter& out, const BudgetState& state) {
  encode(out, state.budget);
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
  // The names are counted, so that the two agree even if a node has left since the query.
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
  encode(out, violation.allocation);
  out.objects("reasons", violation.reasons, encode_reason);
}

void encode_moves(JsonWriter& out, const Moves& moves) {
  out.objects("moves", moves.moves, [](JsonWriter& item, const Move& move) {
    item.field("id", move.id).field("from", move.from).field("to", move.to);
  });
  out.objects("stuck", moves.stuck, [](JsonWriter& item, const Stuck& stuck) {
    item.field("id", stuck.id).objects("reasons", stuck.reasons, encode_reason);
  });
  if (!moves.finished) out.field("finished", false);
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
    out.objects("allocations", outcome.allocations, encode<Allocation>)
        .field_if_set("evicted", outcome.evicted);
  }
  out.field_if_set("conflicts", outcome.conflicts);
}

}  // namespace berth::json

namespace berth::inline BERTH_ABI {

std::string to_json(const Error& error) {
  return JsonWriter{}
      .field("ok", false)
      .field("error", error.what())
      .field("code", to_string(error.code()))
      .line();
}

std::string to_json(const NodeSet& nodes) {
  return json::reply_line(nodes.version(), nodes, json::encode_node_set);
}

std::string to_json(const TopNodes& top) {
  return json::reply_line(top.version, top, json::encode_top);
}

std::string to_json(const Explanation& explanation) {
  return json::reply_line(explanation.version, explanation, json::encode_explanation);
}

std::string to_json(const Outcome& outcome) {
  return json::reply_line(outcome.version, outcome, json::encode_outcome);
}

std::string to_json(const Stats& stats) {
  return json::reply_line(stats.version, stats, json::encode_stats);
}

std::string to_json(const RolePlan& plan, bool is_applied) {
  return json::reply_line(plan.version, plan, [&](JsonWriter& out, const RolePlan&) {
    json::encode_role_plan(out, plan, is_applied);
  });
}

std::string to_json(const Moves& moves) {
  return json::reply_line(moves.version, moves, json::encode_moves);
}

std::string to_json(const Listing<Violation>& violations) {
  return json::listing_line("allocations", violations, json::encode_violation);
}

std::string to_json(const Listing<QuotaState>& quotas) {
  return json::listing_line("quotas", quotas, json::encode_quota_state);
}

std::string to_json(const Listing<BudgetState>& budgets) {
  return json::listing_line("budgets", budgets, json::encode_budget_state);
}

std::string to_json(const Listing<NodeState>& nodes) {
  return json::listing_line("nodes", nodes, json::encode_node_state);
}

std::string to_json(const Listing<Application>& applications) {
  return json::listing_line("apps", applications, json::encode<Application>);
}

std::string to_json(const Listing<Allocation>& allocations) {
  return json::listing_line("allocations", allocations, json::encode<Allocation>);
}

std::string to_json(const Listing<Constraint>& constraints) {
  return json::listing_line("constraints", constraints, json::encode<Constraint>);
}

std::string to_json(const Listing<JobState>& jobs) {
  return json::listing_line("jobs", jobs, json::encode_job_state);
}

std::string to_json(const Listing<QueueShare>& queues) {
  return json::listing_line("queues", queues, json::encode_queue_share);
}

std::string to_json(const Scheduled& scheduled) {
  return json::reply_line(scheduled.version, scheduled, json::encode_scheduled);
}

std::string to_json(const Listing<Pending>& pending) {
  return json::listing_line("pending", pending, json::encode_pending);
}

}  // namespace berth::inline BERTH_ABI
