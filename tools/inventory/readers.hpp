#pragma once

// One reader a format, and what they share. Each takes decoded text.

#include <string>
#include <string_view>
#include <vector>

#include "inventory.hpp"

namespace berth::inventory {

Inventory read_kubernetes(std::string_view text, bool is_json, const KubernetesOptions& options);
Inventory read_delimited(std::string_view text, char usual_delimiter,
                         const DelimitedOptions& options);
Inventory read_topology(std::string_view text);
bool is_kubectl_table(std::string_view text);
Inventory read_kubectl_table(std::string_view text, const KubernetesOptions& options);

// Throws if the text is one of the files that people mistake for an inventory or a saved cluster.
void refuse_other_formats(std::string_view text);

// These return `text` if the table would take it as a name or key, or as a label's value.
std::string checked_name(const std::string& text);
std::string checked_value(const std::string& text);

// Without the blanks at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);
// Up to any that starts with '#'.
std::vector<std::string> words_of(std::string_view line);
// Removes the first line from `text`, and returns it with its line break.
std::string_view take_line(std::string_view& text);

}  // namespace berth::inventory
