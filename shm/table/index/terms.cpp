#include "terms.hpp"

#include "cells.hpp"
#include "guards.hpp"
#include "table/log/signals.hpp"
#include "text.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

bool wants_change(const TermRecord& term, std::uint32_t broad) {
  return term.column ? term.members < broad / 4 : term.members >= std::max(broad, term.retry_from);
}

void end_review(Transaction& transaction, Ref<TermRecord> term, std::uint32_t retry_from = 0) {
  terms_under_review().remove(transaction, term);
  transaction.set(term[&TermRecord::retry_from], retry_from);
}

void set_column(Transaction& transaction, Ref<TermRecord> term, Ref<TermColumn> column) {
  transaction.set(term[&TermRecord::column], column);
  transaction.add(root[&Root::term_columns], column ? 1 : -1);
}

void start_dropping(Transaction& transaction, Ref<TermColumn> column) {
  transaction.set(column_work[&ColumnWork::column], column);
  transaction.set(column_work[&ColumnWork::classes], {});
}

void review(Transaction& transaction, Ref<TermRecord> term) {
  TermRecord record = transaction.get(term);
  record.retry_from = 0;
  if (!wants_change(record, broad_from(transaction))) return end_review(transaction, term);
  if (record.column) {
    set_column(transaction, term, {});
    start_dropping(transaction, record.column);
    return end_review(transaction, term);
  }
  transaction.set(column_work, {.first_under_review = term,
                                .column = store::allocate_zeroed<TermColumn>(transaction),
                                .classes = record.classes.end,
                                .members = {}});
}

// Counts one member, going backwards through the term's classes and through each one's members.
void build(Transaction& transaction, ColumnWork work) {
  const auto term = work.first_under_review;
  const Posting posting =
      transaction.get(store::bag::last(term[&TermRecord::classes], work.classes));
  const auto members = posting.holder[&ClassRecord::members];
  if (work.members.size == 0) work.members = transaction.get(members).end;
  const Member member = transaction.get(store::bag::last(members, work.members));
  add_everywhere(transaction, work.column.at(),
                 transaction.get(node_at(transaction, member.slot)[&NodeRecord::location]), 1);

  work.members = store::bag::without_last(transaction, work.members);
  if (work.members.size == 0) work.classes = store::bag::without_last(transaction, work.classes);
  if (work.classes.size > 0) return transaction.set(column_work, work);
  set_column(transaction, term, std::exchange(work.column, {}));
  transaction.set(column_work, work);
  end_review(transaction, term);
}

void drop(Transaction& transaction, Ref<TermColumn> column) {
  for (Scope scope = 0; scope < scope_limit; ++scope) {
    if (shed_memory(transaction, column[scope])) return;
  }
  deallocate(transaction, column);
  transaction.set(column_work[&ColumnWork::column], {});
}

void erase_term(Transaction& transaction, Ref<TermRecord> term) {
  const TermRecord record = transaction.get(term);
  if (record.retry_from == TermRecord::under_review) terms_under_review().remove(transaction, term);
  if (record.column) {
    set_column(transaction, term, {});
    deallocate(transaction, record.column);  // Its cells were freed with their last counts.
  }
  if (record.shelf) {
    const PolicySubject shelf = term_shelves().remove(transaction, term);
    if (transaction.get(At<TermKind>{stored_key(transaction, term).offset}) == TermKind::guard)
      note_policy_change(transaction, shelf);
  }
  term_index().erase(transaction, term);
}

}  // namespace

std::string term_key(TermKind kind, std::string_view name) {
  return concatenated({mark_of(kind), name});
}

std::vector<std::string> shelves_for_term(std::string_view key) {
  if (kind_of_term(key) == TermKind::guard) return guard_shelf_keys(guard_from_key(key));
  if (kind_of_term(key) != TermKind::label) return {};
  return {std::string(key.substr(0, key.find('\0')))};
}

std::vector<Ref<ClassRecord>> classes_with(const Snapshot& view, store::Key term) {
  std::vector<Ref<ClassRecord>> classes;
  if (const auto record = term_index().find(view, term)) {
    store::bag::for_each(view, view.get(record[&TermRecord::classes]),
                         [&](Posting posting) { classes.push_back(posting.holder); });
  }
  return classes;
}

Ref<TermRecord> open_term(Transaction& transaction, store::Key key) {
  if (const auto term = term_index().find(transaction, key)) return term;
  const auto term = term_index().insert(transaction, key);
  if (const auto shelves = shelves_for_term(key.text); !shelves.empty()) {
    const PolicySubject shelf = term_shelves().add(transaction, term, shelves);
    if (kind_of_term(key.text) == TermKind::guard) note_policy_change(transaction, shelf);
  }
  return term;
}

void unpost_class(Transaction& transaction, TermLink link) {
  const auto classes = link.term[&TermRecord::classes];
  if (const auto moved = store::bag::remove(transaction, classes, link.posting)) {
    transaction.set(link_to(transaction, moved->holder, link.term)[&TermLink::posting],
                    link.posting);
  } else if (transaction.get(classes[&Bag<Posting>::end]).size == 0) {
    erase_term(transaction, link.term);
  }
}

std::uint32_t broad_from(const Snapshot& view) {
  constexpr std::uint32_t fewest = 128;
  constexpr std::uint32_t most = 16'384;
  return std::clamp<std::uint32_t>(tile_count(view) * (tile_slots / 8), fewest, most);
}

void count_in_term(Transaction& transaction, Ref<TermRecord> term, const Location& location,
                   int sign, std::uint32_t broad) {
  TermRecord record = transaction.get(term);
  transaction.set(term[&TermRecord::members], record.members += sign);
  if (record.column) add_everywhere(transaction, record.column.at(), location, sign);
  if (wants_change(record, broad) && record.retry_from != TermRecord::under_review) [[unlikely]] {
    terms_under_review().push(transaction, term);
    transaction.set(term[&TermRecord::retry_from], TermRecord::under_review);
  }
}

void prefetch_column(const Snapshot& view, Ref<TermRecord> term, const Location& location) {
  const auto column = view.get(term[&TermRecord::column]);
  if (!column) return;
  const Scope end = std::min<Scope>(scope_count(view), scope_limit);
  for (Scope scope = 0; scope < end; ++scope) {
    if (location[scope] != nowhere) prefetch_count(view, view.get(column[scope]), location[scope]);
  }
}

TermTally term_tally(const Snapshot& view, Ref<NodeRecord> node) {
  TermTally tally;
  allocations_on(node).for_each(view, [&](Ref<AllocationRecord> container) {
    for_each_term(view, class_of(view, container), [&](TermLink link) {
      if (const auto column = view.get(link.term[&TermRecord::column])) ++tally[column.word];
    });
  });
  return tally;
}

void add_tally(Transaction& transaction, const TermTally& tally, const Location& location,
               int sign) {
  for (const auto& [column, count] : tally) {
    add_everywhere(transaction, Ref<TermColumn>{column}.at(), location, sign * count);
  }
}

void advance_column_work(Transaction& transaction) {
  const ColumnWork work = transaction.get(column_work);
  if (!work.column) return review(transaction, work.first_under_review);
  work.classes.size > 0 ? build(transaction, work) : drop(transaction, work.column);
}

void give_up_column(Transaction& transaction) {
  const ColumnWork work = transaction.get(column_work);
  if (work.column && work.classes.size == 0) store::throw_damaged("a column cannot be freed");
  start_dropping(transaction, work.column);
  const std::uint32_t members = transaction.get(work.first_under_review[&TermRecord::members]);
  end_review(transaction, work.first_under_review, 2 * members);
}

}  // namespace berth::table
