#pragma once

// The parts of a document that only a table can decide.

#include <string_view>

#include "roles/role_groups.hpp"
#include "store/snapshot.hpp"

namespace berth::roles {

// Turns affinities into constraints, and qualifies the roles whose names two clusters share. A role
// that has instances keeps the name that they have, whichever clusters come and go beside it.
Document settled(const store::Snapshot& view, std::string_view app, Document document);

}  // namespace berth::roles
