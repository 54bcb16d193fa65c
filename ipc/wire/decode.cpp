#include "decode.hpp"

#include <berth/limits.hpp>

#include <algorithm>
#include <set>
#include <span>

#include "names.hpp"
#include "spelling.hpp"
#include "taints.hpp"

namespace berth::wire {
namespace {

constexpr std::int64_t max_lease_ms = 1'000'000'000'000;

template <class Enum>
Enum decode_enum(const Value& value, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, value.text());
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string expected;
  for (const auto name : names) expected.append(expected.empty() ? "one of " : ", ").append(name);
  value.reject(expected);
}

std::string decode_selector(const Fields& fields) {
  const Value* value = fields.given("selector");
  if (value == nullptr) return {};
  if (value->is_object()) return value->json();
  if (value->is_list()) return R"({"nodeSelectorTerms":)" + value->json() + "}";
  if (!value->is_text()) value->reject("a string or an object");
  if (is_json_selector(value->text())) {
    throw Error(ErrorCode::syntax,
                "a selector string cannot open with '{': give a LabelSelector as an object");
  }
  return std::string(value->text());
}

// As in Kubernetes, an empty string is no value.
template <class Enum>
std::optional<Enum> decode_choice(const Fields& fields, std::string_view name,
                                  std::span<const std::string_view> names) {
  const Value* value = fields.given(name);
  if (value == nullptr || value->text().empty()) return std::nullopt;
  return decode_enum<Enum>(*value, names);
}

Spread decode_spread(const Value& value) {
  const Fields fields{
      value, {"scope tag max_skew soft min_domains node_affinity_policy node_taints_policy"}};
  Spread spread{
      .scope = fields.text("scope"),
      .tag = fields.text("tag"),
      .node_affinity_policy =
          decode_choice<NodePolicy>(fields, "node_affinity_policy", policy_names),
      .node_taints_policy = decode_choice<NodePolicy>(fields, "node_taints_policy", policy_names)};
  fields.read("max_skew", spread.max_skew);
  fields.read("soft", spread.soft);
  fields.read("min_domains", spread.min_domains);
  return spread;
}

// Kubernetes' times say when to evict, which a taint never does here. They are taken, and not kept.

Taint decode_taint(const Value& value) {
  const Fields fields{value, {"key value effect timeAdded"}};
  return {.key = fields.text("key"),
          .value = fields.get<std::string>("value"),
          .effect = decode_enum<TaintEffect>(fields.required("effect"), effect_names)};
}

Toleration decode_toleration(const Value& value) {
  const Fields fields{value, {"key operator value effect tolerationSeconds"}};
  return {.key = fields.get<std::string>("key"),
          .exists = decode_choice<bool>(fields, "operator", operator_names).value_or(false),
          .value = fields.get<std::string>("value"),
          .effect = decode_choice<TaintEffect>(fields, "effect", effect_names)};
}

Preference decode_preference(const Value& value) {
  const Fields fields{value, {"expression weight"}};
  Preference preference{.expression = fields.text("expression")};
  fields.read("weight", preference.weight);
  return preference;
}

// The fields that a request and an allocation share.
template <class Container>
void decode_container(const Fields& fields, Container& container) {
  container.selector = decode_selector(fields);
  fields.read("tags", container.tags);
  fields.read("labels", container.labels);
  fields.read("expression", container.expression);
  fields.read("resources", container.resources);
  fields.read("partition", container.partition);
  fields.read("bootstrap", container.bootstrap);
  fields.read("guard", container.guard);
  fields.read("score", container.score);
  fields.read("precedence", container.precedence);
  if (const Value* tolerations = fields.given("tolerations")) {
    container.tolerations = decode_each(*tolerations, limits::taints, decode_toleration);
  }
  if (const Value* spread = fields.given("spread")) {
    container.spread = decode_each(*spread, limits::preferences, decode_spread);
  }
  if (const Value* prefer = fields.given("prefer")) {
    container.prefer = decode_each(*prefer, limits::preferences, decode_preference);
  }
  if (const Value* strategy = fields.given("strategy")) {
    container.strategy = decode_enum<Strategy>(*strategy, strategy_names);
  }
}

std::optional<Instant> decode_instant(const Fields& fields, std::string_view name,
                                      std::int64_t earliest_ms = -latest_ms) {
  const Value* value = fields.given(name);
  if (value == nullptr) return std::nullopt;
  return Instant{std::chrono::milliseconds{value->integer(earliest_ms, latest_ms)}};
}

std::optional<Grant> decode_grant(const Fields& fields) {
  if (!fields.given("locality") && !fields.given("priority") && !fields.given("request_id")) {
    return std::nullopt;
  }
  Grant grant{.locality = decode_enum<Locality>(fields.required("locality"), locality_names)};
  fields.read("priority", grant.priority);
  fields.read("request_id", grant.request_id);
  return grant;
}

// An absent field keeps what the node has; null gives it `cleared`.
template <class Type>
std::optional<Type> decode_change(const Fields& fields, std::string_view name, Type cleared = {}) {
  if (fields.find(name) == nullptr) return std::nullopt;
  fields.read(name, cleared);
  return cleared;
}

}  // namespace

