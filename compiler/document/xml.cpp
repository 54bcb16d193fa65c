#include "xml.hpp"

#include <expat.h>
#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace berth::document {
namespace {

constexpr std::size_t most_xml_depth = 256;
constexpr std::size_t most_entities = 1000;           // Expat recurses for each that names another
constexpr std::size_t most_expanded_bytes = 4 << 20;  // beyond the text's own

class XmlReader {
 public:
  // People paste a blank line above the declaration, and declare an encoding that the file has
  // lost.
  explicit XmlReader(std::string_view bytes)
      : parser_(XML_ParserCreate(is_utf8(bytes) && bytes.find('\0') == std::string_view::npos
                                     ? "UTF-8"
                                     : nullptr),
                XML_ParserFree),
        bytes_(bytes.substr(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()))),
        lines_before_(std::ranges::count(bytes.substr(0, bytes.size() - bytes_.size()), '\n')),
        allowance_(bytes.size() + most_expanded_bytes) {
    if (!parser_) throw std::bad_alloc();
    XML_Parser parser = parser_.get();
    XML_SetUserData(parser, this);
    XML_SetElementHandler(parser, call<&XmlReader::open>, call<&XmlReader::close>);
    XML_SetCharacterDataHandler(parser, call<&XmlReader::add_text>);
    XML_SetEntityDeclHandler(parser, call<&XmlReader::declare>);
    XML_SetSkippedEntityHandler(parser, call<&XmlReader::skip>);
    XML_SetExternalEntityRefHandler(
        parser, [](XML_Parser, const char*, const char*, const char*, const char*) -> int {
          return XML_STATUS_ERROR;
        });
  }

  Element read() && {
    if (std::cmp_greater(bytes_.size(), INT32_MAX))
      refuse("the XML is too large", ErrorCode::limit);
    const auto status =
        XML_Parse(parser_.get(), bytes_.data(), static_cast<int>(bytes_.size()), XML_TRUE);
    if (thrown_) std::rethrow_exception(thrown_);
    if (status == XML_STATUS_OK) return std::move(open_[0].children[0]);
    const XML_Error error = XML_GetErrorCode(parser_.get());
    if (error == XML_ERROR_EXTERNAL_ENTITY_HANDLING) refuse_external();
    if (error == XML_ERROR_AMPLIFICATION_LIMIT_BREACH) refuse_expansion();
    const bool is_encoding = error == XML_ERROR_INVALID_TOKEN && !is_utf8(bytes_);
    refuse(fmt::format("malformed XML: {}{}", XML_ErrorString(error),
                       is_encoding ? "; the file is not UTF-8" : ""));
  }

 private:
  // Expat cannot be unwound, and may call again after it is stopped.
  template <auto Handler, class... Arguments>
  static void call(void* reader, Arguments... arguments) {
    auto& self = *static_cast<XmlReader*>(reader);
    try {
      if (!self.thrown_) (self.*Handler)(arguments...);
    } catch (...) {
      self.thrown_ = std::current_exception();
      XML_StopParser(self.parser_.get(), XML_FALSE);
    }
  }

  // The newest expat deprecates this call for one that Debian 12's lacks.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  [[nodiscard]] std::size_t line() const {
    return lines_before_ + XML_GetCurrentLineNumber(parser_.get());
  }
#pragma GCC diagnostic pop

  [[noreturn]] void refuse(const std::string& why, ErrorCode code = ErrorCode::syntax) const {
    throw XmlError(code, line(), why);
  }
  [[noreturn]] void refuse_external() const {
    refuse("an entity from another file is not read: merge it into this one");
  }
  [[noreturn]] void refuse_expansion() const {
    refuse("its entities make too much text", ErrorCode::limit);
  }

  std::string_view spend(std::string_view text) {
    if (text.size() > allowance_) refuse_expansion();
    allowance_ -= text.size();
    return text;
  }

  void open(const char* tag, const char** attributes) {
    if (open_.size() > most_xml_depth) {
      refuse(fmt::format("elements nest past the limit of {} levels", most_xml_depth),
             ErrorCode::limit);
    }
    Element& element = open_.emplace_back(Element{.tag = std::string(spend(tag)), .line = line()});
    for (; *attributes != nullptr; attributes += 2) {
      element.attributes.push_back(
          {std::string(spend(attributes[0])), std::string(spend(attributes[1]))});
    }
  }

  void close(const char* /*tag*/) {
    Element element = std::move(open_.back());
    open_.pop_back();
    open_.back().children.push_back(std::move(element));
  }

  void add_text(const char* text, int size) {
    auto& texts = open_.back().texts;
    if (texts.empty() || line() != text_line_) texts.push_back({.line = line()});
    const std::string_view piece = spend({text, static_cast<std::size_t>(size)});
    texts.back().text += piece;
    text_line_ = line() + std::ranges::count(piece, '\n');
  }

  void declare(const char*, int, const char*, int, const char*, const char*, const char*,
               const char*) {
    if (++entities_ > most_entities)
      refuse(fmt::format("it declares over {} entities", most_entities), ErrorCode::limit);
  }

  void skip(const char* /*name*/, int is_parameter) const {
    if (is_parameter == 0) refuse_external();
  }

  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_;
  std::string_view bytes_;
  std::size_t lines_before_;
  std::size_t allowance_;
  std::size_t entities_ = 0;
  std::size_t text_line_ = 0;  // on which the last text ended
  std::vector<Element> open_{Element()};
  std::exception_ptr thrown_;
};

// A reader would make a blank of a line break in an attribute.
void append_xml_text(std::string& out, std::string_view text, bool is_attribute) {
  for (const char letter : text) {
    if (letter == '&' || letter == '<' || letter == '>') {
      out += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : "&gt;";
    } else if (letter == '\r' ||
               (is_attribute && (letter == '"' || letter == '\n' || letter == '\t'))) {
      out += fmt::format("&#{};", int{letter});
    } else {
      out += letter;
    }
  }
}

}  // namespace

std::string_view Element::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? std::string_view() : found->value;
}

std::vector<const Element*> Element::all(std::string_view wanted) const {
  std::vector<const Element*> found;
  for (const Element& child : children) {
    if (child.tag == wanted) found.push_back(&child);
  }
  return found;
}

Element read_xml(std::string_view bytes) {
  return XmlReader(bytes).read();
}

std::string to_xml(const Element& element) {
  std::string out = '<' + element.tag;
  for (const auto& [name, value] : element.attributes) {
    append_xml_text(out.append(" ").append(name).append("=\""), value, true);
    out += '"';
  }
  if (element.texts.empty() && element.children.empty()) return out + "/>";
  out += '>';
  for (const Element::Text& piece : element.texts) append_xml_text(out, piece.text, false);
  for (const Element& child : element.children) out += to_xml(child);
  return out + "</" + element.tag + '>';
}

}  // namespace berth::document
