#include "text.hpp"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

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

constexpr std::size_t unlike = 100;

// Characters added, dropped, changed, or swapped with a neighbour.
std::size_t slips_between(std::string_view left, std::string_view right) {
  std::array<std::vector<std::size_t>, 3> rows;
  rows.fill(std::vector<std::size_t>(right.size() + 1));
  auto& [older, old, row] = rows;
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= left.size(); ++i) {
    std::ranges::rotate(rows, rows.begin() + 1);
    row[0] = i;
    for (std::size_t j = 1; j <= right.size(); ++j) {
      row[j] = std::min(
          {old[j] + 1, row[j - 1] + 1, old[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1)});
      const bool is_swap =
          i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1];
      if (is_swap) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

// People also leave out a prefix, as of "nvidia.com/gpu", or stop short: "mem".
std::size_t unlikeness(std::string_view typed, std::string_view known) {
  const std::size_t most_slips = std::min<std::size_t>(typed.size() / 3, 2);
  const std::string_view bare = known.substr(known.rfind('/') + 1);
  std::size_t least = unlike;
  for (const std::string_view form : {known, bare}) {
    if (std::max(form.size(), typed.size()) - std::min(form.size(), typed.size()) > most_slips)
      continue;
    if (const std::size_t slips = slips_between(typed, form); slips <= most_slips)
      least = std::min(least, slips);
  }
  const bool stops_short = std::min(typed.size(), bare.size()) >= 3 &&
                           (bare.starts_with(typed) || typed.starts_with(bare));
  return stops_short ? std::min<std::size_t>(least, 2) : least;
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

void refuse(const std::string& why, ErrorCode code) {
  throw Error(code, why);
}

std::string printable(std::string_view text, std::string_view kept) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    if (is_plain(character) || character == kept) {
      shown += character;
      continue;
    }
    for (const unsigned char byte : character) shown += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
  }
  return shown;
}

std::string quote(std::string_view text) {
  std::size_t shown = std::min<std::size_t>(text.size(), 120);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xc0) == 0x80) --shown;
  return printable(text.substr(0, shown)).insert(0, 1, '\'') + (shown < text.size() ? "...'" : "'");
}

std::string did_you_mean(std::string_view name, std::span<const std::string> known) {
  const std::string typed = lower_case(name);
  std::pair<std::size_t, std::string_view> best(unlike, "");
  for (const std::string& each : known)
    best = std::min(best, {unlikeness(typed, lower_case(each)), each});
  return best.first == unlike ? "" : ": did you mean " + quote(best.second) + '?';
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

}  // namespace berth
