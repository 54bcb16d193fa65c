#pragma once

// Between the table's guards and the terms of a tree.

#include <string>
#include <string_view>

#include "constraint/tree.hpp"
#include "table/guards.hpp"

namespace berth::engine {

using constraint::Term;
using constraint::Tree;

// Whether a resolved tag term would count the newcomer.
bool counts(const Term& term, const table::Newcomer& newcomer);

// Of a resolved term.
table::Guard as_guard(const Term& term);
// The containers that a guard limits.
Term guarded_count(const table::Guard& guard);
// Holds where no container of (`holders`, `app`) has the guard against one more.
Tree guard_tree(const table::Guard& guard, constraint::Namespace holders, std::string_view app);
// In such a tree, what counts the holders; and the guard, as it is stored.
const Term& holders_in(const Tree& tree);
table::Guard guard_in(const Tree& tree);
// The limit, as an expression.
std::string guard_text(const table::Guard& guard);

}  // namespace berth::engine
