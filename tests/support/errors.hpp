#pragma once

#include <berth/error.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace berth::test {

// The code of the Error that `action` throws; nothing if it throws none.
template <class Action>
std::optional<ErrorCode> code_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

// The message of the Error that `action` throws; empty if it throws none.
template <class Action>
std::string message_of(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace berth::test
