#include "writer.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "printable_json.hpp"

namespace berth::wire {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) {
  return document::printable_json(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

bool needs_no_escape(char character) {
  return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

}  // namespace

Writer& Writer::embedded(std::string_view name, std::string_view json) {
  const auto parsed = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (parsed.is_discarded()) return field(name, json);
  key(name);
  text_ += dump(parsed);
  return *this;
}

Writer& Writer::append(const Writer& other) {
  if (!other.text_.empty()) separate();
  text_ += other.text_;
  return *this;
}

void Writer::separate() {
  if (text_.empty()) return;
  const char last = text_.back();
  if (last != '{' && last != '[' && last != ':' && last != ',') text_ += ',';
}

void Writer::open(char bracket) {
  separate();
  text_ += bracket;
}

void Writer::key(std::string_view name) {
  separate();
  value(name);
  text_ += ':';
}

void Writer::value(std::string_view text) {
  // Nearly every name is plain, and one reply may hold 100,000 of them.
  if (std::ranges::all_of(text, needs_no_escape)) {
    text_.append(1, '"').append(text).append(1, '"');
  } else {
    text_ += dump(Json(text));
  }
}

// Each in the fewest digits that read back to it.

void Writer::value(float number) {
  text_ += fmt::format("{}", number);
}

void Writer::value(double number) {
  text_ += fmt::format("{}", number);
}

// A number, unless it has too many digits for a reader that holds numbers as doubles.
void Writer::value(Quantity amount) {
  constexpr std::int64_t sixteen_digits = 1'000'000'000'000'000;
  const std::int64_t thousandths = amount.thousandths();
  if (thousandths % 1000 == 0 && thousandths / 1000 < sixteen_digits) {
    value(thousandths / 1000);
  } else if (thousandths < sixteen_digits) {
    text_ += fmt::format("{}", static_cast<double>(thousandths) / 1000);
  } else {
    value(amount.to_string());
  }
}

}  // namespace berth::wire
