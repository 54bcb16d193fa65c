// nlohmann's event parser reads these files, not simdjson: people edit them, and simdjson cannot
// say where an unclosed string or a stray control character is.

#include <nlohmann/json.hpp>

#include <iterator>

#include "builder.hpp"
#include "document.hpp"

namespace berth::document {
namespace {

using Json = nlohmann::json;

// How far the parser has read.
struct Progress {
  std::string_view rest;
  std::size_t line = 1;  // of the last character that was not a line break
  std::size_t next_line = 1;
};

// The parser's way through the text. Every copy moves the same Progress; the default one is the
// end.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return progress->rest.front(); }
  Cursor& operator++() {
    if (**this == '\n') {
      ++progress->next_line;
    } else {
      progress->line = progress->next_line;
    }
    progress->rest.remove_prefix(1);
    return *this;
  }
  bool operator==(const Cursor& /*end*/) const { return progress->rest.empty(); }

  Progress* progress = nullptr;
};

class Events final : public Json::json_sax_t {
 public:
  Events(Builder& builder, const Progress& progress) : builder_(builder), progress_(progress) {}

  bool null() override { return scalar(Value::Kind::null, {}); }
  bool boolean(bool value) override { return plain(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return plain(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return plain(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return plain(text); }
  bool string(string_t& text) override { return scalar(Value::Kind::string, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(string_t& text) override { return string(text); }

  bool start_object(std::size_t /*size*/) override { return open(Value::Kind::map); }
  bool start_array(std::size_t /*size*/) override { return open(Value::Kind::list); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    builder_.close();
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view why = error.what();
    why = why.substr(0, why.find("; last read"));
    if (const auto dash = why.find(" - "); dash != std::string_view::npos) {
      why.remove_prefix(dash + 3);
    }
    refuse_line(progress_.line, "not valid JSON: " + std::string(why.substr(0, 200)),
                ErrorCode::syntax);
  }

 private:
  bool plain(const std::string& text) { return scalar(Value::Kind::plain, text); }
  bool scalar(Value::Kind kind, const std::string& text) {
    builder_.scalar(kind, progress_.line, text);
    return true;
  }
  bool open(Value::Kind kind) {
    builder_.open(kind, progress_.line);
    return true;
  }

  Builder& builder_;
  const Progress& progress_;
};

Json convert(const Value& value, bool typed) {
  if (value.kind == Value::Kind::null) return nullptr;
  if (value.kind == Value::Kind::list) {
    Json list = Json::array();
    for (const Value& item : value.children()) list.push_back(convert(item, typed));
    return list;
  }
  if (value.kind == Value::Kind::map) {
    Json map = Json::object();
    for (const Value& entry : value.children()) map[entry.key] = convert(entry, typed);
    return map;
  }
  if (typed && value.kind == Value::Kind::plain) {
    Json parsed = Json::parse(value.text, nullptr, false);
    if ((parsed.is_number() || parsed.is_boolean()) && parsed.dump() == value.text) return parsed;
  }
  return value.text;
}

}  // namespace

void read_json(std::string_view text, const Receiver& receiver) {
  Builder builder(receiver, text.size());
  Progress progress{text};
  Events events(builder, progress);
  while (progress.rest.find_first_not_of(" \t\r\n") != std::string_view::npos) {
    Json::sax_parse(Cursor{&progress}, Cursor{}, &events, Json::input_format_t::json, false);
  }
}

std::string to_json(const Value& value, bool typed) {
  return convert(value, typed).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace berth::document
