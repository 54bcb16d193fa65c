#pragma once

// A part of a Kubernetes object. JSON that is malformed or of the wrong shape throws
// ErrorCode::syntax.

#include <fmt/core.h>
#include <simdjson.h>
#include <berth/cluster.hpp>
#include <berth/error.hpp>

#include <ctime>
#include <optional>
#include <utility>

#include "inventory/readers.hpp"
#include "text.hpp"

namespace berth::kube {

// A value that may be absent. Go writes an empty map or list as null, or leaves it out, so both
// pass for an empty one of any type.
class Value {
 public:
  Value(simdjson::dom::element element, std::string_view key) : key_(key) {
    if (!element.is_null()) element_ = element;
  }

  explicit operator bool() const { return element_.has_value(); }

  Value operator[](std::string_view key) const {
    simdjson::dom::element child;
    if (!element_ || as<simdjson::dom::object>("an object")[key].get(child) != simdjson::SUCCESS) {
      return Value(key);
    }
    return {child, key};
  }

  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] std::string json() const { return simdjson::minify(*element_); }
  [[nodiscard]] std::int64_t number() const { return element_ ? as<std::int64_t>("a number") : 0; }

  [[nodiscard]] std::string text() const {
    return std::string(element_ ? as<std::string_view>("a string") : "");
  }

  // Of a quantity, which a person may write as a number.
  [[nodiscard]] std::string scalar() const {
    return element_ && element_->is_number() ? json() : text();
  }

  [[nodiscard]] bool flag() const { return element_ && as<bool>("true or false"); }

  [[nodiscard]] std::int32_t number_or(std::int32_t usual) const {
    if (!std::in_range<std::int32_t>(number())) refuse("is out of range");
    return element_ ? static_cast<std::int32_t>(number()) : usual;
  }

  // "2026-01-31T12:00:00Z"
  [[nodiscard]] std::optional<Instant> time() const {
    if (!element_) return std::nullopt;
    std::tm parts{};
    if (strptime(text().c_str(), "%Y-%m-%dT%H:%M:%S", &parts) == nullptr) refuse("is not a time");
    return Instant(std::chrono::seconds(timegm(&parts)));
  }

  [[nodiscard]] std::string required_text() const {
    std::string found = text();
    if (found.empty()) refuse("is missing or empty");
    return found;
  }

  [[nodiscard]] std::vector<Value> items() const {
    std::vector<Value> all;
    if (!element_) return all;
    for (const simdjson::dom::element item : as<simdjson::dom::array>("a list"))
      all.emplace_back(item, key_);
    return all;
  }

  [[nodiscard]] std::vector<Value> entries() const {
    std::vector<Value> all;
    if (!element_) return all;
    for (const auto entry : as<simdjson::dom::object>("an object"))
      all.emplace_back(entry.value, entry.key);
    return all;
  }

  [[noreturn]] void refuse(std::string_view why) const {
    throw Error(ErrorCode::syntax, fmt::format("{} {}", quote(key_), why));
  }

 private:
  explicit Value(std::string_view key) : key_(key) {}

  template <class Type>
  Type as(std::string_view what) const {
    Type value{};
    if (element_->get(value) != simdjson::SUCCESS) refuse(fmt::format("must be {}", what));
    return value;
  }

  std::optional<simdjson::dom::element> element_;
  std::string_view key_;
};

// The result lives in `parser`.
inline Value parse(simdjson::dom::parser& parser, std::string_view json) {
  simdjson::dom::element root;
  if (const auto error = parser.parse(json.data(), json.size()).get(root)) {
    throw Error(ErrorCode::syntax,
                fmt::format("not valid JSON: {}", simdjson::error_message(error)));
  }
  return {root, "body"};
}

}  // namespace berth::kube
