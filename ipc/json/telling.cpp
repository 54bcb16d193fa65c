// This file has the operations that tell the table what is true.

#include <berth/limits.hpp>

#include "operation.hpp"

namespace berth::json {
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
  return {context.producer.put_level(decode_fields<Level>(fields))};
}

Result remove_level(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.remove_level(fields.text("name"))};
}

Result partition(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.put_partition(decode_fields<Partition>(fields))};
}

Result app(Context& context, const Fields& fields, JsonWriter& out) {
  const Admission admission = context.producer.put_application(decode_fields<Application>(fields));
  if (admission.rejection) {
    out.field("rejected", true).field("reason", *admission.rejection);
  } else {
    out.field("queue", admission.queue);
  }
  return {admission.version};
}

Result queues(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.put_queues(decode_fields<QueueState>(fields))};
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
  return {context.producer.update(decode_fields<AllocationUpdate>(fields))};
}

Result release(Context& context, const Fields& fields, JsonWriter& out) {
  if (fields.given("job") == nullptr)
    return released(out, context.producer.release(fields.text("id")));
  fields.forbid("id", "job");
  return released(out, context.producer.release_job(fields.text("job")));
}

Result confirm(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.confirm(fields.text("id"))};
}

Result sync(Context& context, const Fields& fields, JsonWriter& out) {
  static const std::string names = names_of<Allocation>();
  const auto allocations =
      decode_each(fields.required("allocations"), limits::batch_operations,
                  [](const Value& item) { return decode_allocation({item, {names}}); });
  const auto as_of = fields.get<std::optional<Version>>("as_of");
  return released(out, context.producer.sync(fields.text("node"), allocations, as_of));
}

Result constraint(Context& context, const Fields& fields, JsonWriter& out) {
  // An unset variable in a script must not turn into a rule for the whole cluster.
  if (const Value* app = fields.given("app"); app != nullptr && app->text().empty()) {
    app->reject("an application's id, or absent for a global constraint");
  }
  const auto stored = decode_fields<Constraint>(fields);
  if (fields.required("expression").is_null()) {
    const auto change = context.producer.remove_constraint(stored);
    out.field("removed", change.existed);
    return {change.version};
  }

  const auto change = context.producer.put_constraint(stored);
  out.field("replaced", change.existed).field("warnings", change.warnings);
  return {change.version};
}

Result served(Context& context, const Fields& fields, JsonWriter&) {
  return {context.producer.mark_served(fields.text("app"))};
}

Result reserve(Context& context, const Fields& fields, JsonWriter&) {
  if (fields.required("job").is_null())
    return {context.producer.reserve({fields.get<std::string>("partition")})};
  return {context.producer.reserve(decode_fields<Reservation>(fields))};
}

Result quota(Context& context, const Fields& fields, JsonWriter&) {
  if (fields.given("guaranteed") == nullptr && fields.required("resources").is_null())
    return {context.producer.remove_quota(fields.text("name"))};
  return {context.producer.put_quota(decode_fields<Quota>(fields))};
}

Result budget(Context& context, const Fields& fields, JsonWriter&) {
  if (!fields.given("disruptions_allowed") && fields.required("min_running").is_null())
    return {context.producer.remove_budget(fields.text("name"))};
  return {context.producer.put_budget(decode_fields<Budget>(fields))};
}

}  // namespace

std::span<const Operation> telling_operations() {
  static const auto all = std::to_array<Operation>({
      {"confirm", confirm, "id"},
      {"allocate", allocate, names_of<Allocation>()},
      {"update", update, names_of<AllocationUpdate>()},
      {"release", release, "id job"},
      {"sync", sync, "node allocations as_of"},
      {"node", node, names_of<Node>()},
      {"remove_node", remove_node, "name"},
      {"level", level, names_of<Level>()},
      {"remove_level", remove_level, "name"},
      {"partition", partition, names_of<Partition>()},
      {"app", app, names_of<Application>()},
      {"queues", queues, names_of<QueueState>()},
      {"remove_app", remove_app, "id"},
      {"constraint", constraint, names_of<Constraint>()},
      {"served", served, "app"},
      {"reserve", reserve, names_of<Reservation>()},
      {"quota", quota, names_of<Quota>()},
      {"budget", budget, names_of<Budget>()},
  });
  return all;
}

}  // namespace berth::json
