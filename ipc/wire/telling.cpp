// The operations that tell the table what is true.

#include <berth/limits.hpp>

#include "operation.hpp"

namespace berth::wire {
namespace {

Result released(JsonWriter& out, const Released& gone) {
  out.field("released", gone.ids);
  return {gone.version};
}

Result node(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.update_node(decode_node(fields))};
}

Result remove_node(Context& context, const Fields& fields, JsonWriter& out) {
  return released(out, context.producer.remove_node(fields.text("name")));
}

Result level(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.put_level({.name = fields.text("name"), .label = fields.text("label")})};
}

Result partition(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.put_partition(
      {.name = fields.text("name"), .exclusive = fields.required("exclusive").boolean()})};
}

Result app(Context& context, const Fields& fields, JsonWriter& out) {
  const Admission admission = context.producer.put_application(decode_application(fields));
  if (admission.rejection) {
    out.field("rejected", true).field("reason", *admission.rejection);
  } else {
    out.field("queue", admission.queue);
  }
  return {admission.version};
}

Result queues(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.put_queues(decode_queues(fields))};
}

Result remove_app(Context& context, const Fields& fields, JsonWriter& out) {
  return released(out, context.producer.remove_application(fields.text("id")));
}

Result allocate(Context& context, const Fields& fields, JsonWriter&) {
  Allocation allocation = decode_allocation(fields);
  allocation.node = fields.text("node");
  return {context.producer.allocate(allocation)};
}

Result update(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.update(decode_update(fields))};
}

Result release(Context& context, const Fields& fields, JsonWriter& out) {
  return released(out, context.producer.release(fields.text("id")));
}

Result confirm(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.confirm(fields.text("id"))};
}

Result sync(Context& context, const Fields& fields, JsonWriter& out) {
  const auto allocations =
      decode_each(fields.required("allocations"), limits::batch_operations,
                  [](const Value& item) { return decode_allocation({item, {allocation_fields}}); });
  const auto as_of = fields.get<std::optional<Version>>("as_of");
  return released(out, context.producer.sync(fields.text("node"), allocations, as_of));
}

Result constraint(Context& context, const Fields& fields, JsonWriter& out) {
  Constraint stored = decode_constraint_key(fields);
  if (fields.required("expression").is_null()) {
    const auto change = context.producer.remove_constraint(stored);
    out.field("removed", change.existed);
    return {change.version};
  }
  stored.expression = fields.text("expression");
  const auto change = context.producer.put_constraint(stored);
  out.field("replaced", change.existed).field("warnings", change.warnings);
  return {change.version};
}

Result served(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.mark_served(fields.text("app"))};
}

Result quota(Context& context, const Fields& fields, JsonWriter&) {
  if (fields.required("resources").is_null())
    return {context.producer.remove_quota(fields.text("name"))};
  return {context.producer.put_quota(decode_quota(fields))};
}

Result budget(Context& context, const Fields& fields, JsonWriter&) {
  if (!fields.given("disruptions_allowed") && fields.required("min_running").is_null())
    return {context.producer.remove_budget(fields.text("name"))};
  return {context.producer.put_budget(decode_budget(fields))};
}

}  // namespace

std::span<const Operation> telling_operations() {
  static constexpr auto all = std::to_array<Operation>({
      {"confirm", confirm, {"id"}},
      {"allocate", allocate, {allocation_fields}},
      {"update", update, {"id tags labels resources precedence devices"}},
      {"release", release, {"id"}},
      {"sync", sync, {"node allocations as_of"}},
      {"node", node, {node_fields}},
      {"remove_node", remove_node, {"name"}},
      {"level", level, {"name label"}},
      {"partition", partition, {"name exclusive"}},
      {"app", app, {"id tags user groups name queue mapped"}},
      {"queues", queues, {"config rules created"}},
      {"remove_app", remove_app, {"id"}},
      {"constraint", constraint, {"app source_tags name expression"}},
      {"served", served, {"app"}},
      {"quota", quota, {"name app app_tag queue resources"}},
      {"budget", budget, {"name target min_running strict disruptions_allowed"}},
  });
  return all;
}

}  // namespace berth::wire
