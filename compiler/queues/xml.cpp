#include "queues/xml.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace berth::queues {

XmlFile::XmlFile(const Source& source, Findings& findings) : source_(source) {
  // A value that is one blank is not an empty value, to Hadoop.
  const auto result = document_.load_buffer(source.text().data(), source.text().size(),
                                            pugi::parse_default | pugi::parse_ws_pcdata);
  if (!result) {
    findings.fail(source.at(static_cast<std::size_t>(result.offset)),
                  fmt::format("malformed XML: {}", result.description()));
  }
  for (auto next = root().next_sibling(); !next.empty(); next = next.next_sibling()) {
    if (next.type() != pugi::node_element) continue;
    findings.fail(origin(next), "malformed XML: an element follows the end of the document");
  }
}

Origin XmlFile::origin(pugi::xml_node node) const {
  return source_.at(static_cast<std::size_t>(std::max<std::ptrdiff_t>(node.offset_debug(), 0)));
}

Source XmlFile::text(pugi::xml_node element) const {
  Source text(source_.file());
  for (const auto piece : element.children()) {
    if (piece.type() != pugi::node_element) text.append(piece.value(), origin(piece).line);
  }
  return text;
}

std::string to_xml(pugi::xml_node node) {
  std::ostringstream text;
  node.print(text, "", pugi::format_raw);
  return std::move(text).str();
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
