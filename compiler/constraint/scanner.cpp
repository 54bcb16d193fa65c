#include "scanner.hpp"

#include <fmt/core.h>

namespace berth::constraint {
namespace {

constexpr std::string_view ellipsis = "...";
constexpr std::size_t bytes_before_caret = 56;
constexpr std::size_t bytes_after_caret = 36;

bool is_blank(char byte) {
  return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0) != 0x80;
}

std::size_t characters_in(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

// Returns the nearest place at or after `offset` where a cut splits no character.
std::size_t boundary(std::string_view text, std::size_t offset) {
  const std::size_t last = std::min(text.size(), offset + 3);
  while (offset < last && !starts_character(text[offset])) ++offset;
  return offset;
}

// A tab becomes one space, so that the caret lines up whatever the terminal's tab stops are.
std::string for_excerpt(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace_if(spaced, is_blank, ' ');
  return printable(spaced);
}

// Returns two lines: the text on either side of a place, and a caret under it.
std::string excerpt(std::string_view before, std::string_view after) {
  std::string left;
  if (before.size() > bytes_before_caret) {
    before.remove_prefix(boundary(before, before.size() - bytes_before_caret));
    left = ellipsis;
  }
  left += for_excerpt(before);
  const auto shown = after.substr(0, boundary(after, bytes_after_caret));
  return fmt::format("  {}{}{}\n  {}^", left, for_excerpt(shown),
                     shown.size() < after.size() ? ellipsis : "",
                     std::string(characters_in(left), ' '));
}

// Tests limits::expression_bytes. An `all/` before a tag is not counted: the text that is kept for
// a request without an application gains one on each, and must parse again.
bool is_too_long(std::string_view text) {
  constexpr std::string_view qualifier = "all/";
  std::size_t allowed = limits::expression_bytes;
  for (std::size_t terms = 0, at = 0; text.size() > allowed; ++terms, at += qualifier.size()) {
    at = text.find(qualifier, at);
    if (at == std::string_view::npos || terms == limits::expression_terms) return true;
    allowed += qualifier.size();
  }
  return false;
}

}  // namespace

Scanner::Scanner(std::string_view what, std::string_view text, const Alphabet& of_words)
    : what_(what), text_(text), rest_(text), of_words_(&of_words) {
  if (is_too_long(text)) {
    throw Error(ErrorCode::limit,
                fmt::format("the {} is longer than {} bytes", what, limits::expression_bytes));
  }
  advance(0);
}

std::string_view Scanner::accept_word() {
  const auto word = word_at(rest_);
  advance(word.size());
  return word;
}

std::string_view Scanner::expect_word(std::string_view expected) {
  const auto word = accept_word();
  if (word.empty()) fail_expecting(expected);
  return word;
}

void Scanner::warn(std::string warning) {
  constexpr std::size_t most_warnings = 16;
  if (warnings_.size() < most_warnings && std::ranges::count(warnings_, warning) == 0)
    warnings_.push_back(std::move(warning));
}

void Scanner::check_canonical(std::string_view canonical) const {
  if (!is_too_long(canonical)) return;
  check_limit(fmt::format("bytes in the canonical form of the {}", what_), canonical.size(),
              limits::expression_bytes);
}

void Scanner::fail(std::string_view where, std::string_view message, ErrorCode code) const {
  auto offset = static_cast<std::size_t>(where.data() - text_.data());
  // What is missing at the end is missing after the last token, not on a blank last line.
  const auto trimmed = text_.substr(0, text_.find_last_not_of(" \t\r\n") + 1);
  offset = std::min(offset, trimmed.size());

  const auto earlier = trimmed.substr(0, offset);
  const auto before = earlier.substr(earlier.rfind('\n') + 1);
  const auto after = trimmed.substr(offset, trimmed.find('\n', offset) - offset);
  const auto line = trimmed.find('\n') == std::string_view::npos
                        ? std::string()
                        : fmt::format("line {}, ", std::ranges::count(earlier, '\n') + 1);
  throw Error(code, fmt::format("{}, {}column {}: {}\n{}", what_, line, characters_in(before) + 1,
                                message, excerpt(before, after)));
}

void Scanner::fail_expecting(std::string_view where, std::string_view expected) const {
  const auto word = word_at(where);
  const auto found = where.empty() ? "the end" : quote(word.empty() ? where.substr(0, 1) : word);
  fail(where, fmt::format("expected {}, found {}", expected, found));
}

void Scanner::fail_past_limit(std::string_view where, std::size_t limit,
                              std::string_view units) const {
  fail(where, fmt::format("expected at most {} {}", limit, units), ErrorCode::limit);
}

void Scanner::advance(std::size_t bytes) {
  rest_.remove_prefix(bytes);
  while (!rest_.empty() && is_blank(rest_.front())) rest_.remove_prefix(1);
}

std::string_view Scanner::word_at(std::string_view text) const {
  return {text.begin(),
          std::ranges::find_if_not(text, [&](char byte) { return of_words_->has(byte); })};
}

}  // namespace berth::constraint
