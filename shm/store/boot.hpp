#pragma once

// Whether a table's file has been in this kernel's memory since it was made. One that has not may
// have been cut off in mid-write by a loss of power.
//
// The boot id alone does not say: some containers have their own, and some have none.

#include "layout.hpp"
#include "system.hpp"

namespace berth::store {

// Fills in what is_of_this_boot goes by, for a new file.
void note_this_boot(Identity& identity, const Descriptor& file);

bool is_of_this_boot(const Identity& identity, const Descriptor& file);

// Tells other processes, for as long as `file` is open or mapped, that it is of this boot.
void vouch_for(const Descriptor& file);

}  // namespace berth::store
