#include "command.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "input.hpp"

namespace berth::tools {

std::vector<Registration>& registrations() {
  static std::vector<Registration> all;
  return all;
}

std::uint64_t whole_number(std::string_view text, std::uint64_t max, int base) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error == std::errc::invalid_argument || end != text.end()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("'{}' is not {} number, zero or more",
                                                         text, base == 8 ? "an octal" : "a whole"));
  }
  if (error != std::errc{} || number > max) {
    throw Error(ErrorCode::invalid_argument, fmt::format("{} is too large", text));
  }
  return number;
}

void Arguments::table(std::string& name) {
  add("TABLE", "A shared-memory name, or a file's path if it has a slash", name);
}

void Arguments::encoding() {
  add("--encoding [FILE=]NAME,...",
      "Of every file, or of that one: such as UTF-16 or CP1252 (default: UTF-8)", choose_encoding);
}

void Arguments::add(std::string_view usage, std::string_view help, std::string& value) {
  add(usage, help, [&value](const std::string& text) { value = text; });
}

void Arguments::add(std::string_view usage, std::string_view help,
                    std::vector<std::string>& values) {
  add(usage, help, [&values](const std::string& text) { values.push_back(text); });
}

void Arguments::add(std::string_view usage, std::string_view help, double& value) {
  add(usage, help, [&value](std::string_view text) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end() || !std::isfinite(value) || value < 0) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("'{}' is not a number, zero or more", text));
    }
  });
}

}  // namespace berth::tools
