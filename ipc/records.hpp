#pragma once

// All that can change a later answer is in a record. One table of the kinds of record drives the
// dump, the feed and the rebuild.

#include "table/formats/formats.hpp"

namespace berth::inline BERTH_ABI {

// Gives all that a table holds, as the changes that would make it from an empty one, in an order
// that its history has no part in. Work that is part-way shows as readers see it. This takes long,
// so give it a HeapCopy's view.
table::Remainder for_each_record(const store::Snapshot& view, const table::VisitRecord& visit);

// Makes the change again, by the same code that first made it.
void restore(store::Transaction& transaction, const table::Change& change);

// Adds the JSON operations that make the change. A dump's are for an empty table. A feed's also
// clear what the record had before, and ask for short replies.
enum class Audience : std::uint8_t { dump, feed };
void add_operations(const table::Change& change, Audience audience,
                    std::vector<std::string>& lines);

}  // namespace berth::inline BERTH_ABI
