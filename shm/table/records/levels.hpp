#pragma once

// A level stays in the table while a rule names it. Stored rules name a scope as text, and writers
// keep no count of them: a level is removed so seldom that the rules can be searched then.

#include <string_view>

#include "table/layout.hpp"

namespace berth::table {

// Returns whether a container, a stored constraint, a resource request or a job names the scope.
bool is_scope_named(const Snapshot& view, std::string_view scope);

}  // namespace berth::table
