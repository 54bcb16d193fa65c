#pragma once

// A JSON value to print. It keeps nlohmann/json.hpp, which is slow to compile, in json.cpp.
//
//   print(Json::object().set("count", 2).set("nodes", names));

#include <nlohmann/json_fwd.hpp>

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace berth::tools {

class Json {
 public:
  Json();  // null
  Json(bool value);
  Json(std::int64_t value);
  Json(double value);
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  template <std::integral Number>
  Json(Number value) : Json(static_cast<std::int64_t>(value)) {}
  template <class Item>
  Json(const std::vector<Item>& items) : Json(array()) {
    for (const auto& item : items) push(item);
  }

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  static Json object();
  static Json array();
  // What the library has already encoded.
  static Json parse(std::string_view text);

  // Keys keep the order in which they were first set.
  Json& set(std::string_view key, Json value);
  Json& push(Json value);

  // One line. Bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string text() const;

 private:
  explicit Json(std::unique_ptr<nlohmann::ordered_json> value);
  std::unique_ptr<nlohmann::ordered_json> value_;
};

// As one line of standard output.
void print(const Json& value);

}  // namespace berth::tools
