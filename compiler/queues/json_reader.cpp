// Reads JSON rules. It follows the parser's events, not its tree, to know where each rule stands.

#include <fmt/core.h>

#include "names.hpp"
#include "queues/readers.hpp"

namespace berth::queues {
namespace {

using document::JsonEvent;
using Kind = document::Value::Kind;

// These count the objects and arrays that are open around a value.
constexpr std::size_t in_document = 1;
constexpr std::size_t in_list = 2;
constexpr std::size_t in_rule = 3;
constexpr std::size_t in_nested_rule = 4;

class RuleCollector {
 public:
  RuleCollector(const Source& source, Findings& findings) : source_(source), findings_(findings) {}

  std::vector<WrittenRule> collect() && {
    read_json_events(source_.text(), document::JsonForm::one_with_comments,
                     [this](const JsonEvent& event) { take(event); });
    return std::move(rules_);
  }

 private:
  [[nodiscard]] bool in_rules() const { return document_key_ == "rules"; }
  [[nodiscard]] Origin here() const { return source_.at(offset_); }

  void take(const JsonEvent& event) {
    offset_ = event.offset;
    if (event.type == JsonEvent::Type::fault) refuse(event.text, event.offset);
    if (event.type == JsonEvent::Type::key) return key(event.text);
    if (event.type == JsonEvent::Type::close) return close();
    if (event.kind == Kind::map || event.kind == Kind::list) return open(event.kind);
    value(event.text, event.kind);
  }

  [[noreturn]] void refuse(std::string_view cause, std::size_t at) {
    const std::string_view text = source_.text();
    const std::size_t line_start = text.substr(0, at).rfind('\n') + 1;
    const std::size_t line_end = std::min(text.find('\n', at), text.size());
    const std::size_t shown = std::max(line_start, at - std::min<std::size_t>(at, 40));
    findings_.fail(
        here(), fmt::format("malformed JSON at column {}: {}, near {}", at - line_start + 1, cause,
                            quote(trim(text.substr(shown, line_end - shown)))));
  }

  void key(std::string_view name) {
    if (depth_ == in_document && name != "rules" && name != "$schema") {
      findings_.warn(here(), fmt::format("unknown key {} is ignored", quote(name)));
    }
    if (depth_ == in_document) document_key_ = name;
    if (depth_ == in_rule) rule_key_ = name;
    key_ = name;
  }

  void open(Kind kind) {
    if (kind == Kind::list && in_rules() && depth_ == in_document) {
      if (!rules_.empty()) findings_.fail(here(), "'rules' is given twice");
    } else if (kind == Kind::map && in_rules() && depth_ == in_list) {
      rule_start_ = offset_;
      rules_.push_back({.origin = {source_.file(), here().line, rules_.size() + 1}});
      check_rule_count(rules_.back().origin, findings_);
    } else if (kind == Kind::list || depth_ != 0) {
      value({}, kind);
    }
    // A list inside a rule has no members to keep.
    if (++depth_ == in_nested_rule && kind == Kind::list) rule_key_.clear();
  }

  void close() {
    if (--depth_ != in_list || !in_rules()) return;
    rules_.back().origin.text =
        on_one_line(source_.text().substr(rule_start_, offset_ + 1 - rule_start_));
  }

  void value(std::string_view text, Kind kind) {
    if (depth_ == 0 || (in_rules() && depth_ < in_rule)) {
      findings_.fail(here(), R"(expected {"rules": [...]}, with an object for each rule)");
    }
    const bool nested = depth_ == in_nested_rule && !rule_key_.empty();
    if (!in_rules() || (depth_ != in_rule && !nested)) return;
    rules_.back().add({nested ? rule_key_ + '.' + key_ : key_, std::string(text), kind}, findings_);
  }

  const Source& source_;
  Findings& findings_;
  std::size_t offset_ = 0;
  std::size_t depth_ = 0;
  std::string document_key_;
  std::string rule_key_;
  std::string key_;
  std::size_t rule_start_ = 0;
  std::vector<WrittenRule> rules_;
};

// Returns where the first comment of well-formed JSON starts, or npos.
std::size_t find_comment(std::string_view json) {
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); at += json[at] == '\\' ? 2 : 1) {
    if (json[at] == '"') in_string = !in_string;
    if (json[at] == '/' && !in_string) return at;
  }
  return std::string_view::npos;
}

}  // namespace

Chain read_json_rules(const Source& source, Findings& findings) {
  refuse_fence(source, findings);
  Chain chain =
      compile_rules(RuleCollector(source, findings).collect(), Dialect::capacity, findings);
  const std::size_t comment = find_comment(source.text());
  if (comment != std::string_view::npos && chain.dialect == Dialect::capacity)
    findings.warn(source.at(comment), "Hadoop refuses JSON rules that have a comment");
  return chain;
}

}  // namespace berth::queues
