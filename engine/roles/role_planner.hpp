#pragma once

// The planner finds the changes that make a table agree with a role-group document.

#include <berth/role_plan.hpp>

#include <string_view>

#include "roles/role_groups.hpp"
#include "table/shared_table.hpp"

namespace berth::roles {

RolePlan plan(const table::SharedTable& table, const Document& document, std::string_view app);

// If the table changes after the planning, seats that are still right are kept.
RolePlan apply(table::SharedTable& table, const Document& document, std::string_view app);

}  // namespace berth::roles
