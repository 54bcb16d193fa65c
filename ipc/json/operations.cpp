// Each JSON operation is one row of the list near the end of this file, and most have a function.

#include <berth/operations.hpp>

#include <berth/producer.hpp>
#include <berth/roles.hpp>

#include "encode.hpp"
#include "text.hpp"

namespace berth::json {

struct Context {
  Table table;
  Producer producer;
  Scheduler scheduler;
  NodeSet nodes{};  // This and `columns` are kept to reuse their memory.
  Columns columns{};

  // A program that speaks JSON cannot keep a PreparedRequest.
  PreparedRequest prepare(const Fields& fields) {
    return scheduler.prepare_cached(decode_fields<Request>(fields));
  }
};

namespace {

struct Operation {
  std::string_view name;
  std::function<Result(Context&, const Fields&)> run;
  std::string fields;  // The names that it takes, separated by spaces.
};

Result warned(Result result, const std::vector<std::string>& warnings) {
  result.fields.field_if_set("warnings", warnings);
  return result;
}

// Names the fields of a request that a query takes, except `app`.
std::string query_fields() {
  return names_of<Request>(
      [](const Field& field) { return !field.is_for_placing && field.name != "app"; });
}

std::string member_fields() {
  return query_fields() + " count min_count ids node " +
         names_of<Request>(std::mem_fn(&Field::is_for_placing));
}

// ---- Operations that only read

Result query(Context& context, const Fields& fields) {
  const bool count_only = fields.get<bool>("count_only");
  if (count_only) fields.forbid("top", "count_only");
  const auto request = context.prepare(fields);
  if (const auto most = fields.get<std::optional<std::size_t>>("top"))
    return warned(result_of(context.scheduler.top(request, *most)), request.warnings());
  NodeSet& nodes = context.nodes;
  if (count_only) {
    context.scheduler.query(request, nodes);
    return warned({nodes.version(), json_object("count", nodes.size())}, request.warnings());
  }
  context.scheduler.query_with_names(request, nodes);
  return warned(result_of(nodes), request.warnings());
}

Result view(Context& context, const Fields& fields) {
  const auto counts = fields.get<std::vector<Count>>("counts");
  const auto request = context.prepare(fields);
  context.scheduler.view_columns(request, counts, context.columns);
  return warned(result_of(context.columns, counts.size()), request.warnings());
}

Result explain(Context& context, const Fields& fields) {
  const auto request = context.prepare(fields);
  const auto explanation = context.scheduler.explain(request, fields.get<std::string>("node"));
  return warned(result_of(explanation), request.warnings());
}

Result list(Context& context, const Fields& fields) {
  const AllocationFilter filter = decode_filter(fields);
  return filter.violating ? result_of("allocations", context.table.violations(filter))
                          : result_of("allocations", context.table.allocations(filter));
}

Result nodes(Context& context, const Fields& fields) {
  return result_of("nodes", context.table.nodes(decode_fields<NodeFilter>(fields)));
}

Result show_pending(Scheduler& scheduler, const std::string& app) {
  Result result = result_of("pending", scheduler.pending(app));
  auto jobs = scheduler.jobs(app).items;
  std::erase_if(jobs, [](const JobState& job) { return !job.why; });
  result.fields.objects("jobs", jobs, encode_item);
  return result;
}

Result show(Context& context, const Fields& fields) {
  const Table& table = context.table;
  const std::string what = fields.text("what");
  if (what == "pending") return show_pending(context.scheduler, fields.get<std::string>("app"));
  if (what == "jobs")
    return result_of(what, context.scheduler.jobs(fields.get<std::string>("app")));
  fields.forbid("app", "what");
  if (what == "apps") return result_of(what, table.applications());
  if (what == "constraints") return result_of(what, table.constraints());
  if (what == "quotas") return result_of(what, table.quotas());
  if (what == "queues") return result_of(what, table.shares());
  if (what == "budgets") return result_of(what, table.budgets());
  if (what == "levels") return result_of(what, table.levels());
  if (what == "partitions") return result_of(what, table.partitions());
  if (what == "stats") return result_of(table.stats());
  fields.required("what").reject(
      "one of apps, budgets, constraints, jobs, levels, partitions, pending, queues, quotas, "
      "stats");
}

Result check(Context& context, const Fields&) {
  const Audit audit = context.table.check();
  return {audit.version, json_object("problems", audit.problems)};
}

// ---- Operations that choose nodes

// This serves a Member, whose request is prepared, and a JobMember, whose request is not.
template <class AnyMember>
AnyMember decode_member(const Fields& fields, AnyMember member) {
  member.ids = fields.get<std::vector<std::string>>("ids");
  member.count = fields.get<std::optional<std::size_t>>("count").value_or(
      member.ids.empty() ? 1 : member.ids.size());
  member.min_count = fields.get<std::optional<std::size_t>>("min_count");
  member.node = fields.get<std::string>("node");
  return member;
}

// Reads `members`. `start` makes a member of a request.
template <class Start>
auto decode_members(const Fields& fields, const Start& start) {
  fields.forbid("spec", "members");
  static const std::string of_member = member_fields();
  fields.forbid(of_member, "members");
  const auto gang_app = fields.get<std::string>("app");
  return decode_each(fields.required("members"), limits::gang_members, [&](const Value& item) {
    const Fields member{item, {"app", of_member}};
    auto request = decode_fields<Request>(member);
    if (request.app.empty()) request.app = gang_app;
    return decode_member(member, start(request));
  });
}

std::vector<Member> prepare_gang(Context& context, const Fields& fields) {
  if (fields.given("members") != nullptr) {
    // Each member is compiled afresh, so that an error is found here and names the member.
    return decode_members(
        fields, [&](const Request& request) { return Member{context.scheduler.prepare(request)}; });
  }
  if (const Value* spec = fields.given("spec")) {
    fields.forbid("count min_count node", "spec");
    return context.scheduler.prepare_spec(spec->text(), decode_fields<Request>(fields),
                                          fields.get<std::vector<std::string>>("ids"));
  }
  return {decode_member(fields, Member{context.prepare(fields)})};
}

Result place(Context& context, const Fields& fields) {
  const auto gang = prepare_gang(context, fields);
  const Outcome outcome = context.scheduler.place(gang, decode_fields<PlaceOptions>(fields));
  std::vector<std::string> warnings;
  for (const Member& member : gang)
    std::ranges::copy(member.request.warnings(), std::back_inserter(warnings));
  return warned(result_of(outcome), warnings);
}

Result submit(Context& context, const Fields& fields) {
  Job job{.name = fields.text("job"),
          .options = decode_fields<PlaceOptions>(fields),
          .submitted = fields.get<std::optional<Instant>>("submitted_ms"),
          .sequence = fields.get<std::uint64_t>("sequence")};
  if (fields.given("members") != nullptr) {
    job.members = decode_members(fields, [](const Request& request) { return JobMember{request}; });
  } else if (fields.given("spec") != nullptr) {
    job.members = job_members(prepare_gang(context, fields));
  } else {
    job.members = {decode_member(fields, JobMember{decode_fields<Request>(fields)})};
  }
  const Asked asked = context.producer.submit(job);
  return warned({asked.version}, asked.warnings);
}

Result move(Context& context, const Fields& fields) {
  return result_of(context.scheduler.move(fields.text("id"), decode_fields<MoveOptions>(fields)));
}

Result drain(Context& context, const Fields& fields) {
  return result_of(context.scheduler.drain(decode_fields<DrainOptions>(fields)));
}

Result rebalance(Context& context, const Fields& fields) {
  return result_of(context.scheduler.rebalance(decode_fields<RebalanceOptions>(fields)));
}

JsonWriter outstanding(const Table& table, std::string_view app) {
  auto asks = table.asks(app).items;
  asks.resize(1);
  JsonWriter out;
  out.objects("outstanding", asks[0].requests, [](JsonWriter& item, const ResourceRequest& each) {
    item.fields("priority", each.priority, "id", each.id, "name", each.name, "count", each.count);
  });
  return out;
}

Result ask(Context& context, const Fields& fields) {
  const bool quiet = fields.get<bool>("quiet");
  const auto [app, requests] = decode_fields<Ask>(fields);
  const auto [version, warnings] = context.producer.ask(app, requests);
  // This is not the listing's version: `list` since it must find every grant that the ask leads to.
  return warned({version, quiet ? JsonWriter() : outstanding(context.table, app)}, warnings);
}

Result schedule(Context& context, const Fields& fields) {
  Result result = result_of(context.scheduler.schedule(decode_fields<ScheduleOptions>(fields)));
  const auto reasons = context.scheduler.quotas_reached();
  if (!reasons.empty()) result.fields.objects("reasons", reasons, encode_item);
  return result;
}

Result roles(Context& context, const Fields& fields) {
  const Roles document(fields.text("document"), "document");
  if (fields.get<bool>("dry_run"))
    return result_of(document.plan(context.table, fields.text("app")), false);
  return result_of(document.apply(context.table, fields.text("app")), true);
}

// ---- Operations that tell the table what is true

Result written(Version version) {
  return {version};
}

Result written(const Released& gone) {
  return {gone.version, json_object("released", gone.ids)};
}

Result written(const Admission& app) {
  return {app.version, app.rejection ? json_object("rejected", true, "reason", *app.rejection)
                                     : json_object("queue", app.queue)};
}

// Makes an operation whose fields are those of the record that it gives to a producer.
template <class Record, class Answer>
Operation with_record(std::string_view name, Answer (Producer::*write)(const Record&)) {
  const auto run = [=](Context& context, const Fields& fields) {
    return written((context.producer.*write)(decode_fields<Record>(fields)));
  };
  return {name, run, names_of<Record>()};
}

// Makes an operation whose one field is the key that it gives to a producer.
template <class Answer>
Operation with_key(std::string_view name, Answer (Producer::*write)(std::string_view),
                   const char* key) {
  const auto run = [=](Context& context, const Fields& fields) {
    return written((context.producer.*write)(fields.text(key)));
  };
  return {name, run, key};
}

Result node(Context& context, const Fields& fields) {
  return {context.producer.update_node(decode_node(fields))};
}

Result allocate(Context& context, const Fields& fields) {
  Allocation allocation = decode_allocation(fields);
  allocation.node = fields.text("node");
  return {context.producer.allocate(allocation)};
}

Result release(Context& context, const Fields& fields) {
  if (fields.given("job") == nullptr) return written(context.producer.release(fields.text("id")));
  fields.forbid("id", "job");
  return written(context.producer.release_job(fields.text("job")));
}

Result sync(Context& context, const Fields& fields) {
  static const std::string names = names_of<Allocation>();
  const auto allocations =
      decode_each(fields.required("allocations"), limits::batch_operations,
                  [](const Value& item) { return decode_allocation({item, {names}}); });
  const auto as_of = fields.get<std::optional<Version>>("as_of");
  return written(context.producer.sync(fields.text("node"), allocations, as_of));
}

Result constraint(Context& context, const Fields& fields) {
  // An unset variable in a script must not turn into a rule for the whole cluster.
  if (const Value* app = fields.given("app"); app != nullptr && app->text().empty())
    app->reject("an application's id, or absent for a global constraint");
  const auto stored = decode_fields<Constraint>(fields);
  if (fields.required("expression").is_null()) {
    const auto change = context.producer.remove_constraint(stored);
    return {change.version, json_object("removed", change.existed)};
  }
  const auto change = context.producer.put_constraint(stored);
  return {change.version, json_object("replaced", change.existed, "warnings", change.warnings)};
}

Result reserve(Context& context, const Fields& fields) {
  if (fields.required("job").is_null())
    return {context.producer.reserve({fields.get<std::string>("partition")})};
  return {context.producer.reserve(decode_fields<Reservation>(fields))};
}

Result quota(Context& context, const Fields& fields) {
  if (fields.given("guaranteed") == nullptr && fields.required("resources").is_null())
    return {context.producer.remove_quota(fields.text("name"))};
  return {context.producer.put_quota(decode_fields<Quota>(fields))};
}

Result budget(Context& context, const Fields& fields) {
  if (!fields.given("disruptions_allowed") && fields.required("min_running").is_null())
    return {context.producer.remove_budget(fields.text("name"))};
  return {context.producer.put_budget(decode_fields<Budget>(fields))};
}

// ---- Finding an operation, and running it alone or in a batch

Result batch(Context& context, const Fields& fields);

std::vector<Operation> all_operations() {
  const std::string placement = names_of<PlaceOptions>() + " " + member_fields();
  return {
      {"query", query, "app count_only top " + query_fields()},
      {"view", view, "app counts " + query_fields()},
      {"explain", explain, "app node " + query_fields()},
      {"list", list, names_of<AllocationFilter>()},
      {"nodes", nodes, names_of<NodeFilter>()},
      {"show", show, "what app"},
      {"check", check, {}},
      {"place", place, "app members spec " + placement},
      {"submit", submit, "app members spec submitted_ms sequence " + placement},
      {"move", move, "id " + names_of<MoveOptions>()},
      {"drain", drain, names_of<DrainOptions>()},
      {"rebalance", rebalance, names_of<RebalanceOptions>()},
      {"ask", ask, names_of<Ask>() + " quiet"},
      {"schedule", schedule, names_of<ScheduleOptions>()},
      {"roles", roles, "app document dry_run"},
      with_key("confirm", &Producer::confirm, "id"),
      {"allocate", allocate, names_of<Allocation>()},
      with_record("update", &Producer::update),
      {"release", release, "id job"},
      {"sync", sync, "node allocations as_of"},
      {"node", node, names_of<Node>()},
      with_key("remove_node", &Producer::remove_node, "name"),
      with_record("level", &Producer::put_level),
      with_key("remove_level", &Producer::remove_level, "name"),
      with_record("partition", &Producer::put_partition),
      with_record("app", &Producer::put_application),
      with_record<QueueState, Version>("queues", &Producer::put_queues),
      with_key("remove_app", &Producer::remove_application, "id"),
      {"constraint", constraint, names_of<Constraint>()},
      with_key("served", &Producer::mark_served, "app"),
      {"reserve", reserve, names_of<Reservation>()},
      {"quota", quota, names_of<Quota>()},
      {"budget", budget, names_of<Budget>()},
      {"batch", batch, "ops dry_run"},
  };
}

const Operation& operation_of(const Value& object) {
  static const auto all = all_operations();
  const auto members = object.members(limits::labels);
  const auto op = std::ranges::find(members, "op", &Value::name);
  std::string message = "the field 'op' is missing";
  if (op != members.end()) {
    const auto found = std::ranges::find(all, op->text(), &Operation::name);
    if (found != all.end()) return *found;
    message = "unknown operation " + quote(op->text());
  }
  message += "; the operations are:";
  for (const Operation& operation : all) message.append(" ").append(operation.name);
  refuse(message);
}

// A call is an operation whose fields are all known.
struct Call {
  explicit Call(const Value& object)
      : operation(&operation_of(object)), fields(object, {"op", operation->fields}) {}

