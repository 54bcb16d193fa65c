#include "json_reader.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "text.hpp"

namespace berth {
namespace {

// Returns ".a[1].b" for the key whose text is at that address, or "" if it is not below `element`.
std::string path_to_key(simdjson::dom::element element, const char* key) {
  if (simdjson::dom::object object; element.get(object) == simdjson::SUCCESS) {
    for (const auto [name, member] : object) {
      const std::string rest = path_to_key(member, key);
      if (name.data() == key || !rest.empty()) return fmt::format(".{}{}", name, rest);
    }
  } else if (simdjson::dom::array list; element.get(list) == simdjson::SUCCESS) {
    std::size_t position = 0;
    for (const simdjson::dom::element item : list) {
      const std::string rest = path_to_key(item, key);
      if (!rest.empty()) return fmt::format("[{}]{}", position, rest);
      ++position;
    }
  }
  return "";
}

}  // namespace

JsonValue JsonValue::parse(simdjson::dom::parser& parser, std::string_view json) {
  simdjson::dom::element root;
  const auto error = parser.parse(json.data(), json.size()).get(root);
  if (error == simdjson::SUCCESS) return {root, "body", Manner::kubernetes};
  throw Error(ErrorCode::syntax, fmt::format("not valid JSON: {}", simdjson::error_message(error)));
}

JsonValue JsonValue::member(std::string_view key, simdjson::dom::element element) const {
  JsonValue child(root_, key, manner_);
  child.element_ = element;
  child.last_key_ = key.data();
  return child;
}

JsonValue JsonValue::operator[](std::string_view name) const {
  if (!passes_for_empty()) {
    for (const auto [key, element] : as<simdjson::dom::object>("an object")) {
      if (key == name) return member(key, element);
    }
  }
  JsonValue absent = *this;
  absent.name_ = name;
  absent.is_absent_ = true;
  return absent;
}

std::vector<JsonValue> JsonValue::items(std::size_t limit) const {
  if (passes_for_empty()) return {};
  const auto list = as<simdjson::dom::array>("a list");
  check_size(list.size(), limit);
  std::vector<JsonValue> values;
  values.reserve(list.size());
  for (const simdjson::dom::element element : list) {
    JsonValue& item = values.emplace_back(*this);
    item.element_ = element;
    item.position_ = static_cast<std::int32_t>(values.size() - 1);
  }
  return values;
}

std::vector<JsonValue> JsonValue::members(std::size_t limit) const {
  if (passes_for_empty()) return {};
  const auto object = as<simdjson::dom::object>("an object");
  check_size(object.size(), limit);
  std::vector<JsonValue> values;
  values.reserve(object.size());
  for (const auto [key, element] : object) values.push_back(member(key, element));
  return values;
}

void JsonValue::check_size(std::size_t size, std::size_t limit) const {
  if (size <= limit) return;
  throw Error(ErrorCode::limit,
              fmt::format("{} has {} entries; the limit is {}", quote(name_), size, limit));
}

std::string_view JsonValue::text() const {
  return as<std::string_view>(manner_ == Manner::selector ? "a string, in quotes" : "a string");
}

std::string JsonValue::required_string() const {
  if (text().empty()) refuse("is missing or empty");
  return string();
}

std::string JsonValue::scalar() const {
  return is_number() ? json() : string();
}

Quantity JsonValue::quantity() const {
  if (passes_for_empty()) return {};
  if (!is_text() && !is_number()) reject("a number or a quantity such as \"4Gi\"");
  try {
    if (is_text()) return text();
    if (element_.is_int64()) return int64();
    return as<double>("a number");
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", quote(name_), error.what()));
  }
}

std::int64_t JsonValue::integer(std::int64_t min, std::int64_t max) const {
  std::int64_t number = 0;
  bool is_whole = is_null() ? passes_for_empty() : element_.get(number) == simdjson::SUCCESS;
  if (!is_whole && is_number()) {
    const auto real = as<double>("a number");
    is_whole = real == std::trunc(real) && std::abs(real) <= 0x1p53;
    if (is_whole) number = static_cast<std::int64_t>(real);
  }
  if (!is_whole || number < min || number > max)
    reject(fmt::format("a whole number from {} to {}", min, max));
  return number;
}

std::int32_t JsonValue::int32_or(std::int32_t if_null) const {
  if (is_null()) return if_null;
  if (!std::in_range<std::int32_t>(int64())) refuse("is out of range");
  return static_cast<std::int32_t>(int64());
}

std::string JsonValue::json() const {
  return is_absent_ ? "null" : simdjson::minify(element_);
}

std::string JsonValue::path() const {
  std::string path = "selector" + path_to_key(root_, last_key_);
  if (position_ >= 0) path += fmt::format("[{}]", position_);
  return is_absent_ ? fmt::format("{}.{}", path, name_) : path;
}

void JsonValue::reject(std::string_view expected) const {
  if (manner_ == Manner::selector) refuse(fmt::format("expected {}", expected));
  if (manner_ == Manner::kubernetes) refuse(fmt::format("must be {}", expected));
  const std::string found = is_text()     ? "the string " + quote(text())
                            : is_list()   ? "a list"
                            : is_object() ? "an object"
                                          : json();
  refuse(fmt::format("must be {}, not {}", expected, found));
}

void JsonValue::refuse(std::string_view why) const {
  if (manner_ == Manner::selector)
    throw Error(ErrorCode::syntax, fmt::format("{}: {}", path(), why));
  const std::string message = fmt::format("{} {}", quote(name_), why);
  if (manner_ == Manner::kubernetes) throw Error(ErrorCode::syntax, message);
  const bool is_item = position_ >= 0 && !is_absent_;
  throw Error(ErrorCode::invalid_argument, (is_item ? "each item of " : "") + message);
}

}  // namespace berth
