#pragma once

// Only a broad term has a count column: one with too many containers to gather for each query.
// Answers are the same with it and without it.
//
// A write that takes a term across the threshold only puts it under review. After the commit its
// writer builds or drops the column, in steps whose progress is in Root::column_work. A column is
// out of its term's reach meanwhile, so readers and drafts pay the work no heed; a real writer
// finishes it before it changes anything.

#include <cstdint>
#include <map>

#include "layout.hpp"

namespace berth::table {

// The members from which a term is broad. A column takes a little over a byte for each slot, so
// this keeps it to some ten bytes a member. The largest clusters spend more, since a scheduler has
// room for few censuses of their size, and takes milliseconds to count one afresh. A column goes at
// a quarter of this.
std::uint32_t broad_from(const Snapshot& view);

// `sign` is 1 for a new member, and -1 for one that leaves. `broad` is broad_from().
void count_in_term(Transaction& transaction, Ref<TermRecord> term, const Location& location,
                   int sign, std::uint32_t broad);
void prefetch_column(const Snapshot& view, Ref<TermRecord> term, const Location& location);

// For a term that has no members, and is about to go.
void forget_column(Transaction& transaction, Ref<TermRecord> term);

// What the containers on one node add to the terms' columns, by Ref::word.
using TermTally = std::map<std::uint32_t, std::int64_t>;
TermTally term_tally(const Snapshot& view, Ref<NodeRecord> node);
void add_tally(Transaction& transaction, const TermTally& tally, const Location& location,
               int sign);

inline bool has_column_work(const Snapshot& view) {
  const ColumnWork work = view.get(root[&Root::column_work]);
  return work.first_under_review || work.column;
}

// Does a small piece of it.
void advance_column_work(Transaction& transaction);
// After a piece failed. The term does without a column until it has twice the members.
void give_up_column(Transaction& transaction);

}  // namespace berth::table
