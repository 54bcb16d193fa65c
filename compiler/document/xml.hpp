#pragma once

// XML as a tree that remembers its lines.

#include "document.hpp"

namespace berth::document {

struct Element {
  struct Attribute {
    std::string name{};
    std::string value{};
  };
  // A new one starts after a comment or an element that spans lines.
  struct Text {
    std::string text{};
    std::size_t line = 0;
  };

  std::string tag{};
  std::size_t line = 0;
  std::vector<Attribute> attributes{};
  std::vector<Text> texts{};
  std::vector<Element> children{};

  // Empty if it has none.
  [[nodiscard]] std::string_view attribute(std::string_view name) const;
  // Those with the tag, in order.
  [[nodiscard]] std::vector<const Element*> all(std::string_view wanted) const;
  // Without its text and its children.
  [[nodiscard]] Element bare() const {
    return {.tag = tag, .line = line, .attributes = attributes};
  }
};

class XmlError : public Error {
 public:
  XmlError(ErrorCode code, std::size_t its_line, const std::string& why)
      : Error(code, why), line(its_line) {}

  std::size_t line;
};

// Entities that the text declares are expanded, within a bound. No other file is ever read.
Element read_xml(std::string_view bytes);
// An element's text comes before its children.
std::string to_xml(const Element& element);

}  // namespace berth::document
