// Reads what `kubectl get nodes --show-labels` prints, with `-o wide` or `--no-headers` too.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "document.hpp"
#include "readers.hpp"

namespace berth::inventory {
namespace {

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
      throw Error(ErrorCode::syntax,
                  "expected labels as KEY=VALUE in the last column, not " + quote(pair));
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
    throw Error(ErrorCode::syntax,
                "expected a node's name and status. If a line was wrapped, join it again");
  }
  NodeUpdate update{.name = checked_name(words[0].substr(words[0].starts_with("node/") ? 5 : 0)),
                    .schedulable = words[1] == "Ready"};
  if (!has_labels && words.back().find('=') == std::string::npos) return update;
  update.labels = read_label_list(words.back());
  if (const auto rack = update.labels->find(options.rack_label);
      rack != update.labels->end() && !rack->second.empty()) {
    update.rack = rack->second;
  }
  return update;
}

}  // namespace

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

}  // namespace berth::inventory
