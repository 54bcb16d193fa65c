// Which rack each host is in: Hadoop's table, a rack script's three columns, Ambari's
// topology_mappings.data and Cloudera's topology.map.

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "readers.hpp"
#include "xml.hpp"

namespace berth::inventory {
namespace {

bool is_address(const std::string& host) {
  in6_addr room{};
  return inet_pton(AF_INET, host.c_str(), &room) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &room) == 1;
}

// Hadoop demands the slash too, and it tells a mapping from a title or from swapped columns.
NodeUpdate mapping(const std::string& host, const std::string& rack) {
  if (!rack.starts_with('/')) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("rack {} does not start with '/'", quote(rack)));
  }
  return {.name = checked_name(host), .rack = checked_name(rack)};
}

// Beside an address, any further words are names of the same host, as in /etc/hosts.
NodeUpdate read_mapping(const std::vector<std::string>& words) {
  const std::span hosts(words.begin(), words.end() - 1);
  const auto name = std::ranges::find_if_not(hosts, is_address);
  const bool is_one_host =
      hosts.size() == 1 || (std::ranges::any_of(hosts, is_address) && name != hosts.end());
  if (!is_one_host || std::ranges::any_of(hosts.subspan(1),
                                          [](const auto& word) { return word.starts_with('/'); })) {
    throw Error(ErrorCode::syntax,
                fmt::format("expected a host and its rack, or an address, a host and a rack, but "
                            "found {} word(s); if this is not a "
                            "Hadoop topology table, give --format",
                            words.size()));
  }
  return mapping(name == hosts.end() ? hosts[0] : *name, words.back());
}

// Ambari and Cloudera list each host twice, and do not say which address is whose. In a rack that
// has more addresses than names, some host has no name, and all must stay.
void drop_addresses(Inventory& inventory) {
  std::map<std::string, std::ptrdiff_t> spare_names;
  for (const auto& [update, line] : inventory.nodes)
    spare_names[*update.rack] += is_address(update.name) ? -1 : 1;
  std::erase_if(inventory.nodes, [&](const Entry& each) {
    return is_address(each.update.name) && spare_names[*each.update.rack] >= 0;
  });
  for (const auto& [update, line] : inventory.nodes) {
    if (is_address(update.name) || std::exchange(spare_names[*update.rack], 0) >= 0) continue;
    inventory.warnings.push_back(fmt::format(
        "rack {} has more addresses than names, so each is a node, and a host may be there twice",
        quote(*update.rack)));
  }
}

void add_mapping(Inventory& inventory, std::size_t line, const std::vector<std::string>& words) {
  const auto place = [&] { return fmt::format("line {}", line); };
  inventory.nodes.push_back({document::located(place, [&] { return read_mapping(words); }), line});
}

Inventory read_cloudera(std::string_view text) {
  document::Element root;
  try {
    root = document::read_xml(text);
  } catch (const document::XmlError& error) {
    document::refuse_line(error.line, error.what(), error.code());
  }
  if (root.tag != "topology")
    document::refuse_line(root.line, "expected Cloudera's <topology>, not " + quote(root.tag));
  Inventory inventory;
  for (const document::Element& node : root.children) {
    if (node.tag != "node")
      document::refuse_line(node.line, "expected a <node>, not " + quote(node.tag));
    add_mapping(inventory, node.line,
                {std::string(trimmed(node.attribute("name"))),
                 std::string(trimmed(node.attribute("rack")))});
  }
  drop_addresses(inventory);
  return inventory;
}

}  // namespace

std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (line = trimmed(line); !line.empty() && !line.starts_with('#');) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    words.emplace_back(trimmed(word));
    line = trimmed(line.substr(word.size()));
  }
  return words;
}

Inventory read_topology(std::string_view text) {
  if (trimmed(text).starts_with('<')) return read_cloudera(text);
  Inventory inventory;
  bool is_ambaris = false;
  for (std::size_t line = 1; !text.empty(); ++line) {
    std::string row(take_line(text));
    auto words = words_of(row);
    if (words.empty()) continue;
    if (inventory.nodes.empty() && words[0] == "[network_topology]") {
      is_ambaris = true;
      continue;
    }
    if (const auto equals = row.find('=');
        equals != std::string::npos && (is_ambaris || words.size() == 1)) {
      words = words_of(row.replace(equals, 1, " "));
      if (words.empty()) words = {"="};
    }
    const bool is_header = inventory.nodes.empty() && words.size() <= 3 && words.size() >= 2 &&
                           lower_case(words.back()) == "rack";
    if (!is_header) add_mapping(inventory, line, words);
  }
  if (is_ambaris) drop_addresses(inventory);
  return inventory;
}

}  // namespace berth::inventory
