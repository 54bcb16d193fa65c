#pragma once

// This file stores constraints and partitions. A constraint is kept as canonical text, which the
// caller has validated.

#include <berth/cluster.hpp>

#include "table/layout.hpp"
#include "table/log/signals.hpp"

namespace berth::table {

// Both return whether the key was in use.
bool put_constraint(Transaction& transaction, const Constraint& constraint);
bool remove_constraint(Transaction& transaction, const Constraint& constraint);
void erase_constraint(Transaction& transaction, Ref<ConstraintRecord> record);

// Returns the global constraints, and then the application's, that bind a request with these sorted
// tags. The cost follows the tags, not the number of constraints. Adds the shelves that it looked
// for to `subjects`.
std::vector<Constraint> constraints_for(const Snapshot& view, std::string_view app,
                                        std::span<const std::string> tags,
                                        std::vector<PolicySubject>& subjects);
// Tells the audit whether constraints_for can find the constraint.
bool is_shelved(const Snapshot& view, const Constraint& constraint);
// Returns the constraints in order of key.
std::vector<Constraint> all_constraints(const Snapshot& view);

void put_partition(Transaction& transaction, const Partition& partition);
bool is_declared_partition(const Snapshot& view, std::string_view name);
// Returns the partitions in order of name.
std::vector<Partition> all_partitions(const Snapshot& view);

}  // namespace berth::table
