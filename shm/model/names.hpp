#pragma once

// What a name may be, wherever it comes from. Not installed.

#include <array>
#include <cstddef>
#include <cstdint>

#include "lists.hpp"
#include "text.hpp"

namespace berth {

inline constexpr std::string_view default_rack = "/default-rack";
inline constexpr std::string_view any_tag = "*";

inline bool is_label_scope(std::string_view name) {
  return name.starts_with("label/");
}

// Every byte from `first` on, but for some.
class Alphabet {
 public:
  constexpr Alphabet(unsigned char first, std::string_view left_out) {
    std::fill(members_.begin() + first, members_.end(), true);
    for (const unsigned char byte : left_out) members_[byte] = false;
  }

  [[nodiscard]] bool has(char byte) const { return members_[static_cast<unsigned char>(byte)]; }

 private:
  std::array<bool, 256> members_{};
};

// No blank, no control character and none of the punctuation of expressions.
inline constexpr Alphabet word_characters('!', "\x7f,:;()[]=!<>");

inline bool is_word_character(char character) {
  return word_characters.has(character);
}

// `rm.yarn.io/k` and `k` are one key; this is `k` for both.
std::string_view canonical_key(std::string_view key);

// The value that Kubernetes' Gt and Lt see in a label: a decimal int64.
std::optional<std::int64_t> number_in_label(std::string_view value);

// Each of these throws an Error that calls the offender `what`.

// Not empty, within limits::name_bytes, and no NUL.
void check_name(std::string_view what, std::string_view name);
// Something that an expression can name: word characters, no '/', and not `*`.
void check_tag(std::string_view what, std::string_view tag);
void check_label(std::string_view key, std::string_view value);
void check_limit(std::string_view what, std::size_t count, std::size_t limit);

// The tags checked, sorted, and each once.
std::vector<std::string> tag_set(std::string_view what, std::vector<std::string> tags);

// All text that a table keeps is UTF-8, or a dump could not carry it. Names and tags are checked.
void check_utf8(std::string_view what, std::string_view text);

}  // namespace berth
