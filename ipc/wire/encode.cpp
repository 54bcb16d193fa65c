#include "encode.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "spelling.hpp"
#include "taints.hpp"

namespace berth::wire {
namespace {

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

template <class Enum>
void encode_choice(JsonWriter& out, std::string_view name, std::optional<Enum> choice,
                   std::span<const std::string_view> names) {
  if (choice) out.field(name, names[static_cast<std::size_t>(*choice)]);
}

// C++ can store a time that JSON would refuse, such as Instant::max(), and a dump must restore.
void encode_instant(JsonWriter& out, std::string_view name, std::optional<Instant> instant,
                    std::int64_t earliest_ms = -latest_ms) {
  if (instant)
    out.field(name, std::clamp(instant->time_since_epoch().count(), earliest_ms, latest_ms));
}

void encode_spread(JsonWriter& out, const Spread& spread) {
  out.field("scope", spread.scope).field("tag", spread.tag).field("max_skew", spread.max_skew);
  out.field_if_set("soft", spread.soft);
  if (spread.min_domains != 1) out.field("min_domains", spread.min_domains);
  encode_choice(out, "node_affinity_policy", spread.node_affinity_policy, policy_names);
  encode_choice(out, "node_taints_policy", spread.node_taints_policy, policy_names);
}

void encode_taint(JsonWriter& out, const Taint& taint) {
  out.field("key", taint.key).field_if_set("value", taint.value);
  out.field("effect", effect_names.at(static_cast<std::size_t>(taint.effect)));
}

void encode_toleration(JsonWriter& out, const Toleration& toleration) {
  out.field_if_set("key", toleration.key)
      .field("operator", operator_names.at(toleration.exists ? 1 : 0))
      .field_if_set("value", toleration.value);
  encode_choice(out, "effect", toleration.effect, effect_names);
}

void encode_choice_rules(JsonWriter& out, const Allocation& allocation) {
  if (allocation.partition) out.field("partition", *allocation.partition);
  if (!allocation.tolerations.empty()) {
    out.objects("tolerations", allocation.tolerations, encode_toleration);
  }
  if (!allocation.spread.empty()) out.objects("spread", allocation.spread, encode_spread);
  out.field_if_set("score", allocation.score);
  if (!allocation.prefer.empty()) {
    out.objects("prefer", allocation.prefer, [](JsonWriter& item, const Preference& preference) {
      item.field("expression", preference.expression).field("weight", preference.weight);
    });
  }
  if (allocation.strategy != Strategy::first_fit) {
    out.field("strategy", strategy_names.at(static_cast<std::size_t>(allocation.strategy)));
  }
}

}  // namespace

void encode_node(JsonWriter& out, const Node& node) {
  out.field("name", node.name)
      .field("rack", node.rack)
      .field_if_set("partition", node.partition)
      .object("labels", [&] { encode_labels(out, node.labels); })
      .field("capacity", node.capacity)
      .field("schedulable", node.schedulable);
  if (!node.devices.empty()) out.field("devices", node.devices);
  if (!node.taints.empty()) out.objects("taints", node.taints, encode_taint);
}

void encode_level(JsonWriter& out, const Level& level) {
  out.field("name", level.name).field("label", level.label);
}

void encode_partition(JsonWriter& out, const Partition& partition) {
  out.field("name", partition.name).field("exclusive", partition.exclusive);
}

void encode_application(JsonWriter& out, const Application& application) {
  out.field("id", application.id)
      .field("tags", application.tags)
      .field_if_set("user", application.user)
      .field_if_set("groups", application.groups)
      .field_if_set("name", application.name)
      .field_if_set("queue", application.queue)
      .field_if_set("mapped", application.mapped);
}

void encode_queues(JsonWriter& out, const QueueState& state) {
  out.field_if_set("config", state.config);
  if (state.rules) out.field("rules", *state.rules);
  out.field_if_set("created", state.created);
}

void encode_allocation(JsonWriter& out, const Allocation& allocation) {
  out.field("id", allocation.id)
      .field("app", allocation.app)
      .field("node", allocation.node)
      .field("tags", allocation.tags)
      .field_if_set("labels", allocation.labels)
      .field("resources", allocation.resources)
      .field_if_set("devices", allocation.devices)
      .field_if_set("precedence", allocation.precedence)
      .field_if_set("expression", allocation.expression);
  if (is_json_selector(allocation.selector)) {
    out.embedded("selector", allocation.selector);
  } else {
    out.field_if_set("selector", allocation.selector);
  }
  out.field_if_set("bootstrap", allocation.bootstrap).field_if_set("guard", allocation.guard);
  encode_choice_rules(out, allocation);
  out.field_if_set("within", allocation.within).field_if_set("evicted", allocation.evicted);
  out.field_if_set("replaced_itself", allocation.replaced_itself);
  encode_instant(out, "started_ms", allocation.started);
  encode_instant(out, "lease_expiry_ms", allocation.lease_expiry, 1);
  if (const auto& grant = allocation.grant) {
    out.field("locality", locality_names.at(static_cast<std::size_t>(grant->locality)))
        .field("priority", grant->priority)
        .field("request_id", grant->request_id);
  }
}

void encode_constraint_key(JsonWriter& out, const Constraint& constraint) {
  out.field_if_set("app", constraint.app)
      .field_if_set("source_tags", constraint.source_tags)
      .field_if_set("name", constraint.name);
}

void encode_constraint(JsonWriter& out, const Constraint& constraint) {
  encode_constraint_key(out, constraint);
  out.field("expression", constraint.expression);
}

void encode_quota(JsonWriter& out, const Quota& quota) {
  out.field("name", quota.name)
      .field_if_set("app", quota.app)
      .field_if_set("app_tag", quota.app_tag)
      .field_if_set("queue", quota.queue)
      .field("resources", quota.resources);
}

void encode_budget(JsonWriter& out, const Budget& budget) {
  out.field("name", budget.name)
      .field("target", budget.target)
      .field("min_running", budget.min_running)
      .field_if_set("strict", budget.strict);
  if (budget.disruptions_allowed) out.field("disruptions_allowed", *budget.disruptions_allowed);
}

void encode_resource_request(JsonWriter& out, const ResourceRequest& entry) {
  out.field("priority", entry.priority)
      .field("id", entry.id)
      .field("name", entry.name)
      .field("count", entry.count)
      .field_if_set("resources", entry.resources);
  if (!entry.relax_locality) out.field("relax_locality", false);
  if (entry.partition) out.field("partition", *entry.partition);
  if (entry.execution_type != ExecutionType::guaranteed) {
    out.field("execution_type", execution_names.at(static_cast<std::size_t>(entry.execution_type)));
  }
  out.field_if_set("locality_wait_ms", entry.locality_wait.count())
      .field_if_set("tags", entry.tags)
      .field_if_set("expression", entry.expression);
  encode_instant(out, "asked_ms", entry.asked);
}

}  // namespace berth::wire
