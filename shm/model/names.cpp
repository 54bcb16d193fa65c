#include "names.hpp"

#include <berth/error.hpp>
#include <berth/limits.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <locale>
#include <utility>

namespace berth {
namespace {

constexpr bool is_control(char character) {
  return static_cast<unsigned char>(character) < 0x20 || character == 0x7f;
}

bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
}

[[noreturn]] void refuse(std::string_view what, std::string_view text, std::string_view why) {
  throw Error(ErrorCode::invalid_argument,
              std::string(what) + " " + quote(text) + " " + std::string(why));
}

void check_length(std::string_view what, std::string_view text, std::size_t limit) {
  if (text.empty()) throw Error(ErrorCode::invalid_argument, std::string(what) + " is empty");
  if (text.size() > limit) {
    throw Error(ErrorCode::limit, std::string(what) + " " + quote(text) + " is longer than " +
                                      std::to_string(limit) + " bytes");
  }
}

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; })) return true;
  const auto opens_surrogate = [](char lead, char next) {
    return lead == '\xed' && (next & 0x20) != 0;
  };
  // The standard library's decoder lets surrogates by.
  if (std::ranges::adjacent_find(text, opens_surrogate) != text.end()) return false;
  const auto& decoder =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const std::u8string bytes(text.begin(), text.end());
  std::mbstate_t state{};
  return std::cmp_equal(
      decoder.length(state, bytes.data(), bytes.data() + bytes.size(), bytes.size()), bytes.size());
}

}  // namespace

void check_utf8(std::string_view what, std::string_view text) {
  if (!is_utf8(text)) refuse(what, text, "is not UTF-8");
}

std::string printable(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    // Terminals also obey U+0080 to U+009F.
    const bool wide_control = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (wide_control) byte = static_cast<unsigned char>(text[++i]);
    if (wide_control || is_control(text[i])) {
      shown += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string quote(std::string_view text) {
  std::size_t shown = std::min<std::size_t>(text.size(), 120);
  while (shown > 0 && shown < text.size() && continues_character(text[shown])) --shown;
  return printable(text.substr(0, shown)).insert(0, 1, '\'') + (shown < text.size() ? "...'" : "'");
}

bool is_word_character(char character) {
  static constexpr auto verdicts = [] {
    std::array<bool, 256> table{};
    for (std::size_t byte = 0; byte < table.size(); ++byte)
      table[byte] = !is_control(static_cast<char>(byte));
    for (const char mark : std::string_view(" ,:;()[]=!<>")) table[mark] = false;
    return table;
  }();
  return verdicts[static_cast<unsigned char>(character)];
}

std::string_view canonical_key(std::string_view key) {
  constexpr std::string_view default_prefix = "rm.yarn.io/";
  while (key.starts_with(default_prefix) && key != default_prefix) {
    key.remove_prefix(default_prefix.size());
  }
  return key;
}

void check_name(std::string_view what, std::string_view name) {
  check_length(what, name, limits::name_bytes);
  check_utf8(what, name);
  if (name.find('\0') != std::string_view::npos) refuse(what, name, "has a NUL character");
}

void check_tag(std::string_view what, std::string_view tag) {
  check_length(what, tag, limits::tag_bytes);
  check_utf8(what, tag);
  if (tag == any_tag) refuse(what, tag, "is reserved: in an expression it means any container");
  if (!std::ranges::all_of(tag, [](char c) { return c != '/' && is_word_character(c); })) {
    refuse(what, tag, "may not have a blank or any of /,:;()[]=!<>");
  }
}

void check_label(std::string_view key, std::string_view value) {
  check_name("a label's key", key);
  if (!value.empty()) check_name("a label's value", value);
}

std::optional<std::int64_t> number_in_label(std::string_view value) {
  if (value.starts_with('+') && !value.starts_with("+-")) value.remove_prefix(1);
  std::int64_t number = 0;
  const auto [end, failure] = std::from_chars(value.begin(), value.end(), number);
  if (failure != std::errc() || end != value.end()) return std::nullopt;
  return number;
}

void check_limit(std::string_view what, std::size_t count, std::size_t limit) {
  if (count <= limit) return;
  throw Error(ErrorCode::limit, "too many " + std::string(what) + ": " + std::to_string(count) +
                                    ", and the limit is " + std::to_string(limit));
}

std::vector<std::string> tag_set(std::string_view what, std::vector<std::string> tags) {
  check_limit("tags", tags.size(), limits::tags);
  for (const auto& tag : tags) check_tag(what, tag);
  sort_unique(tags);
  return tags;
}

}  // namespace berth