  Result run(Context& context) const { return operation->run(context, fields); }

  const Operation* operation;
  Fields fields;
};

Call call_in_batch(const Value& item) {
  Call call{item};
  if (call.operation->name == "batch") refuse("a batch cannot hold another");
  return call;
}

Result batch(Context& context, const Fields& fields) {
  struct Aborted {};
  const auto calls = decode_each(fields.required("ops"), limits::batch_operations, call_in_batch);
  std::vector<Result> results;
  const auto run_all = [&] {
    results.clear();
    for (const Call& call : calls) {
      try {
        if (results.emplace_back(call.run(context)).aborts_batch) throw Aborted{};
      } catch (const Error& error) {
        throw error_in("ops", results.size(), error);
      }
    }
  };
  Result whole{.fields = json_object("committed", true)};
  try {
    if (fields.get<bool>("dry_run")) {
      context.table.dry_run([&] {
        run_all();
        whole.version = context.table.version();
      });
    } else {
      whole.version = context.table.batch(run_all);
    }
  } catch (const Aborted&) {
    whole = {context.table.version(), json_object("committed", false, "placed", false)};
  }
  whole.fields.objects("results", results, [&](JsonWriter& item, const Result& result) {
    item.field("ok", true).field("version", whole.version).append(result.fields);
  });
  return whole;
}

}  // namespace
}  // namespace berth::json

namespace berth::inline BERTH_ABI {

struct Operations::State {
  json::Context context;
  json::Reader reader{};
};

Operations::Operations(Table table, const SchedulerOptions& options)
    : state_(new State{{table, Producer{table}, Scheduler{table, options}}}) {}
Operations::Operations(Operations&& other) noexcept = default;
Operations& Operations::operator=(Operations&& other) noexcept = default;
Operations::~Operations() = default;

Reply Operations::apply(std::string_view line) {
  try {
    return {.ok = true, .line = json::Call{state_->reader.read(line)}.run(state_->context).line()};
  } catch (const Error& error) {
    return {.ok = false, .line = to_json(error), .error = error};
  } catch (const std::bad_alloc&) {
    const Error error(ErrorCode::system,
                      "this process ran out of memory. If that was for the reply alone, the "
                      "operation has taken effect");
    return {.ok = false, .line = to_json(error), .error = error};
  }
}

}  // namespace berth::inline BERTH_ABI
