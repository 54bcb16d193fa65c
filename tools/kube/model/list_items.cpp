#include "list_items.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "json_reader.hpp"

namespace berth::kube {
namespace {

constexpr std::string_view blanks = " \t\n";
// A Pod or a Node may have no kind.
constexpr std::array numerous_kinds{"", "Pod", "Node", "PersistentVolume", "PersistentVolumeClaim"};

constexpr auto is_special = [] {
  std::array<bool, 256> table{};
  for (const unsigned char each : std::string_view("{}[]\\")) table[each] = true;
  return table;
}();

// Returns the offset of the next bracket or brace that is in no string, or else the text's size.
std::size_t next_bracket(std::string_view text, std::size_t at) {
  for (bool in_string = false; at < text.size(); ++at) {
    const char each = text[at];
    in_string = in_string != (each == '"');
    if (!is_special[static_cast<unsigned char>(each)]) continue;
    if (each == '\\') {
      ++at;
    } else if (!in_string) {
      return at;
    }
  }
  return text.size();
}

// To kubectl, the last of a repeated key counts, and 1.0 is a whole number. `keys` is scratch
// space.
bool is_unambiguous(simdjson::dom::element value, std::vector<std::string_view>& keys) {
  if (simdjson::dom::array list; value.get(list) == simdjson::SUCCESS) {
    for (const simdjson::dom::element item : list) {
      if (!is_unambiguous(item, keys)) return false;
    }
  } else if (simdjson::dom::object object; value.get(object) == simdjson::SUCCESS) {
    const auto first = static_cast<std::ptrdiff_t>(keys.size());
    for (const auto [key, member] : object) {
      if (!is_unambiguous(member, keys)) return false;
      keys.push_back(key);
    }
    const auto by_size = [](std::string_view key) { return std::pair(key.size(), key); };
    std::ranges::sort(keys.begin() + first, keys.end(), {}, by_size);
    if (std::adjacent_find(keys.begin() + first, keys.end()) != keys.end()) return false;
    keys.resize(first);
  }
  return value.type() != simdjson::dom::element_type::DOUBLE;
}

// `opening` is a document up to a list in it. Returns nothing unless that list is its `items`, and
// then the kind that they have if the document is a typed list.
std::optional<std::string> kind_of_items(std::string_view opening, simdjson::dom::parser& parser) {
  const std::string_view key = opening.substr(0, opening.find_last_not_of(" \t\n:") + 1);
  simdjson::dom::element list;
  if (!key.ends_with("\"items\"") ||
      parser.parse(std::string(opening) + "[]}").get(list) != simdjson::SUCCESS ||
      !list["items"].is_array()) {
    return std::nullopt;
  }
  std::string_view kind;
  if (list["kind"].get(kind) != simdjson::SUCCESS || !kind.ends_with("List")) return "";
  return std::string(kind.substr(0, kind.size() - 4));
}

}  // namespace

std::string take_list_items(std::string_view text, const ItemVisitor& visit) {
  simdjson::dom::parser parser;
  std::vector<std::string_view> keys;
  std::optional<std::string> usual_kind;
  std::string rest;
  std::size_t copied = 0;
  const auto take = [&](std::size_t start, std::string_view item) {
    simdjson::dom::element root;
    if (parser.parse(item.data(), item.size()).get(root) != simdjson::SUCCESS) return;
    std::string_view kind = *usual_kind;
    if (root["kind"].get(kind) == simdjson::INCORRECT_TYPE ||
        root["items"].error() == simdjson::SUCCESS)
      return;
    keys.clear();
    if (std::ranges::count(numerous_kinds, kind) == 0 || !is_unambiguous(root, keys)) return;
    visit(std::string(kind), {root, "body", JsonValue::Manner::kubernetes}, start);
    const std::size_t comma = text.find_first_not_of(blanks, copied);
    const bool continues_run =
        text[comma] == ',' && text.find_first_not_of(blanks, comma + 1) == start;
    if (!continues_run) rest.append(text, copied, start - copied).append("null");
    const std::size_t from = continues_run ? copied : start;
    copied = start + item.size();
    rest.append(std::ranges::count(text.substr(from, copied - from), '\n'), '\n');
  };
  std::array<std::size_t, 3> starts{};  // These are of the document, the list and the item.
  std::size_t depth = 0;
  for (std::size_t at = 0; (at = next_bracket(text, at)) < text.size(); ++at) {
    if (text[at] == '{' || text[at] == '[') {
      if (depth == 1) usual_kind = kind_of_items(text.substr(starts[0], at - starts[0]), parser);
      if (depth < starts.size()) starts[depth] = at;
      ++depth;
    } else if (depth > 0) {
      --depth;
      if (depth == 2 && usual_kind && text[starts[1]] == '[')
        take(starts[2], text.substr(starts[2], at + 1 - starts[2]));
    }
  }
  return rest.append(text, copied);
}

}  // namespace berth::kube
