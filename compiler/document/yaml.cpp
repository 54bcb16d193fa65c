#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <array>

#include "builder.hpp"

namespace berth::document {
namespace {

std::string_view chars(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

Value::Kind kind_of_scalar(const yaml_event_t& event, std::string_view text) {
  const std::string_view tag = chars(event.data.scalar.tag);
  // Without quotes, the selector `!legacy` is an empty value with a tag.
  if ((tag.size() > 1 && tag.starts_with('!')) || tag == "tag:yaml.org,2002:binary") {
    refuse_line(event.start_mark.line + 1,
                "YAML reads " + quote(tag) + " as a tag: put the value in quotes");
  }
  const bool is_text = tag.empty() ? event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE
                                   : tag == "!" || tag == YAML_STR_TAG;
  if (is_text) return Value::Kind::string;
  const bool is_null =
      text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL";
  return is_null ? Value::Kind::null : Value::Kind::plain;
}

void add_event(const yaml_event_t& event, Builder& builder) {
  const std::size_t line = event.start_mark.line + 1;
  const auto& data = event.data;
  switch (event.type) {
    case YAML_SCALAR_EVENT: {
      const std::string_view text(reinterpret_cast<const char*>(data.scalar.value),
                                  data.scalar.length);
      const Value::Kind kind = kind_of_scalar(event, text);
      return builder.scalar(kind, line, std::string(kind == Value::Kind::null ? "" : text),
                            chars(data.scalar.anchor));
    }
    case YAML_ALIAS_EVENT:
      return builder.alias(line, chars(data.alias.anchor));
    case YAML_SEQUENCE_START_EVENT:
      return builder.open(Value::Kind::list, line, chars(data.sequence_start.anchor));
    case YAML_MAPPING_START_EVENT:
      return builder.open(Value::Kind::map, line, chars(data.mapping_start.anchor));
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
      return builder.close();
    default:
      return;
  }
}

[[noreturn]] void refuse_yaml(const yaml_parser_t& parser, std::string_view text) {
  if (parser.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
  // For a character that YAML forbids, libyaml gives an offset and no line.
  const std::size_t line = parser.error == YAML_READER_ERROR
                               ? std::ranges::count(text.substr(0, parser.problem_offset), '\n')
                               : parser.problem_mark.line;
  std::string why = parser.problem;
  if (parser.context != nullptr) {
    why += fmt::format(" {} from line {}", parser.context, parser.context_mark.line + 1);
  }
  if (parser.error == YAML_SCANNER_ERROR && *parser.buffer.pointer == '\t') {
    why = "indent with spaces, not tabs";
  }
  refuse_line(line + 1, "not valid YAML: " + why, ErrorCode::syntax);
}

// kubectl's parser has the booleans and the octal numbers of YAML 1.1, but no numbers in base 60.
constexpr auto true_words = std::to_array<std::string_view>(
    {"y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"});
constexpr auto false_words = std::to_array<std::string_view>(
    {"n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"});

template <class Number, class... Base>
std::optional<std::string> respelled(std::string_view digits, Base... base) {
  const auto number = parse_number<Number>(digits, base...);
  return number ? std::optional(fmt::format("{}", *number)) : std::nullopt;
}

std::optional<std::string> unsigned_number(std::string_view digits) {
  if (digits.find_first_of("0123456789.") != 0) return std::nullopt;
  const std::string prefix = lower_case(digits.substr(0, 2));
  if (prefix == "0x") return respelled<std::uint64_t>(digits.substr(2), 16);
  if (prefix == "0o") return respelled<std::uint64_t>(digits.substr(2), 8);
  if (prefix == "0b") return respelled<std::uint64_t>(digits.substr(2), 2);
  const auto whole = respelled<std::uint64_t>(digits, digits[0] == '0' ? 8 : 10);
  return whole ? whole : respelled<double>(digits);
}

}  // namespace

std::optional<std::string> kubectl_literal(const Value& value) {
  if (value.kind != Value::Kind::plain) return std::nullopt;
  if (std::ranges::count(true_words, value.text) > 0) return "true";
  if (std::ranges::count(false_words, value.text) > 0) return "false";
  if (value.text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::string digits = value.text.substr(value.text.find_first_of("+-") == 0 ? 1 : 0);
  std::erase(digits, '_');
  const auto number = unsigned_number(digits);
  return number && value.text[0] == '-' ? '-' + *number : number;
}

bool kubectl_boolean(const Field& field) {
  const auto literal = kubectl_literal({.kind = Value::Kind::plain, .text = field.text()});
  if (field.is_null() || literal == "true" || literal == "false") return literal == "true";
  field.refuse("expected true or false, not " + quote(field.text()));
}

void read_yaml(std::string_view text, const Receiver& receiver) {
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> owner(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(
      &parser, reinterpret_cast<const yaml_char_t*>(text.empty() ? "" : text.data()), text.size());
  Builder builder(receiver, text.size());
  for (yaml_event_t event; yaml_parser_parse(&parser, &event) != 0;) {
    const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> held(&event, yaml_event_delete);
    if (event.type == YAML_STREAM_END_EVENT) return;
    add_event(event, builder);
  }
  refuse_yaml(parser, text);
}

}  // namespace berth::document
