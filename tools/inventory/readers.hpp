#pragma once

// Each format has a reader, which takes decoded text. The rest is what they share.

#include <fmt/core.h>

#include "document.hpp"
#include "input.hpp"
#include "inventory.hpp"

namespace berth::inventory {

using document::refuse_line;

Inventory read_kubernetes(std::string_view text, bool is_json, const KubernetesOptions& options);
Inventory read_delimited(std::string_view text, char usual_delimiter,
                         const DelimitedOptions& options);
// Also reads the table that `kubectl get nodes` prints, which is saved under the same extensions.
Inventory read_topology(std::string_view text, const KubernetesOptions& options);

// Throws if the text is one of the files that people mistake for an inventory or a saved cluster.
void refuse_other_formats(std::string_view text);

// These return `text` if the table would take it as a name or key, or as a label's value.
std::string checked_name(const std::string& text);
std::string checked_value(const std::string& text);

// Returns the text without the blanks at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);
// Whether the text is one of the words, in any letter case.
bool is_among(std::string_view text, const std::vector<std::string>& words);
// Removes the first line from `text`, and returns it with its line break.
std::string_view take_line(std::string_view& text);

// ---- The objects in a file, as kubectl reads them. `berth kube` uses these too.

// `kind` is the object's own, or else that of its typed list, or else empty.
using ObjectVisitor = std::function<void(const std::string& kind, const document::Field& object)>;

// The text has objects and lists of them, in one document or several. Returns the warnings.
std::vector<std::string> for_each_object(std::string_view text, bool is_json,
                                         const ObjectVisitor& visit);

// YAML may start with a brace too, but a bare word or a comment follows it.
bool looks_like_json(std::string_view text);

// `kubectl cluster-info dump` prints containers' logs between its lists, and a log may hold any
// bytes. This leaves only their line breaks, so that messages still name the right lines.
void cut_logs(std::string& text);

}  // namespace berth::inventory
