#pragma once

// The two schedulers' XML files.

#include "queues/readers.hpp"

#include <pugixml.hpp>

#include <string>
#include <string_view>

namespace berth::queues {

// A parsed file, whose elements know their lines.
class XmlFile {
 public:
  // Throws a QueueError if it is malformed.
  XmlFile(const Source& source, Findings& findings);

  [[nodiscard]] pugi::xml_node root() const { return document_.document_element(); }
  [[nodiscard]] Origin origin(pugi::xml_node node) const;
  // The text and CDATA inside an element.
  [[nodiscard]] Source text(pugi::xml_node element) const;

 private:
  const Source& source_;
  pugi::xml_document document_;
};

std::string to_xml(pugi::xml_node node);

// Both read the tree, and the rules if `with_rules`. Their text is what they made use of.
Config read_capacity_xml(const XmlFile& file, bool with_rules, const FileReader& read_file,
                         Findings& findings);
Config read_fair_xml(const XmlFile& file, bool with_rules, Findings& findings);

// The <queuePlacementPolicy> that is the file's root, or a child of it.
Chain read_fair_rules(const XmlFile& file, Findings& findings);

// The path of a new child of `parent`; empty, after an error, if there can be none of that name.
std::string child_path(const QueueTree& tree, std::string_view parent, std::string_view name,
                       const Origin& origin, Findings& findings);

}  // namespace berth::queues
