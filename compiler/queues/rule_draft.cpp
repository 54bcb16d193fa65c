// Checks whom a rule matches, and where it sends them.

#include <fmt/core.h>
#include <berth/limits.hpp>

#include "names.hpp"
#include "queues/readers.hpp"

namespace berth::queues {
namespace {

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

Segment parse_segment(std::string_view text, RuleDraft& draft) {
  Segment segment;
  if (draft.is_extended() && text.ends_with(create_mark)) {
    segment.create = true;
    text = trim(text.substr(0, text.size() - create_mark.size()));
  }
  const Variable variable = leading_variable(text);
  if (variable != Variable::none && text == spelling(variable)) {
    segment.variable = variable;
    return segment;
  }
  segment.text = text;
  const bool substitutes = draft.rule.action == Action::set_default;
  if (text.empty()) {
    draft.error("the queue has an empty segment");
  } else if (text.find_first_of("[]") != std::string_view::npos) {
    draft.error(quote(text) + (draft.is_extended()
                                   ? ": the only mark is [create], at the end of a segment"
                                   : ": Hadoop's formats have no marks in brackets"));
  } else if (text.starts_with('%') && !(substitutes && variable != Variable::none)) {
    draft.error(unknown_variable(text));
  } else if (!substitutes && embeds_variable(text)) {
    draft.warn(
        quote(text) +
        " is taken as it stands: a variable is replaced only where it fills a whole segment");
  }
  return segment;
}

}  // namespace

RuleDraft::RuleDraft(Origin origin, Dialect dialect, Findings& findings)
    : rule{.origin = std::move(origin), .dialect = dialect}, findings_(findings) {
  check_rule_count(rule.origin, findings);
}

Target RuleDraft::parse_target(std::string_view text) {
  if (text.size() > limits::name_bytes) {
    error(fmt::format("the queue is longer than {} bytes", limits::name_bytes));
    return {};
  }
  return transformed(split(text, '.'), [&](auto part) { return parse_segment(part, *this); });
}

void RuleDraft::set_hadoop_target(std::string_view text, bool create) {
  rule.target = parse_target(text);
  for (auto& segment : rule.target) segment.create = create;
}

void RuleDraft::set_extended_target(std::string_view text, bool falls_through,
                                    std::optional<std::string_view> default_queue) {
  if (trim(text) == "%reject") {
    rule.action = Action::reject;
    return;
  }
  rule.target = parse_target(text);
  rule.fallback = falls_through ? Fallback::skip : Fallback::place_default;
  if (!default_queue) return;
  rule.default_queue = parse_target(*default_queue);
  if (std::ranges::any_of(rule.default_queue, &Segment::create))
    error("a default queue takes no [create]: write %default[create]");
  // A rule's own default queue is what its %default means.
  if (rule.target.empty() || rule.target.front().variable != Variable::default_queue) return;
  Target target = rule.default_queue;
  for (auto& segment : target) segment.create = rule.target.front().create;
  target.insert(target.end(), rule.target.begin() + 1, rule.target.end());
  rule.target = std::move(target);
}

void RuleDraft::set_subject(Subject subject, std::string_view matches) {
  rule.subject = subject;
  rule.names = is_extended() ? split_list(matches) : std::vector{std::string(matches)};
  if (rule.names.empty() || matches.empty()) error("it matches no name");
  for (const auto& name : rule.names) {
    if ((is_extended() && name == "*") || (subject == Subject::user && name == "%user")) {
      rule.subject = Subject::everyone;
    } else if (name.starts_with('%') && leading_variable(name) == Variable::none) {
      error(unknown_variable(name));
    } else if (name.size() > limits::name_bytes) {
      error(fmt::format("{} is longer than {} bytes", quote(name), limits::name_bytes));
    }
  }
  if (rule.subject == Subject::everyone) rule.names.clear();
}

void RuleDraft::add_to(Chain& chain) && {
  if (findings_.errors() == earlier_errors_) chain.rules.push_back(std::move(rule));
}

void check_rule_count(const Origin& origin, Findings& findings) {
  if (origin.rule <= limits::queue_rules) return;
  findings.fail(origin, fmt::format("too many rules: the limit is {}", limits::queue_rules),
                ErrorCode::limit);
}

}  // namespace berth::queues
