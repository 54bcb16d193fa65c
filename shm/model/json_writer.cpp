#include "json_writer.hpp"

#include <simdjson.h>

#include <algorithm>

#include "text.hpp"

namespace berth {
namespace {

bool needs_no_escape(char character) {
  return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

// Of JSON text, or of a string's. The last byte of a control character is its code.
void append_without_controls(std::string& out, std::string_view character) {
  const auto last = static_cast<unsigned char>(character.back());
  if (character.size() == 1 && last >= 0x80) {
    out += "\ufffd";
  } else if (is_control(character)) {
    out += fmt::format("\\u{:04x}", last);
  } else {
    out += character;
  }
}

}  // namespace

JsonWriter& JsonWriter::embedded(std::string_view name, std::string_view json) {
  simdjson::dom::parser parser;
  std::string compact(json.size(), '\0');
  std::size_t size = 0;
  if (parser.parse(json.data(), json.size()).error() != simdjson::SUCCESS ||
      simdjson::minify(json.data(), json.size(), compact.data(), size) != simdjson::SUCCESS)
    return field(name, json);
  key(name);
  for (std::string_view rest(compact.data(), size); !rest.empty();)
    append_without_controls(text_, take_character(rest));
  return *this;
}

std::string JsonWriter::quoted(std::string_view text) {
  constexpr std::string_view special = "\"\\\b\f\n\r\t";
  std::string out = "\"";
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    if (const auto at = special.find(character); at != std::string_view::npos) {
      out += {'\\', "\"\\bfnrt"[at]};
    } else {
      append_without_controls(out, character);
    }
  }
  return out + '"';
}

JsonWriter& JsonWriter::append(const JsonWriter& other) {
  if (!other.text_.empty()) separate();
  text_ += other.text_;
  return *this;
}

void JsonWriter::separate() {
  if (text_.empty()) return;
  const char last = text_.back();
  if (last != '{' && last != '[' && last != ':' && last != ',') text_ += ',';
}

void JsonWriter::key(std::string_view name) {
  separate();
  value(name);
  text_ += ':';
}

void JsonWriter::value(std::string_view text) {
  // Nearly every name is plain, and one reply may hold 100,000 of them.
  if (std::ranges::all_of(text, needs_no_escape)) {
    text_.append(1, '"').append(text).append(1, '"');
  } else {
    text_ += quoted(text);
  }
}

// A number, unless it has too many digits for a reader that holds numbers as doubles.
void JsonWriter::value(Quantity amount) {
  constexpr std::int64_t sixteen_digits = 1'000'000'000'000'000;
  const std::int64_t thousandths = amount.thousandths();
  if (thousandths % 1000 == 0 && thousandths / 1000 < sixteen_digits) {
    value(thousandths / 1000);
  } else if (thousandths < sixteen_digits) {
    value(static_cast<double>(thousandths) / 1000);
  } else {
    value(amount.to_string());
  }
}

}  // namespace berth
