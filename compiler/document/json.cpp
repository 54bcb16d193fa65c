#include <algorithm>
#include <vector>

#include "builder.hpp"
#include "document.hpp"
#include "json_events.hpp"
#include "json_writer.hpp"

namespace berth::document {
namespace {

class JsonBuilder final : public JsonListener {
 public:
  JsonBuilder(std::string_view text, const Receiver& receiver)
      : text_(text), builder_(receiver, text.size()) {}

  void on_token(Token token, const std::string& text, std::size_t offset) override {
    const std::size_t line = line_at(offset);
    switch (token) {
      case Token::null:
        return builder_.scalar(Value::Kind::null, line, {});
      case Token::flag:
      case Token::number:
        return builder_.scalar(Value::Kind::plain, line, text);
      case Token::string:
      case Token::key:
        return builder_.scalar(Value::Kind::string, line, text);
      case Token::object:
        return builder_.open(Value::Kind::map, line);
      case Token::array:
        return builder_.open(Value::Kind::list, line);
      case Token::close:
        return builder_.close();
    }
  }

  void refuse(std::string_view cause, std::size_t offset) override {
    refuse_line(line_at(offset), "not valid JSON: " + std::string(cause), ErrorCode::syntax);
  }

 private:
  // No offset is on an earlier line than the one before it.
  std::size_t line_at(std::size_t offset) {
    for (; counted_ < offset; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  std::string_view text_;
  Builder builder_;
  std::size_t counted_ = 0;
  std::size_t line_ = 1;
};

// Gives the JSON of a scalar that is to be a number or a boolean.
using Literal = std::optional<std::string> (*)(const Value&);

std::optional<std::string> literal_as_spelled(const Value& value) {
  const bool is_literal = value.kind == Value::Kind::plain && keeps_spelling_as_json(value.text);
  return is_literal ? std::optional(value.text) : std::nullopt;
}

void append_json(std::string& json, const Value& value, Literal literal);

void append_children(std::string& json, const Value& value, Literal literal) {
  const bool is_map = value.kind == Value::Kind::map;
  std::vector<const Value*> children;
  for (const Value& child : value.children()) children.push_back(&child);
  if (is_map) std::ranges::sort(children, {}, &Value::key);
  json += is_map ? '{' : '[';
  for (const Value*& child : children) {
    if (&child != children.data()) json += ',';
    if (is_map) json.append(JsonWriter::quoted(child->key)) += ':';
    append_json(json, *child, literal);
  }
  json += is_map ? '}' : ']';
}

void append_json(std::string& json, const Value& value, Literal literal) {
  if (value.kind == Value::Kind::null) {
    json += "null";
  } else if (value.kind == Value::Kind::list || value.kind == Value::Kind::map) {
    append_children(json, value, literal);
  } else if (const auto typed = literal != nullptr ? literal(value) : std::nullopt) {
    json += *typed;
  } else {
    json += JsonWriter::quoted(value.text);
  }
}

}  // namespace

void read_json(std::string_view text, const Receiver& receiver) {
  JsonBuilder builder(text, receiver);
  read_json_events(text, JsonForm::several, builder);
}

std::string to_json(const Value& value, bool typed) {
  std::string json;
  append_json(json, value, typed ? literal_as_spelled : nullptr);
  return json;
}

std::string to_kubectl_json(const Value& value) {
  std::string json;
  append_json(json, value, kubectl_literal);
  return json;
}

}  // namespace berth::document
