// nlohmann's event parser reads the JSON that people edit. simdjson, which reads all that programs
// write, takes no comments, and cannot say where an unclosed string or a control character is.

#include <nlohmann/json.hpp>

#include <iterator>

#include "builder.hpp"
#include "json_writer.hpp"
#include "lists.hpp"

namespace berth::document {
namespace {

using Json = nlohmann::json;
using Type = JsonEvent::Type;

constexpr std::string_view json_blanks = " \t\r\n";

// The parser reads through this. Every copy moves the same `rest`; the default one is the end.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return rest->front(); }
  Cursor& operator++() {
    rest->remove_prefix(1);
    return *this;
  }
  bool operator==(const Cursor& /*end*/) const { return rest->empty(); }

  std::string_view* rest = nullptr;
};

std::string_view cause_of(const Json::exception& error) {
  std::string_view cause = error.what();
  cause = cause.substr(0, cause.find("; last read"));
  const std::size_t dash = cause.find(" - ");
  return cause.substr(dash == std::string_view::npos ? 0 : dash + 3, 200);
}

bool opens_with_curly_quote(std::string_view text) {
  return text.starts_with("\u201c") || text.starts_with("\u201d") || text.starts_with("\u2018") ||
         text.starts_with("\u2019");
}

class Events final : public Json::json_sax_t {
 public:
  Events(std::string_view text, const JsonListener& listener)
      : text_(text), rest_(text), listener_(listener) {}

  void read(JsonForm form) {
    if (form == JsonForm::one_with_comments) return read_value(true);
    while (rest_.find_first_not_of(json_blanks) != std::string_view::npos) read_value(false);
  }
  void read_value(bool is_alone) {
    Json::sax_parse(Cursor{&rest_}, Cursor{}, this, Json::input_format_t::json, /*strict=*/is_alone,
                    /*ignore_comments=*/is_alone);
  }

  bool null() override { return emit(Type::value, Value::Kind::null); }
  bool boolean(bool value) override { return plain(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return plain(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return plain(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return plain(text); }
  bool string(string_t& text) override { return emit(Type::value, Value::Kind::string, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool key(string_t& text) override { return emit(Type::key, Value::Kind::string, text); }
  bool start_object(std::size_t /*size*/) override { return emit(Type::value, Value::Kind::map); }
  bool start_array(std::size_t /*size*/) override { return emit(Type::value, Value::Kind::list); }
  bool end_object() override { return emit(Type::close, Value::Kind::map); }
  bool end_array() override { return emit(Type::close, Value::Kind::list); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::size_t at = offset();
    const std::string_view rest = text_.substr(at);
    const std::size_t before = text_.substr(0, at).find_last_not_of(json_blanks);
    if ((rest.starts_with('}') || rest.starts_with(']')) && before < at && text_[before] == ',') {
      listener_({Type::fault, {}, "a trailing comma", before});
    } else if (opens_with_curly_quote(rest)) {
      listener_({Type::fault, {}, "a curly quote, where JSON needs a straight \"", at});
    } else {
      listener_({Type::fault, {}, cause_of(error), at});
    }
    return false;
  }

 private:
  [[nodiscard]] std::size_t offset() const {
    return std::max<std::size_t>(text_.size() - rest_.size(), 1) - 1;
  }
  bool plain(std::string_view text) { return emit(Type::value, Value::Kind::plain, text); }
  bool emit(Type type, Value::Kind kind, std::string_view text = "") {
    listener_({type, kind, text, offset()});
    return true;
  }

  std::string_view text_;
  std::string_view rest_;
  const JsonListener& listener_;
};

// Gives the JSON of a scalar that is to be a number or a boolean.
using Literal = std::optional<std::string> (*)(const Value&);

std::optional<std::string> literal_as_spelled(const Value& value) {
  if (value.kind != Value::Kind::plain) return std::nullopt;
  const Json parsed = Json::parse(value.text, nullptr, false);
  const bool is_literal =
      (parsed.is_number() || parsed.is_boolean()) && parsed.dump() == value.text;
  return is_literal ? std::optional(value.text) : std::nullopt;
}

std::string json_of(const Value& value, Literal literal) {
  if (value.kind == Value::Kind::null) return "null";
  if (const auto typed = literal != nullptr ? literal(value) : std::nullopt) return *typed;
  const bool is_map = value.kind == Value::Kind::map;
  if (!is_map && value.kind != Value::Kind::list) return JsonWriter::quoted(value.text);
  auto children = transformed(value.children(), [](const Value& child) { return &child; });
  if (is_map) std::ranges::sort(children, {}, &Value::key);
  std::string json = is_map ? "{" : "[";
  for (const Value* child : children) {
    if (json.size() > 1) json += ',';
    if (is_map) json.append(JsonWriter::quoted(child->key)) += ':';
    json += json_of(*child, literal);
  }
  return std::move(json) + (is_map ? '}' : ']');
}

}  // namespace

void read_json_events(std::string_view text, JsonForm form, const JsonListener& listener) {
  Events(text, listener).read(form);
}

void read_json(std::string_view text, const Receiver& receiver) {
  Builder builder(receiver, text.size());
  std::size_t line = 1;
  std::size_t counted = 0;  // No event is on an earlier line than the one before it.
  read_json_events(text, JsonForm::several, [&](const JsonEvent& event) {
    for (; counted < event.offset; ++counted) line += text[counted] == '\n' ? 1 : 0;
    if (event.type == Type::fault)
      refuse_line(line, "not valid JSON: " + std::string(event.text), ErrorCode::syntax);
    if (event.type == Type::close) return builder.close();
    if (event.kind == Value::Kind::map || event.kind == Value::Kind::list)
      return builder.open(event.kind, line);
    builder.scalar(event.kind, line, std::string(event.text));
  });
}

std::string to_json(const Value& value, bool typed) {
  return json_of(value, typed ? literal_as_spelled : nullptr);
}

std::string to_kubectl_json(const Value& value) {
  return json_of(value, kubectl_literal);
}

}  // namespace berth::document
