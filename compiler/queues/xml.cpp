#include "queues/xml.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace berth::queues {
namespace {

Element as_property(const std::string& name, const document::Field& value) {
  return {.tag = "property",
          .line = value.line(),
          .attributes = {{"name", name}},
          .children = {{.tag = "value", .texts = {{value.text(), value.line()}}}}};
}

// The first of these keys that `map` has, or else the first.
document::Field any_of(const document::Field& map, std::initializer_list<const char*> keys) {
  const auto* key = std::ranges::find_if(keys, [&](auto each) { return !map[each].is_null(); });
  return map[key == keys.end() ? *keys.begin() : *key];
}

// The scheduler sees the properties of yarn-site too, and its own win.
void add_classifications(const document::Field& list, Element& configuration) {
  for (const std::string_view wanted : {"yarn-site", "capacity-scheduler"}) {
    for (const auto& entry : list.is_map() ? std::vector{list} : list.items()) {
      if (any_of(entry, {"Classification", "classification"}).text() != wanted) continue;
      const auto values = any_of(entry, {"Properties", "properties", "ConfigurationProperties"});
      for (const auto& value : values.entries())
        configuration.children.push_back(as_property(value.key(), value));
    }
  }
}

// A list of one comes without its brackets.
void add_properties(const document::Field& top, Element& configuration) {
  if (top.is_list() || !any_of(top, {"Classification", "classification"}).is_null())
    return add_classifications(top, configuration);
  if (!top["Configurations"].is_null())
    return add_classifications(top["Configurations"], configuration);
  const document::Field holder = top["configuration"].is_map() ? top["configuration"] : top;
  const document::Field list = any_of(holder, {"property", "properties"});
  if (!top["scheduler"].is_null())
    top.refuse(
        "this is the scheduler's state: its configuration is at /ws/v1/cluster/scheduler-conf");
  if (list.is_null())
    list.refuse("is missing, so this is not a scheduler-conf; rules alone have no queue tree");
  for (const auto& entry : list.is_map() ? std::vector{list} : list.items()) {
    const document::Field name = any_of(entry, {"name", "key"});
    if (name.is_null()) name.refuse("is missing");
    configuration.children.push_back(as_property(name.text(), entry["value"]));
  }
}

}  // namespace

XmlFile read_xml(const Source& source, Findings& findings) {
  try {
    return {.name = source.file(), .root = document::read_xml(source.text())};
  } catch (const document::XmlError& error) {
    findings.fail({source.file(), source.line(0) + error.line - 1}, error.what(), error.code());
  }
}

XmlFile read_properties_json(const Source& source, Findings& findings) {
  XmlFile file{.name = source.file(), .root = {.tag = "configuration", .line = 1}};
  try {
    document::read_json(source.text(), {.document = [&](const document::Value& top) {
                          add_properties(document::Field(top), file.root);
                        }});
  } catch (const Error& error) {
    findings.fail({source.file()}, error.what());
  }
  return file;
}

Source XmlFile::text(const Element& element) const {
  Source text(name);
  for (const Element::Text& piece : element.texts) text.append(piece.text, piece.line);
  return text;
}

std::string child_path(const QueueTree& tree, std::string_view parent, std::string_view name,
                       const Origin& origin, Findings& findings) {
  if (const auto fault = name_fault(name); !fault.empty()) {
    findings.error(origin, fmt::format("under {}: {}", quote(parent), fault));
    return {};
  }
  std::string path = fmt::format("{}.{}", parent, name);
  if (depth_of(path) > limits::queue_depth || path.size() > limits::name_bytes) {
    findings.fail(origin,
                  fmt::format("queue {} is past the limit of {} levels or {} bytes", quote(path),
                              limits::queue_depth, limits::name_bytes),
                  ErrorCode::limit);
  }
  if (tree.queues().size() >= limits::queues) {
    findings.fail(origin, fmt::format("too many queues: the limit is {}", limits::queues),
                  ErrorCode::limit);
  }
  return path;
}

}  // namespace berth::queues