void decode(const Value& value, Labels& labels) {
  std::set<std::string_view> keys;
  for (const Value& label : value.members(limits::labels)) {
    if (!keys.insert(label.name()).second) reject_repeated(label);
    if (!label.is_text() && !label.is_list()) label.reject("a string or a list of strings");
    // Checked before each value copies the key, so that a line cannot be multiplied in memory.
    check_name("a label's key", label.name());
    for (const Value& item : label.is_list() ? label.items(limits::labels) : std::vector{label}) {
      labels.emplace(label.name(), item.text());
    }
    check_limit("labels", labels.size(), limits::labels);
  }
}

void decode(const Value& value, ContainerLabels& labels) {
  for (const Value& label : value.members(limits::container_labels)) {
    if (!labels.emplace(label.name(), label.text()).second) reject_repeated(label);
  }
}

void decode(const Value& value, Resources& resources) {
  for (const Value& amount : value.members(limits::resources)) {
    if (!resources.emplace(amount.name(), amount.quantity()).second) reject_repeated(amount);
  }
}

void decode(const Value& value, DeviceCounts& devices) {
  for (const Value& count : value.members(limits::resources)) {
    if (!devices.emplace(count.name(), count.integer(0, INT32_MAX)).second) reject_repeated(count);
  }
}

void decode(const Value& value, DeviceIndexes& devices) {
  for (const Value& list : value.members(limits::resources)) {
    const auto [entry, fresh] = devices.try_emplace(std::string(list.name()));
    if (!fresh) reject_repeated(list);
    for (const Value& index : list.items(limits::devices))
      decode(index, entry->second.emplace_back());
  }
}

void decode(const Value& value, std::vector<Taint>& taints) {
  taints = decode_each(value, limits::taints, decode_taint);
}

void decode(const Value& value, std::vector<Count>& counts) {
  counts = decode_each(value, limits::counts, [](const Value& item) {
    const Fields fields{item, {"scope tag"}};
    Count count{.tag = fields.text("tag")};
    fields.read("scope", count.scope);
    return count;
  });
}

NodeUpdate decode_node(const Fields& fields) {
  return {.name = fields.text("name"),
          .rack = decode_change<std::string>(fields, "rack"),
          .partition = decode_change<std::string>(fields, "partition"),
          .labels = decode_change<Labels>(fields, "labels"),
          .capacity = decode_change<Resources>(fields, "capacity"),
          .schedulable = decode_change(fields, "schedulable", true),
          .devices = decode_change<DeviceCounts>(fields, "devices"),
          .taints = decode_change<std::vector<Taint>>(fields, "taints")};
}

Application decode_application(const Fields& fields) {
  Application application{.id = fields.text("id")};
  fields.read("tags", application.tags);
  fields.read("user", application.user);
  fields.read("groups", application.groups);
  fields.read("name", application.name);
  fields.read("queue", application.queue);
  fields.read("mapped", application.mapped);
  return application;
}

QueueState decode_queues(const Fields& fields) {
  QueueState state;
  fields.read("config", state.config);
  fields.read("rules", state.rules);
  if (const Value* created = fields.given("created")) {
    for (const Value& path : created->items(limits::queues))
      state.created.emplace_back(path.text());
  }
  return state;
}

Constraint decode_constraint_key(const Fields& fields) {
  // An unset variable in a script must not turn into a rule for the whole cluster.
  if (const Value* app = fields.given("app"); app != nullptr && app->text().empty()) {
    app->reject("an application's id, or absent for a global constraint");
  }
  Constraint constraint;
  fields.read("app", constraint.app);
  fields.read("source_tags", constraint.source_tags);
  fields.read("name", constraint.name);
  return constraint;
}

Allocation decode_allocation(const Fields& fields) {
  Allocation allocation{
      .id = fields.text("id"), .app = fields.text("app"), .grant = decode_grant(fields)};
  fields.read("node", allocation.node);
  fields.read("devices", allocation.devices);
  fields.read("within", allocation.within);
  if (const Value* evicted = fields.given("evicted")) {
    // A preemption may have more victims than any list that a caller writes.
    for (const Value& id : evicted->items(SIZE_MAX)) allocation.evicted.emplace_back(id.text());
  }
  decode_container(fields, allocation);
  fields.read("replaced_itself", allocation.replaced_itself);
  allocation.clears = fields.blank_names();
  if (allocation.strategy == Strategy::first_fit && fields.given("strategy") != nullptr) {
    allocation.clears.emplace_back("strategy");
  }
  allocation.lease_expiry = decode_instant(fields, "lease_expiry_ms", 1);
  allocation.started = decode_instant(fields, "started_ms");
  return allocation;
}

