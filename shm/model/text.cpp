#include "text.hpp"

#include <simdjson.h>

#include <algorithm>
#include <bit>

namespace berth {
namespace {

// UTF-8 sorts as its code points do.
bool is_plain(std::string_view character) {
  const auto is_in = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  if (character.size() == 1) return is_in(" ", "~");
  const bool is_unseen = character == "\u200b" || character == "\ufeff";
  // NOLINTNEXTLINE(misc-misleading-bidirectional): these are the ones that reorder a line
  const bool reorders =
      is_in("\xe2\x80\xa8", "\xe2\x80\xae") || is_in("\xe2\x81\xa6", "\xe2\x81\xa9");
  return !is_control(character) && !is_unseen && !reorders;
}

std::string escaped(std::string_view text, bool keeps_lines) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    if (is_plain(character) || (keeps_lines && character == "\n")) {
      shown += character;
      continue;
    }
    for (const unsigned char byte : character) shown += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
  }
  return shown;
}

}  // namespace

// Nearly every name is short and ASCII, and every write checks several.
bool is_utf8(std::string_view text) {
  constexpr std::size_t short_bytes = 24;
  const auto is_ascii = [](char byte) { return (byte & 0x80) == 0; };
  return (text.size() <= short_bytes && std::ranges::all_of(text, is_ascii)) ||
         simdjson::validate_utf8(text);
}

std::string_view take_character(std::string_view& text) {
  std::string_view character =
      text.substr(0, std::max(std::countl_one(static_cast<unsigned char>(text[0])), 1));
  if (!is_utf8(character)) character = text.substr(0, 1);
  text.remove_prefix(character.size());
  return character;
}

bool is_control(std::string_view character) {
  return character < " " || character == "\x7f" ||
         (character >= "\xc2\x80" && character <= "\xc2\x9f");
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\ufeff";
  while (text.starts_with(mark)) text.remove_prefix(mark.size());
  return text;
}

std::string printable(std::string_view text) {
  return escaped(text, false);
}

std::string printable_lines(std::string_view text) {
  return escaped(text, true);
}

std::string quote(std::string_view text) {
  std::size_t shown = std::min<std::size_t>(text.size(), 120);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xc0) == 0x80) --shown;
  return printable(text.substr(0, shown)).insert(0, 1, '\'') + (shown < text.size() ? "...'" : "'");
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

}  // namespace berth
