// This file puts errors, reasons and answers into words.

#include <berth/answer.hpp>
#include <berth/resource_request.hpp>

#include <array>
#include <iomanip>
#include <ostream>
#include <sstream>

#include "text.hpp"

namespace berth::inline BERTH_ABI {
namespace {

void print(std::ostream& out, const Reason& reason, int number_width) {
  out << "  " << std::left << std::setw(8) << to_string(reason.level) << "rejects " << std::right
      << std::setw(number_width) << reason.rejected << "  " << printable(reason.constraint);
  if (!reason.source.empty()) out << "  (" << printable(reason.source) << ")";
  out << '\n';
  if (!reason.on_node) return;
  out << "    " << (reason.on_node->holds ? "holds: " : "FAILS: ")
      << printable(reason.on_node->detail) << '\n';
  if (reason.on_node->holds || reason.on_node->blockers.empty()) return;
  out << "    in the way:";
  for (const auto& id : reason.on_node->blockers) out << ' ' << printable(id);
  out << '\n';
}

}  // namespace

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(message), code_(code) {}

std::string_view to_string(ErrorCode code) noexcept {
  constexpr std::array names{
      "invalid_argument", "syntax",    "not_found",  "conflict", "limit",
      "no_space",         "bad_table", "permission", "timeout",  "fell_behind"};
  const auto index = static_cast<std::size_t>(code) - 1;
  return index < names.size() ? names[index] : "system";
}

std::string_view to_string(Wait wait) noexcept {
  constexpr std::array names{"scheduler",       "no_any_entry", "locality_wait",
                             "strict_locality", "no_node",      "queue",
                             "quota",           "too_large",    "reserved"};
  const auto index = static_cast<std::size_t>(wait);
  return index < names.size() ? names[index] : "unknown";
}

std::string_view to_string(ConstraintLevel level) noexcept {
  if (level == ConstraintLevel::global) return "global";
  return level == ConstraintLevel::app ? "app" : "request";
}

std::ostream& operator<<(std::ostream& out, const Explanation& explanation) {
  std::ostringstream text;  // so that `out` keeps its own flags
  text << explanation.count << " of " << explanation.total << " nodes fit\n";
  const auto number_width = static_cast<int>(std::to_string(explanation.total).size());
  for (const Reason& reason : explanation.reasons) print(text, reason, number_width);
  for (const ScoreTerm& term : explanation.score) {
    text << (&term == explanation.score.data() ? "score " : "      ") << std::setw(12) << term.value
         << "  " << printable(term.text) << '\n';
  }
  for (const auto& hint : explanation.hints) text << "hint: " << printable(hint) << '\n';
  return out << text.str();
}

std::string Outcome::explanation() const {
  if (!failure) return {};
  std::ostringstream text;
  text << (failure->why == Refusal::impossible ? "impossible" : "gave up") << ": "
       << failure->fitted << " of " << failure->wanted << " containers fitted, then member "
       << failure->member << " found no node\n"
       << failure->explanation;
  return text.str();
}

}  // namespace berth::inline BERTH_ABI
