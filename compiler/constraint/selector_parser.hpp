#pragma once

// Parses Kubernetes' label selectors, and validates them as its API server does.

#include "scanner.hpp"
#include "tree.hpp"

namespace berth::constraint {

// Reads a selector of containers, "[app=web,!canary]", which comes next. A bare word may be a tag.
std::vector<Requirement> parse_bracketed_selector(Scanner& scanner);

// Text that opens with '{' is the JSON of a LabelSelector or of {"nodeSelectorTerms": [...]}. Any
// other is a selector string, as "tier in (cache), !legacy". A blank one matches everything.
Tree parse_selector(std::string_view text);

// Returns the text to store for a selector which parses. JSON is as an operation would deliver it.
std::string stored_selector(std::string_view text);

}  // namespace berth::constraint
