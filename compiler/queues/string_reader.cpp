// Rules of the form u:alice:root.users.alice, with or without the extensions: [create] marks,
// %reject, and further columns.

#include <fmt/core.h>

#include "names.hpp"
#include "queues/readers.hpp"

namespace berth::queues {
namespace {

constexpr std::size_t target_column = 2;

bool is_option(std::string_view column) {
  const std::string_view key = trim(column.substr(0, column.find('=')));
  return column == "fallthrough" || (key != column && (key == "default" || key == "defaultQueue"));
}

bool has_extension(std::string_view entry) {
  const auto columns = split(entry, ':');
  return entry.find("[create]") != std::string_view::npos ||
         std::count(columns.begin() + 1, columns.end(), "%reject") > 0 ||
         (columns.size() > target_column + 1 && is_option(columns.back()));
}

bool starts_rule(std::string_view piece) {
  const std::string_view type = trim(piece.substr(0, piece.find(':')));
  return type != piece && (type == "u" || type == "g");
}

// The pieces between commas. With `lists`, a comma in a rule's second column does not end the rule.
std::vector<std::string_view> entries(std::string_view text, bool lists) {
  std::vector<std::string_view> found;
  std::ptrdiff_t colons = 0;
  for (const auto piece : split(text, ',')) {
    if (piece.empty()) continue;
    if (lists && colons == 1 && !starts_rule(piece)) {
      found.back() = {found.back().begin(), piece.end()};
    } else {
      found.push_back(piece);
      colons = 0;
    }
    colons += std::ranges::count(piece, ':');
  }
  return found;
}

void read_hadoop_target(RuleDraft& draft, std::string_view text) {
  draft.set_hadoop_target(text, true);
  draft.rule.fallback = Fallback::place_default;
}

void read_extended_target(RuleDraft& draft, const std::vector<std::string_view>& columns) {
  bool falls_through = false;
  std::optional<std::string_view> default_queue;
  for (const auto option : std::span(columns).subspan(target_column + 1)) {
    if (!is_option(option)) {
      draft.error(
          "unknown option " + quote(option) +
          ": the options are fallthrough and default=QUEUE, and a comma goes between rules");
    } else if (option == "fallthrough") {
      falls_through = true;
    } else {
      const std::string_view queue = trim(option.substr(option.find('=') + 1));
      const bool is_quoted = queue.size() >= 2 && queue.starts_with('"') && queue.ends_with('"');
      default_queue = is_quoted ? queue.substr(1, queue.size() - 2) : queue;
    }
  }
  draft.set_extended_target(columns[target_column], falls_through, default_queue);
}

// Hadoop takes all of these, but each is more often a slip than meant.
void warn_of_odd_pairs(RuleDraft& draft) {
  const Rule& rule = draft.rule;
  if (std::ranges::count(rule.names, "*") > 0)
    draft.warn("'*' is a plain name here: u:%user matches everyone");
  if (rule.subject == Subject::user && rule.names.size() == 1 && uses(rule.target, Variable::user))
    draft.warn("the rule matches one user, so %user is always that name");
  if (rule.subject != Subject::group) return;
  if (std::ranges::count(rule.names, "%user") > 0)
    draft.warn("g:%user matches only users who are in a group of their own name");
  if (uses(rule.target, Variable::primary_group) || uses(rule.target, Variable::secondary_group))
    draft.warn("a group variable in a group rule need not be the group that matched");
}

void read_entry(std::string_view entry, RuleDraft& draft) {
  const bool extended = draft.is_extended();
  auto columns = split(entry, ':');
  if (extended && std::erase(columns, "") > 0) draft.warn("a column is empty");
  if (columns.size() <= target_column || (!extended && columns.size() > target_column + 1)) {
    return draft.error(
        fmt::format("expected the three columns u:USER:QUEUE or g:GROUP:QUEUE, with a "
                    "comma between rules, but found {}",
                    columns.size()));
  }
  if (columns[0] != "u" && columns[0] != "g")
    draft.error(fmt::format("unknown type {}: it is u or g", quote(columns[0])));
  draft.set_subject(columns[0] == "g" ? Subject::group : Subject::user, columns[1]);
  if (extended) {
    read_extended_target(draft, columns);
  } else {
    read_hadoop_target(draft, columns[target_column]);
  }
  warn_of_odd_pairs(draft);
}

}  // namespace

Chain read_string_rules(const Source& source, Findings& findings) {
  const bool extended = std::ranges::any_of(entries(source.text(), true), has_extension);
  Chain chain{.dialect = extended ? Dialect::extended : Dialect::capacity};
  std::size_t number = 0;
  for (const auto entry : entries(source.text(), extended)) {
    RuleDraft draft(source.rule(++number, entry), chain.dialect, findings);
    read_entry(entry, draft);
    std::move(draft).add_to(chain);
  }
  return chain;
}

void append_application_rules(const Source& source, Chain& chain, Findings& findings) {
  std::size_t number = chain.rules.empty() ? 0 : chain.rules.back().origin.rule;
  for (const auto entry : entries(source.text(), false)) {
    RuleDraft draft(source.rule(++number, entry), Dialect::capacity, findings);
    if (const auto columns = split(entry, ':'); columns.size() == 2) {
      draft.set_subject(Subject::application, columns[0]);
      read_hadoop_target(draft, columns[1]);
    } else {
      draft.error("expected the two columns APPLICATION:QUEUE");
    }
    std::move(draft).add_to(chain);
  }
}

}  // namespace berth::queues
