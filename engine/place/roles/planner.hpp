#pragma once

// From a role-group document and a table to the changes that make them agree.

#include <berth/role_plan.hpp>

#include <string_view>

#include "roles/role_groups.hpp"
#include "table/shared_table.hpp"

namespace berth::roles {

RolePlan plan(const table::SharedTable& table, const Document& document, std::string_view app);

// Plans on a snapshot and commits under the lock. If the table has changed in between, the seats
// are checked again there; if they are no longer right, it plans afresh, in the end under the lock.
RolePlan apply(table::SharedTable& table, const Document& document, std::string_view app);

}  // namespace berth::roles
