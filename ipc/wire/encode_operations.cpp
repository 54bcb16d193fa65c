#include "encode_operations.hpp"

#include <berth/limits.hpp>

#include <span>

#include "encode.hpp"

namespace berth::wire {
namespace {

constexpr std::string_view batch_opening = R"({"op":"batch","ops":[)";
constexpr std::string_view batch_closing = "]}";

JsonWriter begin(std::string_view op) {
  JsonWriter out;
  out.field("op", op);
  return out;
}

template <class Record>
std::string line_for(std::string_view op, const Record& record,
                     void (*encode)(JsonWriter&, const Record&)) {
  JsonWriter out = begin(op);
  encode(out, record);
  return out.line();
}

// How many of the first operations go in one line: at least one.
std::size_t fitting(std::span<const std::string> operations) {
  std::size_t bytes = batch_opening.size() + operations[0].size() + batch_closing.size();
  std::size_t count = 1;
  for (; count < operations.size() && count < limits::batch_operations; ++count) {
    bytes += 1 + operations[count].size();
    if (bytes > limits::line_bytes) break;
  }
  return count;
}

std::string batch_of(std::span<const std::string> operations) {
  std::string line(batch_opening);
  for (const std::string& operation : operations) line.append(operation).append(1, ',');
  line.pop_back();
  return line.append(batch_closing);
}

}  // namespace

std::string operation_for(const Node& node) {
  JsonWriter out = begin("node");
  encode_node(out, node);
  if (node.partition.empty()) out.field("partition", nullptr);  // left out, it would be kept
  if (node.devices.empty()) out.field("devices", nullptr);
  if (node.taints.empty()) out.field("taints", nullptr);
  return out.line();
}

std::string operation_for(const Level& level) {
  JsonWriter out = begin("level");
  encode_level(out, level);
  return out.line();
}

std::string operation_for(const Partition& partition) {
  JsonWriter out = begin("partition");
  encode_partition(out, partition);
  return out.line();
}

std::string operation_for(const Application& application) {
  return line_for("app", application, encode_application);
}

std::string operation_for(const Allocation& allocation) {
  return line_for("allocate", allocation, encode_allocation);
}

std::string operation_for(const Constraint& constraint) {
  return line_for("constraint", constraint, encode_constraint);
}

std::string operation_for(const QueueState& state) {
  return line_for("queues", state, encode_queues);
}

std::string operation_for(const Quota& quota) {
  return line_for("quota", quota, encode_quota);
}

std::string operation_for(const Budget& budget) {
  return line_for("budget", budget, encode_budget);
}

std::vector<std::string> operations_for(const Ask& ask, AskReply reply) {
  // Some thousands of entries: far below the limits of a line and of a transaction.
  constexpr std::size_t part_bytes = 256 << 10;
  std::vector<std::string> lines;
  for (auto next = ask.requests.begin(); next != ask.requests.end();) {
    std::vector<JsonWriter> entries;
    for (std::size_t bytes = 0; bytes < part_bytes && next != ask.requests.end(); ++next) {
      encode_resource_request(entries.emplace_back(), *next);
      bytes += entries.back().line().size();
    }
    JsonWriter out = begin("ask");
    out.field("app", ask.app);
    if (reply == AskReply::quiet) out.field("quiet", true);
    out.objects("requests", entries,
                [](JsonWriter& item, const JsonWriter& entry) { item.append(entry); });
    lines.push_back(out.line());
  }
  return lines;
}

std::string update_to(const Allocation& allocation) {
  return begin("update")
      .field("id", allocation.id)
      .field("tags", allocation.tags)
      .field("labels", allocation.labels)
      .field("resources", allocation.resources)
      .field("precedence", allocation.precedence)
      .field_if_set("devices", allocation.devices)
      .line();
}

std::string removal_of(const Constraint& constraint) {
  JsonWriter out = begin("constraint");
  encode_constraint_key(out, constraint);
  return out.field("expression", nullptr).line();
}

std::string removal_of(std::string_view op, std::string_view name, std::string_view null_field) {
  return begin(op).field("name", name).field(null_field, nullptr).line();
}

std::string operation_on(std::string_view op, std::string_view field, std::string_view subject) {
  return begin(op).field(field, subject).line();
}

std::vector<std::string> batched(std::vector<std::string> operations) {
  std::vector<std::string> lines;
  for (std::span rest(operations); !rest.empty();) {
    const std::size_t count = fitting(rest);
    lines.push_back(count == 1 ? std::move(rest[0]) : batch_of(rest.first(count)));
    rest = rest.subspan(count);
  }
  return lines;
}

}  // namespace berth::wire
