#include "names.hpp"

#include <berth/limits.hpp>

#include <fmt/core.h>

namespace berth {
namespace {

[[noreturn]] void refuse_text(std::string_view what, std::string_view text, std::string_view why) {
  refuse(concatenated({what, " ", quote(text), " ", why}));
}

void check_length(std::string_view what, std::string_view text, std::size_t limit) {
  if (text.empty()) refuse(std::string(what) + " is empty");
  if (text.size() > limit)
    refuse(fmt::format("{} {} is longer than {} bytes", what, quote(text), limit),
           ErrorCode::limit);
}

}  // namespace

void check_utf8(std::string_view what, std::string_view text) {
  if (!is_utf8(text)) refuse_text(what, text, "is not UTF-8");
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
  if (name.find('\0') != std::string_view::npos) refuse_text(what, name, "has a NUL character");
}

void check_tag(std::string_view what, std::string_view tag) {
  check_length(what, tag, limits::tag_bytes);
  check_utf8(what, tag);
  if (tag == any_tag)
    refuse_text(what, tag, "is reserved: in an expression it means any container");
  if (!std::ranges::all_of(tag, [](char c) { return c != '/' && is_word_character(c); })) {
    refuse_text(what, tag, "may not have a blank or any of /,:;()[]=!<>");
  }
}

void check_label(std::string_view key, std::string_view value) {
  check_name("a label's key", key);
  if (!value.empty()) check_name("a label's value", value);
}

std::optional<std::int64_t> number_in_label(std::string_view value) {
  if (value.starts_with('+') && !value.starts_with("+-")) value.remove_prefix(1);
  return parse_number<std::int64_t>(value);
}

void check_limit(std::string_view what, std::size_t count, std::size_t limit) {
  if (count <= limit) return;
  refuse(fmt::format("too many {}: {}, and the limit is {}", what, count, limit), ErrorCode::limit);
}

std::vector<std::string> tag_set(std::string_view what, std::vector<std::string> tags) {
  check_limit("tags", tags.size(), limits::tags);
  for (const auto& tag : tags) check_tag(what, tag);
  sort_unique(tags);
  return tags;
}

}  // namespace berth
