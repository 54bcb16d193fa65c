#include "terms.hpp"

#include "classes.hpp"
#include "guards.hpp"
#include "policy_stamps.hpp"
#include "term_columns.hpp"
#include "text.hpp"

namespace berth::table {
namespace {

void shelve(Transaction& transaction, Ref<TermRecord> term, store::Key shelf_key) {
  const auto shelf = term_shelf_index().find_or_insert(transaction, shelf_key);
  terms_on(shelf).push(transaction, term);
  transaction.add(shelf[&TermShelf::size], 1);
  transaction.set(term[&TermRecord::shelf], shelf);
}

Ref<TermRecord> make_term(Transaction& transaction, store::Key key) {
  const auto term = term_index().insert(transaction, key);
  if (auto shelves = shelves_for_term(key.text); !shelves.empty()) {
    const std::string shelf = emptiest_shelf(transaction, term_shelf_index(), std::move(shelves));
    shelve(transaction, term, shelf);
    if (kind_of_term(key.text) == TermKind::guard) {
      note_policy_change(transaction, policy_subject(shelf));
    }
  }
  return term;
}

void erase_term(Transaction& transaction, Ref<TermRecord> term) {
  forget_column(transaction, term);
  if (const auto shelf = transaction.get(term[&TermRecord::shelf])) {
    if (transaction.get(At<TermKind>{stored_key(transaction, term).offset}) == TermKind::guard) {
      note_policy_change(transaction, hash_of(transaction, shelf));
    }
    terms_on(shelf).remove(transaction, term);
    if (transaction.add(shelf[&TermShelf::size], -1) == 0) {
      term_shelf_index().erase(transaction, shelf);
    }
  }
  term_index().erase(transaction, term);
}

}  // namespace

std::string term_key(TermKind kind, std::string_view name) {
  return concatenated({mark_of(kind), name});
}

std::string label_term_key(std::string_view key, std::string_view value) {
  return concatenated({mark_of(TermKind::label), key, nul, value});
}

std::string label_shelf_key(std::string_view key) {
  return term_key(TermKind::label, key);
}

std::vector<std::string> shelves_for_term(std::string_view key) {
  if (kind_of_term(key) == TermKind::guard) return guard_shelf_keys(guard_from_key(key));
  if (kind_of_term(key) != TermKind::label) return {};
  return {label_shelf_key(key.substr(1, key.find('\0') - 1))};
}

Ref<TermRecord> open_term(Transaction& transaction, store::Key key) {
  const auto term = term_index().find(transaction, key);
  return term ? term : make_term(transaction, key);
}

TermLink post_class(Transaction& transaction, Ref<TermRecord> term, const Posting& posting) {
  return {.term = term,
          .posting = store::bag::push(transaction, term[&TermRecord::classes], posting)};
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

}  // namespace berth::table
