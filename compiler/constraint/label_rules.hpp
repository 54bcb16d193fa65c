#pragma once

// What the string and the structured selectors share: Kubernetes' rules for labels, and the terms
// that test them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tree.hpp"

namespace berth::constraint {

bool is_label_key(std::string_view text);
bool is_label_value(std::string_view text);
bool is_dns_subdomain(std::string_view text);

// The first two rules in words, to follow "expected".
inline constexpr std::string_view a_label_key =
    "a label key (an optional lower-case domain and '/', then up to 63 letters, digits, '.', '_' "
    "or '-', with a letter or digit at each end)";
inline constexpr std::string_view a_label_value =
    "a label value (up to 63 letters, digits, '.', '_' or '-', with a letter or digit at each end)";

// The bound of a comparison: digits alone, within int64.
std::optional<std::int64_t> label_number(std::string_view text);

enum class Wanted : std::uint8_t { present, absent };

// A node-scope test of the kind `subject`, with no `number`.
Term label_term(Subject subject, std::string_view key, Wanted wanted,
                std::vector<std::string> values = {});

// `subject` is label_above or label_below.
Term label_comparison(Subject subject, std::string_view key, std::int64_t bound);

}  // namespace berth::constraint
