#pragma once

// Kubernetes' label selectors, validated as its API server does.

#include <string_view>

#include "tree.hpp"

namespace berth::constraint {

// "tier in (cache), !legacy". A blank selector matches everything.
Tree parse_selector_string(std::string_view text);

// The JSON text of a LabelSelector or of {"nodeSelectorTerms": [...]}.
Tree parse_selector_json(std::string_view text);

// JSON if it opens with '{', and otherwise a selector string.
Tree parse_selector(std::string_view text);

}  // namespace berth::constraint
