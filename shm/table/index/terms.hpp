#pragma once

// A term is one thing that containers can have: an application, a tag, a label, a guard. It lists
// the classes that have it, counts their members, and goes with the last.
//
// Terms that are searched together stand on one shelf: the values of a label's key, or the guards
// that a newcomer finds by one of its anchors.

#include "shelves.hpp"

namespace berth::table {

// A term's key starts with its kind.
enum class TermKind : char {
  any = '*',  // Every container has this term.
  app = 'a',
  tag = 't',
  label = 'l',  // The label's key, a NUL and the value follow. Its shelf's key ends at the NUL.
  guard = 'g',  // see guards.hpp
};

// Views a one-character enumerator as text, for use in a key.
template <class Mark>
std::string_view mark_of(const Mark& mark) {
  static_assert(sizeof mark == 1);
  return {reinterpret_cast<const char*>(&mark), 1};
}
inline constexpr std::string_view nul("\0", 1);

std::string term_key(TermKind kind, std::string_view name = {});

inline TermKind kind_of_term(std::string_view key) {
  return static_cast<TermKind>(key.at(0));
}

// Returns the bits that a term sets in Posting::signature.
inline std::uint32_t signature_of(store::Key term) {
  if (kind_of_term(term.text) == TermKind::any) return 0;
  return (1U << (term.hash >> 27)) | (1U << ((term.hash >> 22) % 32));
}

inline constexpr auto term_shelves = shelves_at<TermRecord, &Root::term_shelves>;

// Returns the keys of the shelves on which the term may stand. Only labels and guards have any.
std::vector<std::string> shelves_for_term(std::string_view key);

// Returns the classes that have the term, which need not exist.
std::vector<Ref<ClassRecord>> classes_with(const Snapshot& view, store::Key term);

// Finds the term or makes it. The caller posts a class on a new one in the same transaction.
Ref<TermRecord> open_term(Transaction& transaction, store::Key key);
// The class must have no members. The term is erased with its last class.
void unpost_class(Transaction& transaction, TermLink link);

// Only a broad term has a count column: one with too many containers to gather for each query.
// Answers are the same with it and without it.
//
// A write that takes a term across the threshold only puts it under review. After the commit its
// writer builds or drops the column, in steps whose progress is in Root::column_work. A column is
// out of its term's reach meanwhile, so readers and drafts pay the work no heed; a real writer
// finishes it before it changes anything.

// Returns the number of members at which a term becomes broad. A column takes a little over a byte
// for each slot, so this keeps it to some ten bytes a member. The largest clusters spend more,
// since a scheduler has room for few censuses of their size, and takes milliseconds to count one
// afresh. A column is dropped below a quarter of this number.
std::uint32_t broad_from(const Snapshot& view);

// `sign` is 1 for a new member, and -1 for one that leaves. `broad` is broad_from().
void count_in_term(Transaction& transaction, Ref<TermRecord> term, const Location& location,
                   int sign, std::uint32_t broad);
void prefetch_column(const Snapshot& view, Ref<TermRecord> term, const Location& location);

// A tally is what the containers on one node add to each term's column, keyed by its Ref::word.
using TermTally = std::map<std::uint32_t, std::int64_t>;
TermTally term_tally(const Snapshot& view, Ref<NodeRecord> node);
void add_tally(Transaction& transaction, const TermTally& tally, const Location& location,
               int sign);

inline bool has_column_work(const Snapshot& view) {
  const ColumnWork work = view.get(column_work);
  return work.first_under_review || work.column;
}

// Does one small step of building or dropping a column.
void advance_column_work(Transaction& transaction);
// Call this after a step has failed. The term does without a column until it has twice the members.
void give_up_column(Transaction& transaction);

}  // namespace berth::table
