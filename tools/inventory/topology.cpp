// Reads tables of words. Most say which rack each host is in: Hadoop's table, a rack script's three
// columns, Ambari's topology_mappings.data, and Cloudera's topology.map, which is XML.

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <set>

#include "readers.hpp"
#include "xml.hpp"

namespace berth::inventory {
namespace {

// Returns the words before any that starts with '#'.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (line = trimmed(line); !line.empty() && !line.starts_with('#');) {
    std::string_view word = line.substr(0, line.find_first_of(" \t"));
    word = word.substr(0, word.find("\u00a0"));
    words.emplace_back(trimmed(word));
    line = trimmed(line.substr(word.size()));
  }
  return words;
}

// ---- What `kubectl get nodes --show-labels` prints, with `-o wide` or `--no-headers` too

// A status may have several parts, as in "Ready,SchedulingDisabled".
bool is_status(std::string_view word) {
  const std::string_view health = word.substr(0, word.find(','));
  return health == "Ready" || health == "NotReady" || health == "Unknown";
}

bool is_heading(const std::vector<std::string>& words) {
  return words.size() >= 2 && words[0] == "NAME" && words[1] == "STATUS";
}

// Text that was copied from a terminal often has the command too.
bool is_prompt(const std::vector<std::string>& words) {
  return std::ranges::count(words, "kubectl") > 0;
}

Labels read_label_list(std::string_view text) {
  Labels labels;
  while (!text.empty() && text != "<none>") {
    const std::string_view pair = text.substr(0, text.find(','));
    const std::size_t equals = pair.find('=');
    if (equals == std::string_view::npos)
      refuse("expected labels as KEY=VALUE in the last column, not " + quote(pair),
             ErrorCode::syntax);
    labels.emplace(checked_name(std::string(pair.substr(0, equals))),
                   checked_value(std::string(pair.substr(equals + 1))));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
  }
  return labels;
}

// `-L` heads a column with only the end of a label's key, in capitals, so the key is not known.
void warn_of_label_columns(const std::vector<std::string>& headings, Inventory& inventory) {
  constexpr std::array wide{"INTERNAL-IP", "EXTERNAL-IP", "OS-IMAGE", "KERNEL-VERSION",
                            "CONTAINER-RUNTIME"};
  for (std::size_t at = 5; at < headings.size(); ++at) {
    if (std::ranges::count(wide, headings[at]) > 0) continue;
    inventory.warnings.push_back("the column " + quote(headings[at]) +
                                 " is not loaded, since -L hides a label's key: use --show-labels");
  }
}

// The table shows no taints, so a node that is not ready is cordoned. Where kubectl lists several
// kinds, it prints node/NAME.
NodeUpdate read_row(const std::vector<std::string>& words, bool has_labels,
                    const KubernetesOptions& options) {
  if (words.size() < 2 || !is_status(words[1])) {
    refuse("expected a node's name and status. If a line was wrapped, join it again",
           ErrorCode::syntax);
  }
  NodeUpdate update{.name = checked_name(words[0].substr(words[0].starts_with("node/") ? 5 : 0)),
                    .schedulable = words[1] == "Ready"};
  if (!has_labels && words.back().find('=') == std::string::npos) return update;
  update.labels = read_label_list(words.back());
  const auto rack = update.labels->find(options.rack_label);
  if (rack != update.labels->end() && !rack->second.empty()) update.rack = rack->second;
  return update;
}

bool is_kubectl_table(std::string_view text) {
  while (!text.empty()) {
    const auto words = words_of(take_line(text));
    if (!words.empty() && !is_prompt(words))
      return is_heading(words) || (words.size() >= 5 && is_status(words[1]));
  }
  return false;
}

Inventory read_kubectl_table(std::string_view text, const KubernetesOptions& options) {
  Inventory inventory{
      .warnings = {"kubectl's table shows no capacity and no taints: '-o json' has them"}};
  std::optional<bool> has_labels;
  for (std::size_t line = 1; !text.empty(); ++line) {
    const auto words = words_of(take_line(text));
    if (words.empty() || (!has_labels && is_prompt(words))) continue;
    if (is_heading(words)) {
      has_labels = words.back() == "LABELS";
      if (!*has_labels) warn_of_label_columns(words, inventory);
      continue;
    }
    if (!has_labels) has_labels = words.back().find('=') != std::string::npos;
    inventory.nodes.push_back(
        {document::within(line, [&] { return read_row(words, *has_labels, options); }), line});
  }
  return inventory;
}

// ---- Hosts and their racks

bool is_address(const std::string& host) {
  in6_addr room{};
  return inet_pton(AF_INET, host.c_str(), &room) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &room) == 1;
}

// Beside an address, any further words are names of the same host, as in /etc/hosts.
NodeUpdate read_mapping(const std::vector<std::string>& words) {
  const std::span hosts(words.begin(), words.end() - 1);
  const auto name = std::ranges::find_if_not(hosts, is_address);
  const auto is_rack = [](const std::string& word) { return word.starts_with('/'); };
  const bool is_one_host =
      hosts.size() == 1 || (std::ranges::any_of(hosts, is_address) && name != hosts.end());
  if (!is_one_host || std::ranges::any_of(hosts.subspan(1), is_rack)) {
    refuse(fmt::format("expected a host and its rack, or an address, a host and a rack, but found "
                       "{} word(s); if this is not a Hadoop topology table, give --format",
                       words.size()),
           ErrorCode::syntax);
  }
  return {.name = checked_name(name == hosts.end() ? hosts[0] : *name),
          .rack = checked_name(words.back())};
}

