// Each operation is one function, and one line of the table that follows them.

#include <berth/limits.hpp>
#include <berth/operations.hpp>
#include <berth/producer.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "decode.hpp"
#include "encode.hpp"
#include "names.hpp"
#include "request_cache.hpp"

namespace berth::wire {
namespace {

struct Context {
  Table table;
  Producer producer;
  Scheduler scheduler;
  NodeSet nodes{};    // kept for its memory
  Columns columns{};  // likewise
  RequestCache requests{};

  PreparedRequest prepare(const Request& request) { return requests.prepare(scheduler, request); }
};

// What an operation returns, beside the fields that it writes.
struct Result {
  Version version = 0;
  bool aborts_batch = false;
};

Result released(Writer& out, const Released& gone) {
  out.field("released", gone.ids);
  return {gone.version};
}

Result node(Context& context, const Fields& fields, Writer&) {
  return {context.producer.update_node(decode_node(fields))};
}

Result remove_node(Context& context, const Fields& fields, Writer& out) {
  return released(out, context.producer.remove_node(fields.text("name")));
}

Result level(Context& context, const Fields& fields, Writer&) {
  return {context.producer.put_level({.name = fields.text("name"), .label = fields.text("label")})};
}

Result partition(Context& context, const Fields& fields, Writer&) {
  return {context.producer.put_partition(
      {.name = fields.text("name"), .exclusive = fields.required("exclusive").boolean()})};
}

Result app(Context& context, const Fields& fields, Writer& out) {
  const Admission admission = context.producer.put_application(decode_application(fields));
  if (admission.rejection) {
    out.field("rejected", true).field("reason", *admission.rejection);
  } else {
    out.field("queue", admission.queue);
  }
  return {admission.version};
}

Result queues(Context& context, const Fields& fields, Writer&) {
  return {context.producer.put_queues(decode_queues(fields))};
}

Result remove_app(Context& context, const Fields& fields, Writer& out) {
  return released(out, context.producer.remove_application(fields.text("id")));
}

Result allocate(Context& context, const Fields& fields, Writer&) {
  Allocation allocation = decode_allocation(fields);
  allocation.node = fields.text("node");
  return {context.producer.allocate(allocation)};
}

Result update(Context& context, const Fields& fields, Writer&) {
  return {context.producer.update(decode_update(fields))};
}

Result release(Context& context, const Fields& fields, Writer& out) {
  return released(out, context.producer.release(fields.text("id")));
}

Result confirm(Context& context, const Fields& fields, Writer&) {
  return {context.producer.confirm(fields.text("id"))};
}

Result sync(Context& context, const Fields& fields, Writer& out) {
  const auto allocations =
      decode_each(fields.required("allocations"), limits::batch_operations,
                  [](const Value& item) { return decode_allocation({item, {allocation_fields}}); });
  const auto as_of = fields.get<std::optional<Version>>("as_of");
  return released(out, context.producer.sync(fields.text("node"), allocations, as_of));
}

Result constraint(Context& context, const Fields& fields, Writer& out) {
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

Result quota(Context& context, const Fields& fields, Writer&) {
  if (fields.required("resources").is_null())
    return {context.producer.remove_quota(fields.text("name"))};
  return {context.producer.put_quota(decode_quota(fields))};
}

Result budget(Context& context, const Fields& fields, Writer&) {
  if (!fields.given("disruptions_allowed") && fields.required("min_running").is_null())
    return {context.producer.remove_budget(fields.text("name"))};
  return {context.producer.put_budget(decode_budget(fields))};
}

Result query_top(Context& context, const Fields& fields, Writer& out) {
  const auto request = context.prepare(decode_request(fields));
  const TopNodes top = context.scheduler.top(request, fields.get<std::size_t>("top"));
  encode_top(out, top);
  out.field_if_set("warnings", request.warnings());
  return {top.version};
}

Result view(Context& context, const Fields& fields, Writer& out) {
  const auto counts = fields.get<std::vector<Count>>("counts");
  const auto request = context.prepare(decode_request(fields));
  context.scheduler.view_columns(request, counts, context.columns);
  encode_columns(out, context.columns, counts.size());
  out.field_if_set("warnings", request.warnings());
  return {context.columns.version()};
}

Result query(Context& context, const Fields& fields, Writer& out) {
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

Result explain(Context& context, const Fields& fields, Writer& out) {
  const auto request = context.prepare(decode_request(fields));
  const auto explanation = context.scheduler.explain(request, fields.get<std::string>("node"));
  encode_explanation(out, explanation);
  out.field_if_set("warnings", request.warnings());
  return {explanation.version};
}

Result list(Context& context, const Fields& fields, Writer& out) {
  const AllocationFilter filter = decode_filter(fields);
  if (filter.violating) {
    const auto listing = context.table.violations(filter);
    out.objects("allocations", listing.items, encode_violation);
    return {listing.version};
  }
  const auto listing = context.table.allocations(filter);
  out.objects("allocations", listing.items, encode_allocation);
  return {listing.version};
}

Result nodes(Context& context, const Fields& fields, Writer& out) {
  const auto listing = context.table.nodes(decode_node_filter(fields));
  out.objects("nodes", listing.items, encode_node_state);
  return {listing.version};
}

Member decode_member(const Fields& fields, PreparedRequest request) {
  Member member{.request = std::move(request)};
  fields.read("ids", member.ids);
  if (!member.ids.empty()) member.count = member.ids.size();
  fields.read("count", member.count);
  fields.read("min_count", member.min_count);
  fields.read("node", member.node);
  return member;
}

// A spec's `ids` go to its containers in the order written.
void deal_ids(const std::vector<std::string>& ids, std::vector<Member>& gang) {
  if (ids.empty()) return;
  std::size_t containers = 0;
  for (const Member& member : gang) containers += member.count;
  if (ids.size() != containers) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} ids for the spec's {} containers", ids.size(), containers));
  }
  const std::string* next = ids.data();
  for (Member& member : gang) {
    member.ids.assign(next, next + member.count);
    next += member.count;
  }
}

std::vector<Member> prepare_gang(Context& context, const Fields& fields) {
  if (const Value* members = fields.given("members")) {
    fields.forbid("spec", "members");
    fields.forbid(request_fields, "members");
    fields.forbid(member_fields, "members");
    const auto gang_app = fields.get<std::string>("app");
    return decode_each(*members, limits::gang_members, [&](const Value& item) {
      const Fields member{item, {"app", request_fields, member_fields}};
      Request request = decode_request(member);
      if (request.app.empty()) request.app = gang_app;
      // Compiled afresh, so that what is wrong with a member is found here, and names it.
      return decode_member(member, context.scheduler.prepare(request));
    });
  }
  if (const Value* spec = fields.given("spec")) {
    fields.forbid("count min_count node", "spec");
    auto gang = context.scheduler.prepare_spec(spec->text(), decode_request(fields));
    deal_ids(fields.get<std::vector<std::string>>("ids"), gang);
    return gang;
  }
  return {decode_member(fields, context.prepare(decode_request(fields)))};
}

Result place(Context& context, const Fields& fields, Writer& out) {
  const auto gang = prepare_gang(context, fields);
  const Outcome outcome = context.scheduler.place(gang, decode_place_options(fields));
  encode_outcome(out, outcome);
  std::vector<std::string> warnings;
  for (const Member& member : gang) {
    std::ranges::copy(member.request.warnings(), std::back_inserter(warnings));
  }
  out.field_if_set("warnings", warnings);
  return {.version = outcome.version, .aborts_batch = !outcome.placed()};
}

Result move(Context& context, const Fields& fields, Writer& out) {
  const Outcome outcome = context.scheduler.move(
      fields.text("id"),
      {.node = fields.get<std::string>("node"), .dry_run = fields.get<bool>("dry_run")});
  encode_outcome(out, outcome);
  return {.version = outcome.version, .aborts_batch = !outcome.placed()};
}

Result moved(Writer& out, const Moves& moves) {
  encode_moves(out, moves);
  return {moves.version};
}

Result drain(Context& context, const Fields& fields, Writer& out) {
  return moved(out, context.scheduler.drain({.node = fields.get<std::string>("node"),
                                             .rack = fields.get<std::string>("rack"),
                                             .dry_run = fields.get<bool>("dry_run")}));
}

Result rebalance(Context& context, const Fields& fields, Writer& out) {
  return moved(out, context.scheduler.rebalance(decode_rebalance_options(fields)));
}

void list_outstanding(const Table& table, std::string_view app, Writer& out) {
  auto outstanding = table.asks(app);
  outstanding.items.resize(1);
  out.objects("outstanding", outstanding.items.front().requests,
              [](Writer& item, const ResourceRequest& entry) {
                item.field("priority", entry.priority).field("id", entry.id);
                item.field("name", entry.name).field("count", entry.count);
              });
}

Result ask(Context& context, const Fields& fields, Writer& out) {
  const std::string app = fields.text("app");
  const bool quiet = fields.get<bool>("quiet");
  const Asked asked = context.producer.ask(
      app, decode_each(fields.required("requests"), limits::ask_entries, decode_resource_request));
  if (!quiet) list_outstanding(context.table, app, out);
  out.field_if_set("warnings", asked.warnings);
  // Not the listing's: `list` since this version must find every grant that the ask leads to.
  return {asked.version};
}

Result schedule(Context& context, const Fields& fields, Writer& out) {
  const auto granted = context.scheduler.schedule(decode_schedule_options(fields));
  out.objects("allocations", granted.items, encode_allocation);
  const auto reasons = context.scheduler.quotas_reached();
  if (!reasons.empty()) out.objects("reasons", reasons, encode_reason);
  return {granted.version};
}

Result batch(Context& context, const Fields& fields, Writer& out);

struct Operation {
  std::string_view name;
  Result (*run)(Context&, const Fields&, Writer&);
  std::array<std::string_view, 3> fields;  // checked before it runs
};

constexpr auto all_operations = std::to_array<Operation>({
    {"query", query, {"app count_only top", request_fields}},
    {"view", view, {"app counts", request_fields}},
    {"explain", explain, {"app node", request_fields}},
    {"place",
     place,
     {"app members spec dry_run lease_ms evict within compact preempt may_evict "
      "evict_on_node_only victim_order",
      request_fields, member_fields}},
    {"move", move, {"id node dry_run"}},
    {"drain", drain, {"node rack dry_run"}},
    {"rebalance", rebalance, {"goal max_moves dry_run"}},
    {"confirm", confirm, {"id"}},
    {"allocate", allocate, {allocation_fields}},
    {"update", update, {"id tags labels resources precedence devices"}},
    {"release", release, {"id"}},
    {"sync", sync, {"node allocations as_of"}},
    {"list", list, {"app node rack tag since violating with_spread"}},
    {"nodes", nodes, {"name rack selector"}},
    {"node", node, {node_fields}},
    {"remove_node", remove_node, {"name"}},
    {"level", level, {"name label"}},
    {"partition", partition, {"name exclusive"}},
    {"app", app, {"id tags user groups name queue mapped"}},
    {"queues", queues, {"config rules created"}},
    {"remove_app", remove_app, {"id"}},
    {"constraint", constraint, {"app source_tags name expression"}},
    {"quota", quota, {"name app app_tag queue resources"}},
    {"budget", budget, {"name target min_running strict disruptions_allowed"}},
    {"ask", ask, {"app requests quiet"}},
    {"schedule", schedule, {"app node limit dry_run"}},
    {"batch", batch, {"ops dry_run"}},
});

const Operation& operation_of(const Value& object) {
  const auto members = object.members(limits::labels);
  const auto op = std::ranges::find(members, "op", &Value::name);
  std::string message = "the field 'op' is missing";
  if (op != members.end()) {
    const auto* found = std::ranges::find(all_operations, op->text(), &Operation::name);
    if (found != all_operations.end()) return *found;
    message = "unknown operation " + quote(op->text());
  }
  message += "; the operations are:";
  for (const Operation& operation : all_operations) message.append(" ").append(operation.name);
  throw Error(ErrorCode::invalid_argument, message);
}

// An operation whose fields are all known.
struct Call {
  explicit Call(const Value& object)
      : operation(&operation_of(object)),
        fields(object, {"op", operation->fields[0], operation->fields[1], operation->fields[2]}) {}

