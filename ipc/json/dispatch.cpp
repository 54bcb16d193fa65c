// This file finds a line's operation and runs it, alone or in a batch.

#include <berth/limits.hpp>
#include <berth/operations.hpp>

#include <algorithm>

#include "names.hpp"
#include "operation.hpp"

namespace berth::json {
namespace {

Result batch(Context& context, const Fields& fields, JsonWriter& out);

const std::vector<Operation>& all_operations() {
  static const auto all = [] {
    std::vector<Operation> joined;
    for (const auto group : {asking_operations(), placing_operations(), telling_operations()}) {
      joined.insert(joined.end(), group.begin(), group.end());
    }
    joined.push_back({"batch", batch, "ops dry_run"});
    return joined;
  }();
  return all;
}

const Operation& operation_of(const Value& object) {
  const auto members = object.members(limits::labels);
  const auto op = std::ranges::find(members, "op", &Value::name);
  std::string message = "the field 'op' is missing";
  if (op != members.end()) {
    const auto found = std::ranges::find(all_operations(), op->text(), &Operation::name);
    if (found != all_operations().end()) return *found;
    message = "unknown operation " + quote(op->text());
  }
  message += "; the operations are:";
  for (const Operation& operation : all_operations()) message.append(" ").append(operation.name);
  throw Error(ErrorCode::invalid_argument, message);
}

// A call is an operation whose fields are all known.
struct Call {
  explicit Call(const Value& object)
      : operation(&operation_of(object)), fields(object, {"op", operation->fields}) {}

  Result run(Context& context, JsonWriter& out) const {
    return operation->run(context, fields, out);
  }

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

Result batch(Context& context, const Fields& fields, JsonWriter& out) {
  struct Aborted {};
  const auto calls = decode_each(fields.required("ops"), limits::batch_operations, call_in_batch);
  std::vector<JsonWriter> results;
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
  out.objects("results", results, [&](JsonWriter& item, const JsonWriter& result) {
    item.append(reply_header(version)).append(result);
  });
  return {version};
}

}  // namespace
}  // namespace berth::json

namespace berth::inline BERTH_ABI {

struct Operations::State {
  State(const Table& table, const SchedulerOptions& options)
      : context{table, Producer{table}, Scheduler{table, options}} {}

  json::Context context;
  json::Reader reader;
};

Operations::Operations(Table table, const SchedulerOptions& options)
    : state_(std::make_unique<State>(table, options)) {}
Operations::Operations(Operations&& other) noexcept = default;
Operations& Operations::operator=(Operations&& other) noexcept = default;
Operations::~Operations() = default;

Reply Operations::apply(std::string_view line) {
  try {
    JsonWriter body;
    const auto result = json::Call{state_->reader.read(line)}.run(state_->context, body);
    return {.ok = true, .line = json::reply_header(result.version).append(body).line()};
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