// A rack script may add the slash itself, and then no rack has one. The slash is also what tells a
// mapping from a title or from swapped columns, so a rack without it needs a host that looks real.
void add_slashes(Inventory& inventory) {
  const auto has_slash = [](const Entry& each) { return each.update.rack->starts_with('/'); };
  const bool has_slashes = std::ranges::any_of(inventory.nodes, has_slash);
  std::set<std::string> likely_racks;
  for (const auto& [update, line] : inventory.nodes) {
    if (!has_slashes && update.name.find_first_of(".0123456789") != std::string::npos &&
        !update.name.starts_with('/') && update.rack->find_first_of(".:=") == std::string::npos) {
      likely_racks.insert(*update.rack);
    }
  }
  for (Entry& each : inventory.nodes) {
    if (has_slash(each)) continue;
    if (!likely_racks.contains(*each.update.rack)) {
      refuse_line(each.line, "expected a host and its rack, but " + quote(*each.update.rack) +
                                 " does not start with '/'");
    }
    each.update.rack = checked_name('/' + *each.update.rack);
  }
  if (likely_racks.empty()) return;
  inventory.warnings.push_back("no rack starts with '/', so each is given one, as in " +
                               quote(*inventory.nodes.front().update.rack));
}

// Hadoop looks a host up by whatever it is called, so tables list `w1` beside `w1.example.com`.
void drop_short_names(Inventory& inventory) {
  std::set<std::pair<std::string, std::string>> shortened;
  for (const auto& [update, line] : inventory.nodes) {
    const std::size_t dot = update.name.find('.');
    if (dot == std::string::npos || is_address(update.name)) continue;
    shortened.emplace(update.name.substr(0, dot), *update.rack);
  }
  const auto dropped = std::erase_if(inventory.nodes, [&](const Entry& each) {
    return shortened.contains({each.update.name, *each.update.rack});
  });
  if (dropped == 0) return;
  inventory.warnings.emplace_back("hosts are listed by short and by full name: the full one stays");
}

// Ambari and Cloudera always list a host by name and by address, and do not say which address is
// whose. In a rack that has more addresses than names, some host has no name, and all must stay.
// Any other table is taken to do the same if the counts agree in every rack, for two hosts or more.
void drop_addresses(Inventory& inventory, bool lists_both) {
  struct Tally {
    std::size_t names = 0;
    std::size_t addresses = 0;
  };
  std::map<std::string, Tally> racks;
  for (const auto& [update, line] : inventory.nodes) {
    ++(is_address(update.name) ? racks[*update.rack].addresses : racks[*update.rack].names);
  }
  const auto is_even = [](const auto& rack) { return rack.second.names == rack.second.addresses; };
  if (!lists_both && inventory.nodes.size() > 2 && std::ranges::all_of(racks, is_even)) {
    lists_both = true;
    inventory.warnings.emplace_back(
        "every rack has as many addresses as names, so they are taken for the same hosts");
  }
  const auto keeps_addresses = [&](const Tally& tally) {
    return tally.addresses > (lists_both ? tally.names : 0);
  };
  std::erase_if(inventory.nodes, [&](const Entry& each) {
    return is_address(each.update.name) && !keeps_addresses(racks[*each.update.rack]);
  });
  for (const auto& [rack, tally] : racks) {
    if (tally.names == 0 || !keeps_addresses(tally)) continue;
    inventory.warnings.push_back(
        fmt::format("rack {} has {}, so each is a node, and a host may be there twice", quote(rack),
                    lists_both ? "more addresses than names" : "both addresses and names"));
  }
}

void add_mapping(Inventory& inventory, std::size_t line, const std::vector<std::string>& words) {
  inventory.nodes.push_back({document::within(line, [&] { return read_mapping(words); }), line});
}

Inventory read_cloudera(std::string_view text) {
  document::Element root;
  try {
    root = document::read_xml(text);
  } catch (const document::XmlError& error) {
    refuse_line(error.line, error.what(), error.code());
  }
  if (root.tag != "topology")
    refuse_line(root.line, "expected Cloudera's <topology>, not " + quote(root.tag));
  Inventory inventory;
  for (const document::Element& node : root.children) {
    if (node.tag != "node") refuse_line(node.line, "expected a <node>, not " + quote(node.tag));
    add_mapping(inventory, node.line,
                {std::string(trimmed(node.attribute("name"))),
                 std::string(trimmed(node.attribute("rack")))});
  }
  add_slashes(inventory);
  drop_short_names(inventory);
  drop_addresses(inventory, true);
  return inventory;
}

}  // namespace

Inventory read_topology(std::string_view text, const KubernetesOptions& options) {
  if (is_kubectl_table(text)) return read_kubectl_table(text, options);
  if (trimmed(text).starts_with('<')) return read_cloudera(text);
  Inventory inventory;
  bool is_ambaris = false;
  bool has_columns = false;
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
                           lower_case(words.back()) == "rack" && !is_address(words[0]);
    if (is_header) continue;
    add_mapping(inventory, line, words);
    has_columns = has_columns || words.size() > 2;
  }
  add_slashes(inventory);
  drop_short_names(inventory);
  // Where a line pairs a name with its address, an address on its own line is another host.
  if (!has_columns) drop_addresses(inventory, is_ambaris);
  return inventory;
}

}  // namespace berth::inventory
