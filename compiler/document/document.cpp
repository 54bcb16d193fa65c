#include "document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace berth::document {
namespace {

const Value missing{};

std::string_view describe(Value::Kind kind) {
  if (kind == Value::Kind::map) return "a map";
  return kind == Value::Kind::list ? "a list" : "a single value";
}

}  // namespace

const Value* Value::find(std::string_view wanted) const {
  const auto entries = children();
  const auto found = std::ranges::find(entries, wanted, &Value::key);
  return found == entries.end() ? nullptr : &*found;
}

Value make_map(std::vector<Value> entries) {
  return {.kind = Value::Kind::map,
          .shared_children = std::make_shared<const std::vector<Value>>(std::move(entries))};
}

Field Field::operator[](std::string_view wanted) const {
  expect(Value::Kind::map);
  const Value* found = value_->find(wanted);
  return found ? Field(found, found->line, path_to(wanted))
               : Field(&missing, line_, path_to(wanted));
}

std::vector<Field> Field::entries() const {
  expect(Value::Kind::map);
  std::vector<Field> fields;
  for (const Value& entry : value_->children()) {
    fields.push_back({&entry, entry.line, path_to(entry.key)});
  }
  return fields;
}

std::vector<Field> Field::items() const {
  expect(Value::Kind::list);
  std::vector<Field> fields;
  for (const Value& item : value_->children()) {
    fields.push_back({&item, item.line, fmt::format("{}[{}]", path_, fields.size())});
  }
  return fields;
}

const std::string& Field::text() const {
  if (value_->kind != Value::Kind::plain) expect(Value::Kind::string);
  return value_->text;
}

std::string Field::place() const {
  return fmt::format("line {}{}{}", line_, path_.empty() ? "" : ": ", path_);
}

void Field::refuse(std::string_view why, ErrorCode code) const {
  throw Error(code, fmt::format("{}: {}", place(), why));
}

void Field::expect(Value::Kind kind) const {
  if (is_null() || value_->kind == kind) return;
  refuse(fmt::format("expected {}, not {}", describe(kind), describe(value_->kind)));
}

std::string Field::path_to(std::string_view child) const {
  const auto visible = [](char character) { return character > ' ' && character < 0x7f; };
  const bool bare = !child.empty() && child.size() <= 100 && std::ranges::all_of(child, visible);
  return path_ + (path_.empty() ? "" : ".") + (bare ? std::string(child) : quote(child));
}

void refuse_line(std::size_t line, std::string_view why, ErrorCode code) {
  throw Error(code, fmt::format("line {}: {}", line, why));
}

void refuse_yarn_service(const Field& root) {
  const auto is_component = [](const Value& each) {
    return std::ranges::any_of(std::array{"number_of_containers", "launch_command", "artifact"},
                               [&](const char* key) { return each.find(key) != nullptr; });
  };
  const Value* components = root.value().find("components");
  if (components == nullptr || components->kind != Value::Kind::list ||
      std::ranges::none_of(components->children(), is_component))
    return;
  refuse(
      "this is a YARN service's JSON (a Yarnfile), which Berth does not read. Write each "
      "component as a role, with `instances` and a `constraint`, or place them with a spec: berth "
      "place TABLE 'server(3),notin,node,server'");
}

}  // namespace berth::document
