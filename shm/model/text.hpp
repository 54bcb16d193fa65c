#pragma once

// Users' text: whether it is UTF-8, the numbers in it, and how it is shown and refused.

#include <berth/error.hpp>

#include <charconv>
#include <optional>
#include <span>

namespace berth {

bool is_utf8(std::string_view text);
// Removes the first character from `text`, or the first byte if that starts none, and returns it.
std::string_view take_character(std::string_view& text);
// To U+001F, and from U+007F to U+009F.
bool is_control(std::string_view character);
std::string_view without_byte_order_mark(std::string_view text);

// Returns nothing unless the whole text is a number of that type. An integer may be given a base.
template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Throws the Error for bad input.
[[noreturn]] void refuse(const std::string& why, ErrorCode code = ErrorCode::invalid_argument);

// With \xNN for each byte of what a terminal would obey or hide, or that is not UTF-8. The
// character `kept`, such as a line break, stays as it is.
std::string printable(std::string_view text, std::string_view kept = {});
// For a message: printable, in quotes, and cut short if long.
std::string quote(std::string_view text);
// ": did you mean 'memory'?", or nothing if none of `known` is like the name.
std::string did_you_mean(std::string_view name, std::span<const std::string> known);

// Of ASCII letters alone.
std::string lower_case(std::string_view text);

// With one allocation at most, where each `+` may make another.
inline std::string concatenated(std::initializer_list<std::string_view> pieces) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  std::string whole(size, '\0');
  char* end = whole.data();
  for (const std::string_view piece : pieces) end += piece.copy(end, piece.size());
  return whole;
}

}  // namespace berth
