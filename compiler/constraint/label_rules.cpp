#include "label_rules.hpp"

#include <algorithm>
#include <charconv>

#include "names.hpp"

namespace berth::constraint {
namespace {

constexpr std::size_t name_bytes = 63;
constexpr std::size_t subdomain_bytes = 253;

bool is_lower_or_digit(char character) {
  return (character >= 'a' && character <= 'z') || (character >= '0' && character <= '9');
}

bool is_letter_or_digit(char character) {
  return is_lower_or_digit(character) || (character >= 'A' && character <= 'Z');
}

// Plain characters, with `punctuation` allowed between the first and the last.
bool is_made_of(std::string_view text, bool (*is_plain)(char), std::string_view punctuation) {
  return !text.empty() && is_plain(text.front()) && is_plain(text.back()) &&
         std::ranges::all_of(text, [&](char character) {
           return is_plain(character) || punctuation.find(character) != std::string_view::npos;
         });
}

bool is_name(std::string_view text) {
  return text.size() <= name_bytes && is_made_of(text, is_letter_or_digit, "._-");
}

}  // namespace

bool is_label_key(std::string_view text) {
  const auto slash = text.find('/');
  if (slash == std::string_view::npos) return is_name(text);
  return is_dns_subdomain(text.substr(0, slash)) && is_name(text.substr(slash + 1));
}

bool is_label_value(std::string_view text) {
  return text.empty() || is_name(text);
}

bool is_dns_subdomain(std::string_view text) {
  if (text.size() > subdomain_bytes) return false;
  while (true) {
    const auto dot = text.find('.');
    if (!is_made_of(text.substr(0, dot), is_lower_or_digit, "-")) return false;
    if (dot == std::string_view::npos) return true;
    text.remove_prefix(dot + 1);
  }
}

std::optional<std::int64_t> label_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (!is_name(text) || error != std::errc() || end != text.data() + text.size()) return {};
  return number;
}

Term label_term(Subject subject, std::string_view key, Wanted wanted,
                std::vector<std::string> values) {
  Term term{.subject = subject, .name = std::string(canonical_key(key))};
  if (wanted == Wanted::absent) term.min = term.max = 0;
  term.values = std::move(values);
  normalise_values(term);
  return term;
}

Term label_comparison(Subject subject, std::string_view key, std::int64_t bound) {
  auto term = label_term(subject, key, Wanted::present);
  term.number = bound;
  return term;
}

}  // namespace berth::constraint