AllocationUpdate decode_update(const Fields& fields) {
  AllocationUpdate update{.id = fields.text("id")};
  fields.read("tags", update.tags);
  fields.read("labels", update.labels);
  fields.read("resources", update.resources);
  fields.read("precedence", update.precedence);
  fields.read("devices", update.devices);
  return update;
}

NodeFilter decode_node_filter(const Fields& fields) {
  NodeFilter filter{.selector = decode_selector(fields)};
  fields.read("name", filter.name);
  fields.read("rack", filter.rack);
  return filter;
}

AllocationFilter decode_filter(const Fields& fields) {
  AllocationFilter filter;
  fields.read("app", filter.app);
  fields.read("node", filter.node);
  fields.read("rack", filter.rack);
  fields.read("tag", filter.tag);
  fields.read("since", filter.since);
  fields.read("violating", filter.violating);
  fields.read("with_spread", filter.with_spread);
  if (filter.with_spread && !filter.violating) {
    throw Error(ErrorCode::invalid_argument, "'with_spread' goes with 'violating'");
  }
  return filter;
}

Request decode_request(const Fields& fields) {
  Request request;
  fields.read("app", request.app);
  fields.read("ignore_cordon", request.ignore_cordon);
  decode_container(fields, request);
  return request;
}

Request decode_lone_request(const Value& object) {
  return decode_request({object, {"app guard prefer strategy precedence", request_fields}});
}

PlaceOptions decode_place_options(const Fields& fields) {
  PlaceOptions options;
  fields.read("dry_run", options.dry_run);
  fields.read("evict", options.evict);
  fields.read("within", options.within);
  fields.read("compact", options.compact);
  fields.read("preempt", options.preempt);
  fields.read("may_evict", options.may_evict);
  fields.read("evict_on_node_only", options.evict_on_node_only);
  if (const Value* order = fields.given("victim_order")) {
    options.victim_order = decode_enum<VictimOrder>(*order, victim_order_names);
  }
  if (const Value* lease = fields.given("lease_ms")) {
    options.lease = std::chrono::milliseconds{lease->integer(1, max_lease_ms)};
  }
  return options;
}

Quota decode_quota(const Fields& fields) {
  Quota quota{.name = fields.text("name")};
  fields.read("app", quota.app);
  fields.read("app_tag", quota.app_tag);
  fields.read("queue", quota.queue);
  fields.read("resources", quota.resources);
  return quota;
}

Budget decode_budget(const Fields& fields) {
  Budget budget{.name = fields.text("name"), .target = fields.text("target")};
  fields.read("min_running", budget.min_running);
  fields.read("strict", budget.strict);
  fields.read("disruptions_allowed", budget.disruptions_allowed);
  return budget;
}

RebalanceOptions decode_rebalance_options(const Fields& fields) {
  RebalanceOptions options{.goal = decode_enum<Goal>(fields.required("goal"), goal_names)};
  fields.read("max_moves", options.max_moves);
  fields.read("dry_run", options.dry_run);
  return options;
}

ResourceRequest decode_resource_request(const Value& value) {
  const Fields fields{value,
                      {"name count priority id resources relax_locality locality_wait_ms",
                       "partition execution_type tags expression asked_ms"}};
  ResourceRequest entry{.name = fields.text("name")};
  entry.count = static_cast<std::int32_t>(fields.required("count").integer(0, INT32_MAX));
  fields.read("priority", entry.priority);
  fields.read("id", entry.id);
  fields.read("resources", entry.resources);
  fields.read("relax_locality", entry.relax_locality);
  fields.read("partition", entry.partition);
  fields.read("tags", entry.tags);
  fields.read("expression", entry.expression);
  entry.asked = decode_instant(fields, "asked_ms");
  entry.locality_wait = std::chrono::milliseconds{fields.get<std::int64_t>("locality_wait_ms")};
  if (const Value* type = fields.given("execution_type")) {
    entry.execution_type = decode_enum<ExecutionType>(*type, execution_names);
  }
  return entry;
}

ScheduleOptions decode_schedule_options(const Fields& fields) {
  ScheduleOptions options;
  fields.read("app", options.app);
  fields.read("node", options.node);
  fields.read("limit", options.limit);
  fields.read("dry_run", options.dry_run);
  return options;
}

}  // namespace berth::wire
