#include "queues/xml.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace berth::queues {
namespace {

Element as_property(const document::Field& entry) {
  const document::Field name = entry[entry["key"].is_null() ? "name" : "key"];
  if (name.is_null()) name.refuse("is missing");
  const auto part = [](const char* tag, const document::Field& field) {
    return Element{.tag = tag, .line = field.line(), .texts = {{field.text(), field.line()}}};
  };
  return {.tag = "property",
          .line = entry.line(),
          .children = {part("name", name), part("value", entry["value"])}};
}

// A list of one comes without its brackets.
void add_properties(const document::Field& top, Element& configuration) {
  const document::Field holder = top["configuration"].is_map() ? top["configuration"] : top;
  const document::Field list = holder[holder["properties"].is_null() ? "property" : "properties"];
  if (!top["scheduler"].is_null())
    top.refuse(
        "this is the scheduler's state: its configuration is at /ws/v1/cluster/scheduler-conf");
  if (list.is_null())
    list.refuse("is missing, so this is not a scheduler-conf; rules alone have no queue tree");
  for (const auto& entry : list.is_map() ? std::vector{list} : list.items())
    configuration.children.push_back(as_property(entry));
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
  const auto depth = static_cast<std::size_t>(std::ranges::count(path, '.')) + 1;
  if (depth > limits::queue_depth || path.size() > limits::name_bytes) {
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
