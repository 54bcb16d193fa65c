// This file has the operations that only read.

#include "operation.hpp"

namespace berth::json {
namespace {

Result query_top(Context& context, const Fields& fields, JsonWriter& out) {
  const auto request = context.prepare(decode_request(fields));
  const TopNodes top = context.scheduler.top(request, fields.get<std::size_t>("top"));
  encode_top(out, top);
  out.field_if_set("warnings", request.warnings());
  return {top.version};
}

Result view(Context& context, const Fields& fields, JsonWriter& out) {
  const auto counts = fields.get<std::vector<Count>>("counts");
  const auto request = context.prepare(decode_request(fields));
  context.scheduler.view_columns(request, counts, context.columns);
  encode_columns(out, context.columns, counts.size());
  out.field_if_set("warnings", request.warnings());
  return {context.columns.version()};
}

Result query(Context& context, const Fields& fields, JsonWriter& out) {
  const bool count_only = fields.get<bool>("count_only");
  if (count_only) fields.forbid("top", "count_only");
  if (fields.given("top") != nullptr) return query_top(context, fields, out);
  const auto request = context.prepare(decode_request(fields));
  if (count_only) {
    context.scheduler.query(request, context.nodes);
    out.field("count", context.nodes.size());
  } else {
    context.scheduler.query_with_names(request, context.nodes);
    encode_node_set(out, context.nodes);
  }
  out.field_if_set("warnings", request.warnings());
  return {context.nodes.version()};
}

Result explain(Context& context, const Fields& fields, JsonWriter& out) {
  const auto request = context.prepare(decode_request(fields));
  const auto explanation = context.scheduler.explain(request, fields.get<std::string>("node"));
  encode_explanation(out, explanation);
  out.field_if_set("warnings", request.warnings());
  return {explanation.version};
}

Result list(Context& context, const Fields& fields, JsonWriter& out) {
  const AllocationFilter filter = decode_filter(fields);
  if (filter.violating) {
    const auto listing = context.table.violations(filter);
    out.objects("allocations", listing.items, encode_violation);
    return {listing.version};
  }
  const auto listing = context.table.allocations(filter);
  out.objects("allocations", listing.items, encode<Allocation>);
  return {listing.version};
}

Result nodes(Context& context, const Fields& fields, JsonWriter& out) {
  const auto listing = context.table.nodes(decode_fields<NodeFilter>(fields));
  out.objects("nodes", listing.items, encode_node_state);
  return {listing.version};
}

template <class Item, class Encoder>
Result listed(JsonWriter& out, std::string_view name, const Listing<Item>& listing,
              Encoder encode) {
  out.objects(name, listing.items, encode);
  return {listing.version};
}

Result show_pending(Context& context, const std::string& app, JsonWriter& out) {
  const Result result = listed(out, "pending", context.scheduler.pending(app), encode_pending);
  auto jobs = context.scheduler.jobs(app).items;
  std::erase_if(jobs, [](const JobState& job) { return !job.why; });
  out.objects("jobs", jobs, encode_job_state);
  return result;
}

Result show(Context& context, const Fields& fields, JsonWriter& out) {
  const Table& table = context.table;
  const std::string what = fields.text("what");
  if (what == "pending") return show_pending(context, fields.get<std::string>("app"), out);
  if (what == "jobs")
    return listed(out, what, context.scheduler.jobs(fields.get<std::string>("app")),
                  encode_job_state);
  fields.forbid("app", "what");
  if (what == "apps") return listed(out, what, table.applications(), encode<Application>);
  if (what == "constraints") return listed(out, what, table.constraints(), encode<Constraint>);
  if (what == "quotas") return listed(out, what, table.quotas(), encode_quota_state);
  if (what == "queues") return listed(out, what, table.shares(), encode_queue_share);
  if (what == "budgets") return listed(out, what, table.budgets(), encode_budget_state);
  if (what == "levels") return listed(out, what, table.levels(), encode<Level>);
  if (what == "partitions") return listed(out, what, table.partitions(), encode<Partition>);
  if (what != "stats") {
    fields.required("what").reject(
        "one of apps, budgets, constraints, jobs, levels, partitions, pending, queues, quotas, "
        "stats");
  }
  const Stats stats = table.stats();
  encode_stats(out, stats);
  return {stats.version};
}

Result check(Context& context, const Fields&, JsonWriter& out) {
  const Audit audit = context.table.check();
  out.field("problems", audit.problems);
  return {audit.version};
}

}  // namespace

std::span<const Operation> asking_operations() {
  static const auto all = std::to_array<Operation>({
      {"query", query, "app count_only top " + query_fields()},
      {"view", view, "app counts " + query_fields()},
      {"explain", explain, "app node " + query_fields()},
      {"list", list, names_of<AllocationFilter>()},
      {"nodes", nodes, names_of<NodeFilter>()},
      {"show", show, "what app"},
      {"check", check, {}},
  });
  return all;
}

}  // namespace berth::json
