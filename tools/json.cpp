#include "json.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "printable_json.hpp"

namespace berth::tools {

using Value = nlohmann::ordered_json;

Json::Json(std::unique_ptr<Value> value) : value_(std::move(value)) {}
Json::Json() : Json(std::make_unique<Value>()) {}
Json::Json(bool value) : Json(std::make_unique<Value>(value)) {}
Json::Json(std::int64_t value) : Json(std::make_unique<Value>(value)) {}
Json::Json(double value) : Json(std::make_unique<Value>(value)) {}
Json::Json(std::string_view text) : Json(std::make_unique<Value>(text)) {}
Json::Json(const Json& other) : Json(std::make_unique<Value>(*other.value_)) {}
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_ = std::move(other.value_);
  return *this;
}

Json Json::object() {
  return Json(std::make_unique<Value>(Value::object()));
}

Json Json::array() {
  return Json(std::make_unique<Value>(Value::array()));
}

Json Json::parse(std::string_view text) {
  return Json(std::make_unique<Value>(Value::parse(text)));
}

Json& Json::set(std::string_view key, Json value) {
  (*value_)[std::string(key)] = std::move(*value.value_);
  return *this;
}

Json& Json::push(Json value) {
  value_->push_back(std::move(*value.value_));
  return *this;
}

std::string Json::text() const {
  return document::printable_json(value_->dump(-1, ' ', false, Value::error_handler_t::replace));
}

void print(const Json& value) {
  fmt::print("{}\n", value.text());
}

}  // namespace berth::tools
