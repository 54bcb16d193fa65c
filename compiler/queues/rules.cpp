#include "queues/rules.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace berth::queues {
namespace {

// In the order of Variable.
constexpr std::array<std::string_view, 7> variable_names = {
    "", "%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"};

constexpr std::string_view create_mark = "[create]";

std::string unknown_variable(std::string_view text) {
  return fmt::format(
      "unknown variable {}: the variables are %user, %primary_group, %secondary_group, "
      "%application, %specified and %default",
      quote(text));
}

bool embeds_variable(std::string_view text) {
  for (auto at = text.find('%'); at != std::string_view::npos; at = text.find('%', at + 1)) {
    if (leading_variable(text.substr(at)) != Variable::none) return true;
  }
  return false;
}

Segment parse_segment(std::string_view text, const Rule& rule, Findings& findings) {
  Segment segment;
  if (rule.dialect == Dialect::extended && text.ends_with(create_mark)) {
    segment.create = true;
    text = trim(text.substr(0, text.size() - create_mark.size()));
  }
  const Variable variable = leading_variable(text);
  if (variable != Variable::none && text == spelling(variable)) {
    segment.variable = variable;
    return segment;
  }
  segment.text = text;
  const bool substitutes = rule.action == Action::set_default;
  if (text.empty()) {
    findings.error(rule.origin, "the queue has an empty segment");
  } else if (text.find_first_of("[]") != std::string_view::npos) {
    findings.error(rule.origin,
                   fmt::format("{}: {}", quote(text),
                               rule.dialect == Dialect::extended
                                   ? "the only mark is [create], at the end of a segment"
                                   : "Hadoop's formats have no marks in brackets"));
  } else if (text.starts_with('%') && !(substitutes && variable != Variable::none)) {
    findings.error(rule.origin, unknown_variable(text));
  } else if (!substitutes && embeds_variable(text)) {
    findings.warn(rule.origin, fmt::format("{} is taken as it stands: a variable is replaced only "
                                           "where it fills a whole segment",
                                           quote(text)));
  }
  return segment;
}

// A rule's own default queue is what its %default means.
void substitute_default(Rule& rule) {
  if (rule.default_queue.empty() || rule.target.empty() ||
      rule.target.front().variable != Variable::default_queue) {
    return;
  }
  Target target = rule.default_queue;
  for (auto& segment : target) segment.create = rule.target.front().create;
  target.insert(target.end(), rule.target.begin() + 1, rule.target.end());
  rule.target = std::move(target);
}

}  // namespace

std::string_view spelling(Variable variable) {
  return variable_names.at(static_cast<std::size_t>(variable));
}

Variable leading_variable(std::string_view text) {
  for (std::size_t i = 1; i < variable_names.size(); ++i) {
    if (text.starts_with(variable_names.at(i))) return static_cast<Variable>(i);
  }
  return Variable::none;
}

std::string spelling(const Target& target) {
  std::string text;
  for (const auto& segment : target) {
    if (!text.empty()) text += '.';
    text += segment.variable == Variable::none ? segment.text : spelling(segment.variable);
  }
  return text;
}

Target fixed_prefix(const Target& target) {
  return {target.begin(), std::ranges::find_if(target, [](const Segment& segment) {
            return segment.variable != Variable::none;
          })};
}

bool uses(const Target& target, Variable variable) {
  return std::ranges::find(target, variable, &Segment::variable) != target.end();
}

Path path_of(const Target& target) {
  Path path;
  for (const auto& segment : target) extend(path, segment.text, segment.create);
  return path;
}

Target parse_target(std::string_view text, const Rule& rule, Findings& findings) {
  if (text.size() > limits::name_bytes) {
    findings.error(rule.origin,
                   fmt::format("the queue is longer than {} bytes", limits::name_bytes));
    return {};
  }
  Target target;
  for (const auto part : split(text, '.')) target.push_back(parse_segment(part, rule, findings));
  return target;
}

void set_target(Rule& rule, const ExtendedTarget& written, Findings& findings) {
  if (trim(written.queue) == "%reject") {
    rule.action = Action::reject;
    return;
  }
  rule.target = parse_target(written.queue, rule, findings);
  rule.fallback = written.fall_through ? Fallback::skip : Fallback::place_default;
  if (written.default_queue) {
    rule.default_queue = parse_target(*written.default_queue, rule, findings);
    if (std::ranges::any_of(rule.default_queue, &Segment::create)) {
      findings.error(rule.origin, "a default queue takes no [create]: write %default[create]");
    }
  }
  substitute_default(rule);
}

void set_subject(Rule& rule, Subject subject, std::string_view matches, Findings& findings) {
  const bool extended = rule.dialect == Dialect::extended;
  rule.subject = subject;
  rule.names = extended ? split_list(matches) : std::vector{std::string(matches)};
  if (rule.names.empty() || matches.empty()) findings.error(rule.origin, "it matches no name");
  bool everyone = false;
  for (const auto& name : rule.names) {
    everyone = everyone || (extended && name == "*") ||
               (subject == Subject::user && name == spelling(Variable::user));
    if (name.starts_with('%') && leading_variable(name) == Variable::none) {
      findings.error(rule.origin, unknown_variable(name));
    } else if (name.size() > limits::name_bytes) {
      findings.error(rule.origin,
                     fmt::format("{} is longer than {} bytes", quote(name), limits::name_bytes));
    }
  }
  if (everyone) {
    rule.subject = Subject::everyone;
    rule.names.clear();
  }
}

void check_rule_count(const Origin& origin, Findings& findings) {
  if (origin.rule <= limits::queue_rules) return;
  findings.fail(origin, fmt::format("too many rules: the limit is {}", limits::queue_rules),
                ErrorCode::limit);
}

}  // namespace berth::queues
