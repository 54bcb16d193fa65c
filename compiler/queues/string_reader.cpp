// Rules of the form u:alice:root.users.alice, with or without the extensions: [create] marks,
// %reject, and further columns.

#include "names.hpp"
#include "queues/readers.hpp"

#include <fmt/core.h>

#include <algorithm>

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
         std::any_of(columns.begin() + 1, columns.end(),
                     [](std::string_view column) { return column == "%reject"; }) ||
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

void set_hadoop_target(Rule& rule, std::string_view text, Findings& findings) {
  rule.target = parse_target(text, rule, findings);
  for (auto& segment : rule.target) segment.create = true;
  rule.fallback = Fallback::place_default;
}

void set_extended_target(Rule& rule, const std::vector<std::string_view>& columns,
                         Findings& findings) {
  ExtendedTarget target{std::string(columns[target_column])};
  for (std::size_t i = target_column + 1; i < columns.size(); ++i) {
    if (!is_option(columns[i])) {
      findings.error(rule.origin, fmt::format("unknown option {}: the options are fallthrough and "
                                              "default=QUEUE, and a comma goes between rules",
                                              quote(columns[i])));
    } else if (columns[i] == "fallthrough") {
      target.fall_through = true;
    } else {
      std::string_view queue = trim(columns[i].substr(columns[i].find('=') + 1));
      if (queue.size() >= 2 && queue.starts_with('"') && queue.ends_with('"')) {
        queue = queue.substr(1, queue.size() - 2);
      }
      target.default_queue = queue;
    }
  }
  set_target(rule, target, findings);
}

// Hadoop takes all of these, but each is more often a slip than meant.
void warn_of_odd_pairs(const Rule& rule, Findings& findings) {
  const auto matches = [&](std::string_view name) {
    return std::ranges::find(rule.names, name) != rule.names.end();
  };
  if (matches("*"))
    findings.warn(rule.origin, "'*' is a plain name here: u:%user matches everyone");
  if (rule.subject == Subject::user && rule.names.size() == 1 &&
      uses(rule.target, Variable::user)) {
    findings.warn(rule.origin, "the rule matches one user, so %user is always that name");
  }
  if (rule.subject != Subject::group) return;
  if (matches("%user")) {
    findings.warn(rule.origin, "g:%user matches only users who are in a group of their own name");
  }
  if (uses(rule.target, Variable::primary_group) || uses(rule.target, Variable::secondary_group)) {
    findings.warn(rule.origin,
                  "a group variable in a group rule need not be the group that matched");
  }
}

void read_entry(std::string_view entry, Rule& rule, Findings& findings) {
  const bool extended = rule.dialect == Dialect::extended;
  auto columns = split(entry, ':');
  if (extended && std::erase(columns, "") > 0) findings.warn(rule.origin, "a column is empty");
  if (columns.size() <= target_column || (!extended && columns.size() > target_column + 1)) {
    findings.error(rule.origin,
                   fmt::format("expected the three columns u:USER:QUEUE or g:GROUP:QUEUE, with a "
                               "comma between rules, but found {}",
                               columns.size()));
    return;
  }
  if (columns[0] != "u" && columns[0] != "g") {
    findings.error(rule.origin, fmt::format("unknown type {}: it is u or g", quote(columns[0])));
  }
  set_subject(rule, columns[0] == "g" ? Subject::group : Subject::user, columns[1], findings);
  if (extended) {
    set_extended_target(rule, columns, findings);
  } else {
    set_hadoop_target(rule, columns[target_column], findings);
  }
  warn_of_odd_pairs(rule, findings);
}

}  // namespace

Chain read_string_rules(const Source& source, Findings& findings) {
  Chain chain;
  const bool extended = std::ranges::any_of(entries(source.text(), true), has_extension);
  if (extended) chain.dialect = Dialect::extended;
  std::size_t number = 0;
  for (const auto entry : entries(source.text(), extended)) {
    Rule rule{.origin = source.rule(++number, entry), .dialect = chain.dialect};
    check_rule_count(rule.origin, findings);
    const std::size_t errors = findings.errors();
    read_entry(entry, rule, findings);
    if (findings.errors() == errors) chain.rules.push_back(std::move(rule));
  }
  return chain;
}

void append_application_rules(const Source& source, Chain& chain, Findings& findings) {
  std::size_t number = chain.rules.empty() ? 0 : chain.rules.back().origin.rule;
  for (const auto entry : entries(source.text(), false)) {
    Rule rule{.origin = source.rule(++number, entry)};
    check_rule_count(rule.origin, findings);
    const std::size_t errors = findings.errors();
    if (const auto columns = split(entry, ':'); columns.size() == 2) {
      set_subject(rule, Subject::application, columns[0], findings);
      set_hadoop_target(rule, columns[1], findings);
    } else {
      findings.error(rule.origin, "expected the two columns APPLICATION:QUEUE");
    }
    if (findings.errors() == errors) chain.rules.push_back(std::move(rule));
  }
}

}  // namespace berth::queues
