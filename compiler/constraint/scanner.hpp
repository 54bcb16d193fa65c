#pragma once

// A Scanner is a cursor over users' text, whose errors point into it. Blanks only separate tokens.
// It also keeps the text's limits and its warnings, since several parsers may read one text.

#include <berth/error.hpp>
#include <berth/limits.hpp>

#include "names.hpp"

namespace berth::constraint {

inline char lower(char character) {
  return character >= 'A' && character <= 'Z' ? static_cast<char>(character - 'A' + 'a')
                                              : character;
}

// Keywords are in any letter case.
inline bool is_keyword(std::string_view word, std::string_view keyword) {
  return std::ranges::equal(word, keyword, {}, lower, lower);
}

class Scanner {
 public:
  // `what` names the text in messages. Text that is too long is refused here.
  Scanner(std::string_view what, std::string_view text, const Alphabet& of_words);

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool next_is(std::string_view symbol) const { return rest_.starts_with(symbol); }
  // Returns the text from the next token on.
  [[nodiscard]] std::string_view rest() const { return rest_; }

  bool accept(std::string_view symbol) {
    if (!next_is(symbol)) return false;
    advance(symbol.size());
    return true;
  }
  void expect(std::string_view symbol, std::string_view expected) {
    if (!accept(symbol)) fail_expecting(expected);
  }
  void expect_end(std::string_view expected) const {
    if (!at_end()) fail_expecting(expected);
  }

  // Takes the next word, which is empty if something else comes next.
  std::string_view accept_word();
  std::string_view expect_word(std::string_view expected);

  void warn(std::string warning);
  std::vector<std::string> take_warnings() { return std::move(warnings_); }
  // What is stored is the canonical text, which may be several times longer and must parse again.
  void check_canonical(std::string_view canonical) const;

  // In these, `where` is a part of the text, and the caret goes under its start.
  void count_term(std::string_view where) {
    if (++terms_ > limits::expression_terms)
      fail_past_limit(where, limits::expression_terms, "terms");
  }
  void check_length(std::string_view where, std::size_t limit, std::string_view units) const {
    if (where.size() > limit) fail_past_limit(where, limit, units);
  }
  [[noreturn]] void fail(std::string_view where, std::string_view message,
                         ErrorCode code = ErrorCode::syntax) const;
  [[noreturn]] void fail_expecting(std::string_view where, std::string_view expected) const;
  [[noreturn]] void fail_expecting(std::string_view expected) const {
    fail_expecting(rest_, expected);
  }
  [[noreturn]] void fail_past_limit(std::string_view where, std::size_t limit,
                                    std::string_view units) const;

 private:
  void advance(std::size_t bytes);
  [[nodiscard]] std::string_view word_at(std::string_view text) const;

  std::string_view what_;
  std::string_view text_;
  std::string_view rest_;  // This never starts with a blank.
  const Alphabet* of_words_;
  std::size_t terms_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace berth::constraint
