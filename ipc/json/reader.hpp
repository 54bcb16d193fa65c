#pragma once

// Typed access to one line of JSON. A value of the wrong type throws an Error that names its field.

#include <berth/error.hpp>
#include <berth/quantity.hpp>

#include <simdjson.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace berth::json {

using Element = simdjson::dom::element;

// A view into the line that its Reader read last.
class Value {
 public:
  Value(Element element, std::string_view name, bool is_item = false)
      : element_(element), name_(name), is_item_(is_item) {}

  [[nodiscard]] Element element() const { return element_; }
  // The field that it is, or is an item of.
  [[nodiscard]] std::string_view name() const { return name_; }

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_object() const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] Quantity quantity() const;
  [[nodiscard]] std::int64_t integer(std::int64_t min, std::int64_t max) const;
  [[nodiscard]] std::vector<Value> items(std::size_t limit) const;
  // In the order written, repeated names included.
  [[nodiscard]] std::vector<Value> members(std::size_t limit) const;
  [[nodiscard]] std::string json() const;

  // Throws "'count' must be EXPECTED, not ...".
  [[noreturn]] void reject(std::string_view expected) const;

 private:
  Element element_;
  std::string_view name_;
  bool is_item_;
};

class Reader {
 public:
  // Throws unless the line is one JSON object.
  Value read(std::string_view line);

 private:
  simdjson::dom::parser parser_;
};

// An object whose fields have fixed names. A null field counts as absent, except to find().
class Fields {
 public:
  // Throws for a field that comes twice or is not `known`: lists of names, separated by spaces.
  Fields(const Value& object, std::initializer_list<std::string_view> known);

  [[nodiscard]] const Value* find(std::string_view name) const;
  [[nodiscard]] const Value* given(std::string_view name) const;
  [[nodiscard]] const Value& required(std::string_view name) const;
  // The fields that are given as false, 0, "", [] or {}.
  [[nodiscard]] std::vector<std::string> blank_names() const;

  // Throws if any of `names` is given, since `other` is.
  void forbid(std::string_view names, std::string_view other) const;

  // These two are in decode.hpp. The first leaves `target` alone if the field is absent.
  template <class Target>
  void read(std::string_view name, Target& target) const;
  template <class Target>
  [[nodiscard]] Target get(std::string_view name) const;
  [[nodiscard]] std::string text(std::string_view name) const {
    return std::string(required(name).text());
  }

 private:
  std::vector<Value> values_;
};

[[noreturn]] void reject_repeated(const Value& member);

// The same error, said of one item of a list: "ops[2]: ...".
Error error_in(std::string_view list, std::size_t index, const Error& error);

// What `decode_item` makes of each item of a list.
template <class Decoder>
auto decode_each(const Value& list, std::size_t limit, const Decoder& decode_item) {
  std::vector<decltype(decode_item(list))> results;
  for (const Value& item : list.items(limit)) {
    try {
      results.push_back(decode_item(item));
    } catch (const Error& error) {
      throw error_in(list.name(), results.size(), error);
    }
  }
  return results;
}

}  // namespace berth::json
