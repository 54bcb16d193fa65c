#pragma once

// The two schedulers' XML files.

#include "document/xml.hpp"
#include "queues/readers.hpp"

#include <string>
#include <string_view>

namespace berth::queues {

using document::Element;

// A parsed file, whose elements know their lines.
struct XmlFile {
  std::string name{};
  Element root{};

  [[nodiscard]] Origin origin(const Element& element) const { return {name, element.line}; }
  // The text and CDATA inside an element.
  [[nodiscard]] Source text(const Element& element) const;
};

// Hadoop knows an xi:include and its xi:fallback by name alone, whatever their prefix.
inline std::string_view local_name(const Element& element) {
  return std::string_view(element.tag).substr(element.tag.find(':') + 1);
}

// Each throws a QueueError if the text is malformed.
XmlFile read_xml(const Source& source, Findings& findings);
// A ResourceManager's scheduler-conf or /conf in JSON, or a managed cluster's list of
// classifications, as the same properties in XML.
XmlFile read_properties_json(const Source& source, Findings& findings);

// Both read the tree, and the rules if `with_rules`. Their text is what they made use of.
Config read_capacity_xml(const XmlFile& file, bool with_rules, const Files& files,
                         Findings& findings);
Config read_fair_xml(const XmlFile& file, bool with_rules, Findings& findings);

// The <queuePlacementPolicy> that is the file's root, or a child of it.
Chain read_fair_rules(const XmlFile& file, Findings& findings);

// The path of a new child of `parent`; empty, after an error, if there can be none of that name.
std::string child_path(const QueueTree& tree, std::string_view parent, std::string_view name,
                       const Origin& origin, Findings& findings);

}  // namespace berth::queues
