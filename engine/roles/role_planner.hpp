#pragma once

// The planner finds the changes that make a table agree with a role-group document.

#include <berth/role_plan.hpp>

#include "roles/role_groups.hpp"
#include "table/shared_table.hpp"

namespace berth::roles {

// Turns affinities into constraints, and qualifies the roles whose names two clusters share. A role
// that has instances keeps the name that they have, whichever clusters come and go beside it.
Document settled(const store::Snapshot& view, std::string_view app, Document document);

RolePlan plan(const table::SharedTable& table, const Document& document, std::string_view app);

// If the table changes after the planning, seats that are still right are kept.
RolePlan apply(table::SharedTable& table, const Document& document, std::string_view app);

}  // namespace berth::roles
