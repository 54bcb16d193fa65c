#pragma once

// A term is one thing that containers can have: an application, a tag, a label, a guard. It lists
// the classes that have it, counts their members, and goes with the last.
//
// Terms that are searched together stand on one shelf: the values of a label's key, or the guards
// that a newcomer finds by one of its anchors.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "layout.hpp"

namespace berth::table {

// The first byte of a term's key.
enum class TermKind : char {
  any = '*',  // every container has it
  app = 'a',
  tag = 't',
  label = 'l',  // the key, a NUL and the value
  guard = 'g',  // see guards.hpp
};

// An enumerator that is a character of a key, as text.
template <class Mark>
std::string_view mark_of(const Mark& mark) {
  static_assert(sizeof mark == 1);
  return {reinterpret_cast<const char*>(&mark), 1};
}
inline constexpr std::string_view nul("\0", 1);

std::string term_key(TermKind kind, std::string_view name = {});
std::string label_term_key(std::string_view key, std::string_view value);
std::string label_shelf_key(std::string_view key);

inline TermKind kind_of_term(std::string_view key) {
  return static_cast<TermKind>(key.at(0));
}

// The bits that a term sets in Posting::signature.
inline std::uint32_t signature_of(store::Key term) {
  if (kind_of_term(term.text) == TermKind::any) return 0;
  return (1U << (term.hash >> 27)) | (1U << ((term.hash >> 22) % 32));
}

// The keys of the shelves on which the term may stand, if it stands on any.
std::vector<std::string> shelves_for_term(std::string_view key);

// Finds the term or makes it. The caller posts a class on a new one in the same transaction.
Ref<TermRecord> open_term(Transaction& transaction, store::Key key);
TermLink post_class(Transaction& transaction, Ref<TermRecord> term, const Posting& posting);
// The class has no members.
void unpost_class(Transaction& transaction, TermLink link);

}  // namespace berth::table
