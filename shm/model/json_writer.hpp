#pragma once

// Writes the fields of a JSON object straight into a line, so that a reply costs no tree. What a
// terminal would obey is escaped, though JSON allows it.

#include <berth/quantity.hpp>

#include <fmt/core.h>

#include <span>
#include <vector>

namespace berth {

class JsonWriter {
 public:
  template <class Type>
  JsonWriter& field(std::string_view name, const Type& content) {
    key(name);
    value(content);
    return *this;
  }

  template <class Type, class... Rest>
  JsonWriter& fields(std::string_view name, const Type& content, const Rest&... rest) {
    field(name, content);
    if constexpr (sizeof...(rest) > 0) fields(rest...);
    return *this;
  }

  // Leaves out a field that is empty, false or zero.
  template <class Type>
  JsonWriter& field_if_set(std::string_view name, const Type& content) {
    return content == Type{} ? *this : field(name, content);
  }

  // A field that is a list of objects: `write_fields(*this, item)` fills each.
  template <class Items, class Filler>
  JsonWriter& objects(std::string_view name, const Items& items, const Filler& write_fields) {
    key(name);
    text_ += '[';
    for (const auto& item : items) {
      separate();
      text_ += '{';
      write_fields(*this, item);
      text_ += '}';
    }
    text_ += ']';
    return *this;
  }

  // A field that is JSON text already. Malformed text is written as a string.
  JsonWriter& embedded(std::string_view name, std::string_view json);
  // All the fields of another.
  JsonWriter& append(const JsonWriter& other);

  // A string, in its quotes.
  static std::string quoted(std::string_view text);

  // The object, in its braces.
  [[nodiscard]] std::string line() const { return '{' + text_ + '}'; }

 private:
  void separate();
  void key(std::string_view name);

  // Bytes that are not UTF-8 become U+FFFD.
  void value(std::string_view text);
  void value(const std::string& text) { value(std::string_view(text)); }
  void value(const char* text) { value(std::string_view(text)); }
  void value(const JsonWriter& object) { text_.append(1, '{').append(object.text_).append(1, '}'); }
  void value(Quantity amount);
  void value(std::nullptr_t) { text_ += "null"; }
  void value(bool flag) { text_ += flag ? "true" : "false"; }
  void value(std::integral auto number) { text_ += std::to_string(number); }
  // This writes the fewest digits that read back to the number.
  void value(std::floating_point auto number) { text_ += fmt::format("{}", number); }

  void value(const std::ranges::contiguous_range auto& items) {
    text_ += '[';
    for (const auto& item : items) {
      separate();
      value(item);
    }
    text_ += ']';
  }

  template <class Item>
  void value(const std::map<std::string, Item, std::less<>>& items) {
    text_ += '{';
    for (const auto& [name, item] : items) field(name, item);
    text_ += '}';
  }

  std::string text_;
};

// json_object("name", name, "count", 2). A value may itself be one, or a list of them.
template <class... NamesAndValues>
JsonWriter json_object(const NamesAndValues&... names_and_values) {
  JsonWriter object;
  object.fields(names_and_values...);
  return object;
}

}  // namespace berth
