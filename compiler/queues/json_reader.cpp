// JSON rules. The parser's events are followed, not its tree, to know where each rule stands.

#include "json_writer.hpp"
#include "names.hpp"
#include "queues/readers.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <sstream>

namespace berth::queues {
namespace {

using Json = nlohmann::json;
using Kind = Field::Kind;

// How many objects and arrays are open around a value.
constexpr std::size_t in_document = 1;
constexpr std::size_t in_list = 2;
constexpr std::size_t in_rule = 3;
constexpr std::size_t in_nested_rule = 4;

class RuleCollector final : public nlohmann::json_sax<Json> {
 public:
  RuleCollector(const Source& source, Findings& findings)
      : source_(source), findings_(findings), stream_(std::string(source.text())) {}

  std::vector<WrittenRule> collect() && {
    Json::sax_parse(stream_, this, Json::input_format_t::json, true, /*ignore_comments=*/true);
    return std::move(rules_);
  }

  bool null() override { return value("null", Kind::other); }
  bool boolean(bool flag) override { return value(flag ? "true" : "false", Kind::flag); }
  bool number_integer(number_integer_t /*number*/) override { return value({}, Kind::other); }
  bool number_unsigned(number_unsigned_t /*number*/) override { return value({}, Kind::other); }
  bool number_float(number_float_t /*number*/, const string_t& /*text*/) override {
    return value({}, Kind::other);
  }
  bool binary(binary_t& /*bytes*/) override { return value({}, Kind::other); }
  bool string(string_t& text) override { return value(text, Kind::text); }

  bool key(string_t& name) override {
    if (depth_ == in_document && name != "rules" && name != "$schema") {
      findings_.warn(here(), fmt::format("unknown key {} is ignored", quote(name)));
    }
    if (depth_ == in_document) document_key_ = name;
    if (depth_ == in_rule) rule_key_ = name;
    key_ = name;
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    if (in_rules() && depth_ == in_list) {
      rule_start_ = offset() - 1;
      rules_.push_back({.origin = {source_.file(), here().line, rules_.size() + 1}});
      check_rule_count(rules_.back().origin, findings_);
    } else if (depth_ != 0) {
      value({}, Kind::object);
    }
    ++depth_;
    return true;
  }

  bool end_object() override {
    if (--depth_ == in_list && in_rules()) {
      rules_.back().origin.text =
          on_one_line(source_.text().substr(rule_start_, offset() - rule_start_));
    }
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ == in_document && in_rules()) {
      if (!rules_.empty()) findings_.fail(here(), "'rules' is given twice");
    } else {
      value({}, Kind::other);
    }
    if (++depth_ == in_nested_rule) rule_key_.clear();
    return true;
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view text = source_.text();
    std::size_t at = std::min(position - 1, text.size());
    const std::string_view rest = text.substr(at);
    const std::size_t before = text.substr(0, at).find_last_not_of(blanks);
    std::string_view cause = error.what();
    cause = cause.substr(cause.find(": ") + 1);
    cause = cause.substr(0, cause.find("; last read"));
    if ((rest.starts_with('}') || rest.starts_with(']')) && before < at && text[before] == ',') {
      at = before;
      cause = "a trailing comma";
    } else if (rest.starts_with("\u201c") || rest.starts_with("\u201d") ||
               rest.starts_with("\u2018") || rest.starts_with("\u2019")) {
      cause = "a curly quote, where JSON needs a straight \"";
    }
    const std::size_t line_start = text.substr(0, at).rfind('\n') + 1;
    const std::size_t line_end = std::min(text.find('\n', at), text.size());
    const std::size_t shown = std::max(line_start, at - std::min<std::size_t>(at, 40));
    findings_.fail(source_.at(at),
                   fmt::format("malformed JSON at column {}: {}, near {}", at - line_start + 1,
                               trim(cause), quote(trim(text.substr(shown, line_end - shown)))));
  }

 private:
  [[nodiscard]] bool in_rules() const { return document_key_ == "rules"; }
  std::size_t offset() {
    return static_cast<std::size_t>(stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
  }
  Origin here() { return source_.at(offset() - 1); }

  bool value(std::string text, Kind kind) {
    if (depth_ == 0 || (in_rules() && depth_ < in_rule)) {
      findings_.fail(here(), R"(expected {"rules": [...]}, with an object for each rule)");
    }
    const bool nested = depth_ == in_nested_rule && !rule_key_.empty();
    if (!in_rules() || (depth_ != in_rule && !nested)) return true;
    rules_.back().add({nested ? rule_key_ + '.' + key_ : key_, std::move(text), kind}, findings_);
    return true;
  }

  const Source& source_;
  Findings& findings_;
  std::istringstream stream_;
  std::size_t depth_ = 0;
  std::string document_key_;
  std::string rule_key_;
  std::string key_;
  std::size_t rule_start_ = 0;
  std::vector<WrittenRule> rules_;
};

}  // namespace

Chain read_json_rules(const Source& source, Findings& findings) {
  const auto written = RuleCollector(source, findings).collect();
  return compile_rules(written, dialect_of(written), findings);
}

std::string write_json_rules(const std::vector<WrittenRule>& rules) {
  std::string lines;
  for (const auto& rule : rules) {
    std::string members;
    for (const auto& [key, value, kind] : rule.fields) {
      members += fmt::format(R"({}"{}": {})", members.empty() ? "" : ", ", key,
                             kind == Kind::flag ? value : JsonWriter::quoted(value));
    }
    lines += fmt::format("{}\n    {{{}}}", lines.empty() ? "" : ",", members);
  }
  return fmt::format("{{\n  \"rules\": [{}{}]\n}}\n", lines, lines.empty() ? "" : "\n  ");
}

}  // namespace berth::queues