  Result run(Context& context, Writer& out) const { return operation->run(context, fields, out); }

  const Operation* operation;
  Fields fields;
};

Call call_in_batch(const Value& item) {
  Call call{item};
  if (call.operation->run == batch) {
    throw Error(ErrorCode::invalid_argument, "a batch cannot hold another");
  }
  return call;
}

Result batch(Context& context, const Fields& fields, Writer& out) {
  struct Aborted {};
  const auto calls = decode_each(fields.required("ops"), limits::batch_operations, call_in_batch);
  std::vector<Writer> results;
  const auto run_all = [&] {
    results.clear();
    for (const Call& call : calls) {
      try {
        if (call.run(context, results.emplace_back()).aborts_batch) throw Aborted{};
      } catch (const Error& error) {
        throw error_in("ops", results.size() - 1, error);
      }
    }
  };
  Version version = 0;
  try {
    if (fields.get<bool>("dry_run")) {
      context.table.dry_run([&] {
        run_all();
        version = context.table.version();
      });
    } else {
      version = context.table.batch(run_all);
    }
    out.field("committed", true);
  } catch (const Aborted&) {
    version = context.table.version();
    out.field("committed", false).field("placed", false);
  }
  out.objects("results", results, [&](Writer& item, const Writer& result) {
    item.append(reply_header(version)).append(result);
  });
  return {version};
}

}  // namespace
}  // namespace berth::wire

namespace berth::inline BERTH_ABI {

struct Operations::State {
  State(const Table& table, const SchedulerOptions& options)
      : context{table, Producer{table}, Scheduler{table, options}} {}

  wire::Context context;
  wire::Reader reader;
};

Operations::Operations(Table table, const SchedulerOptions& options)
    : state_(std::make_unique<State>(table, options)) {}
Operations::Operations(Operations&& other) noexcept = default;
Operations& Operations::operator=(Operations&& other) noexcept = default;
Operations::~Operations() = default;

Reply Operations::apply(std::string_view line) {
  try {
    wire::Writer body;
    const auto result = wire::Call{state_->reader.read(line)}.run(state_->context, body);
    return {.ok = true, .line = wire::reply_header(result.version).append(body).line()};
  } catch (const Error& error) {
    return {.ok = false, .line = to_json(error), .error = error};
  }
}

}  // namespace berth::inline BERTH_ABI
