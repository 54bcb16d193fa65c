#include "reader.hpp"

#include <berth/limits.hpp>

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "names.hpp"

namespace berth::json {

namespace {

template <class Type>
Type as(const Value& value, std::string_view expected) {
  Type result{};
  if (value.element().get(result) != simdjson::SUCCESS) value.reject(expected);
  return result;
}

std::string describe(const Value& value) {
  if (value.is_text()) return "the string " + quote(value.text());
  if (value.is_list()) return "a list";
  if (value.is_object()) return "an object";
  return value.json();
}

void check_size(const Value& value, std::size_t size, std::size_t limit) {
  if (size <= limit) return;
  throw Error(ErrorCode::limit,
              fmt::format("{} has {} entries; the limit is {}", quote(value.name()), size, limit));
}

std::string_view describe(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8";
    case simdjson::NUMBER_ERROR:
      return "a number is malformed or too large";
    case simdjson::TAPE_ERROR:
    case simdjson::T_ATOM_ERROR:
    case simdjson::F_ATOM_ERROR:
    case simdjson::N_ATOM_ERROR:
      return "check its quotes, commas and brackets, and put each operation on one line";
    default:
      return simdjson::error_message(error);
  }
}

bool is_blank(Element element) {
  if (element.is_array()) return element.get_array().size() == 0;
  if (element.is_object()) return element.get_object().size() == 0;
  if (element.is_string()) return element.get_string_length().value() == 0;
  if (element.is_number()) return element.get_double().value() == 0;
  return element.is_bool() && !element.get_bool().value();
}

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::size_t size = std::min(words.find(' '), words.size());
    if (words.substr(0, size) == word) return true;
    words.remove_prefix(std::min(size + 1, words.size()));
  }
  return false;
}

[[noreturn]] void reject_unknown(std::string_view name,
                                 std::initializer_list<std::string_view> known) {
  auto message = fmt::format("unknown field {}; the fields here are:", quote(name));
  for (const auto names : known) {
    if (!names.empty()) message += fmt::format(" {}", names);
  }
  throw Error(ErrorCode::invalid_argument, message);
}

}  // namespace

bool Value::is_null() const {
  return element_.is_null();
}

bool Value::is_text() const {
  return element_.is_string();
}

bool Value::is_list() const {
  return element_.is_array();
}

bool Value::is_object() const {
  return element_.is_object();
}

bool Value::boolean() const {
  return as<bool>(*this, "true or false");
}

std::string_view Value::text() const {
  return as<std::string_view>(*this, "a string");
}

Quantity Value::quantity() const {
  if (!is_text() && !element_.is_number()) reject("a number or a quantity such as \"4Gi\"");
  try {
    if (is_text()) return text();
    if (element_.is_int64()) return as<std::int64_t>(*this, {});
    return as<double>(*this, {});
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", quote(name_), error.what()));
  }
}

std::int64_t Value::integer(std::int64_t min, std::int64_t max) const {
  std::int64_t number = 0;
  bool whole = element_.get(number) == simdjson::SUCCESS;
  // Some languages write every number as 3.0 or 1e3.
  if (double real = 0; !whole && element_.get(real) == simdjson::SUCCESS) {
    whole = real == std::trunc(real) && std::abs(real) <= 0x1p53;
    if (whole) number = static_cast<std::int64_t>(real);
  }
  if (!whole || number < min || number > max) {
    reject(fmt::format("a whole number from {} to {}", min, max));
  }
  return number;
}

std::vector<Value> Value::items(std::size_t limit) const {
  const auto list = as<simdjson::dom::array>(*this, "a list");
  check_size(*this, list.size(), limit);
  std::vector<Value> values;
  values.reserve(list.size());
  for (const Element item : list) values.emplace_back(item, name_, true);
  return values;
}

std::vector<Value> Value::members(std::size_t limit) const {
  const auto object = as<simdjson::dom::object>(*this, "an object");
  check_size(*this, object.size(), limit);
  std::vector<Value> values;
  values.reserve(object.size());
  for (const auto [key, member] : object) values.emplace_back(member, key);
  return values;
}

std::string Value::json() const {
  return simdjson::minify(element_);
}

void Value::reject(std::string_view expected) const {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{}{} must be {}, not {}", is_item_ ? "each item of " : "", quote(name_),
                          expected, describe(*this)));
}

Value Reader::read(std::string_view line) {
  if (line.size() > limits::line_bytes) {
    throw Error(ErrorCode::limit, fmt::format("the line is longer than the limit of {} MiB",
                                              limits::line_bytes >> 20));
  }
  line = without_byte_order_mark(line);

  Element root;
  if (const auto error = parser_.parse(line.empty() ? "" : line.data(), line.size()).get(root)) {
    throw Error(ErrorCode::syntax, fmt::format("the line is not JSON: {}", describe(error)));
  }
  const Value operation(root, "operation");
  if (!operation.is_object()) operation.reject(R"(an object such as {"op":"list"})");
  return operation;
}

Fields::Fields(const Value& object, std::initializer_list<std::string_view> known)
    : values_(object.members(limits::labels)) {
  for (const Value& value : values_) {
    const auto names_it = [&](std::string_view names) { return has_word(names, value.name()); };
    if (std::ranges::none_of(known, names_it)) reject_unknown(value.name(), known);
    if (find(value.name()) != &value) reject_repeated(value);
  }
}

const Value* Fields::find(std::string_view name) const {
  const auto found = std::ranges::find(values_, name, &Value::name);
  return found == values_.end() ? nullptr : &*found;
}

const Value* Fields::given(std::string_view name) const {
  const Value* value = find(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

const Value& Fields::required(std::string_view name) const {
  if (const Value* value = find(name)) return *value;
  throw Error(ErrorCode::invalid_argument, fmt::format("the field '{}' is missing", name));
}

std::vector<std::string> Fields::blank_names() const {
  std::vector<std::string> names;
  for (const Value& value : values_) {
    if (is_blank(value.element())) names.emplace_back(value.name());
  }
  return names;
}

void Fields::forbid(std::string_view names, std::string_view other) const {
  for (const Value& value : values_) {
    if (value.is_null() || !has_word(names, value.name())) continue;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("'{}' cannot be given beside '{}'", value.name(), other));
  }
}

void reject_repeated(const Value& member) {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the field {} comes twice", quote(member.name())));
}

Error error_in(std::string_view list, std::size_t index, const Error& error) {
  return {error.code(), fmt::format("{}[{}]: {}", list, index, error.what())};
}

}  // namespace berth::json
