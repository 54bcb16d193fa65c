// The table of Hadoop's TableMapping: a host and its rack on each line, and comments after '#'.

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "document.hpp"
#include "readers.hpp"

namespace berth::inventory {
namespace {

std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (line = trimmed(line); !line.empty() && !line.starts_with('#');) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    words.emplace_back(trimmed(word));
    line = trimmed(line.substr(word.size()));
  }
  return words;
}

NodeUpdate read_mapping(const std::vector<std::string>& words) {
  if (words.size() != 2) {
    throw Error(ErrorCode::syntax,
                fmt::format("expected a host and its rack, but found {} word(s); if this is not a "
                            "Hadoop topology table, give --format",
                            words.size()));
  }
  // Hadoop demands it too, and it tells a mapping from a title or from swapped columns.
  if (!words[1].starts_with('/')) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("rack {} does not start with '/'", document::shown(words[1])));
  }
  return {.name = checked_name(words[0]), .rack = checked_name(words[1])};
}

}  // namespace

Inventory read_topology(std::string_view text) {
  Inventory inventory;
  for (std::size_t line = 1; !text.empty(); ++line) {
    const auto words = words_of(take_line(text));
    const bool header =
        inventory.nodes.empty() && words.size() == 2 && lower_case(words[1]) == "rack";
    if (words.empty() || header) continue;
    const auto place = [&] { return fmt::format("line {}", line); };
    inventory.nodes.push_back(
        {document::located(place, [&] { return read_mapping(words); }), line});
  }
  return inventory;
}

}  // namespace berth::inventory
