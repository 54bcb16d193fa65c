#pragma once

// Each format has a reader, which reports every fault that it can, and leaves out the rules that
// have one. This is what they share.

#include <set>

#include "document/xml.hpp"
#include "queues/rules.hpp"

namespace berth::queues {

// ---- Rules

// A RuleDraft is a rule that is being read. However it was written, its parts are checked here.
class RuleDraft {
 public:
  RuleDraft(Origin origin, Dialect dialect, Findings& findings);

  void error(std::string message) { findings_.error(rule.origin, std::move(message)); }
  void warn(std::string message) { findings_.warn(rule.origin, std::move(message)); }
  [[nodiscard]] bool is_extended() const { return rule.dialect == Dialect::extended; }

  // In the extended dialect `matches` is a comma list.
  void set_subject(Subject subject, std::string_view matches);
  // Reads a dotted target. `[create]` marks are read in the extended dialect, and refused in
  // others.
  Target parse_target(std::string_view text);
  void set_hadoop_target(std::string_view text, bool create);
  // Sets the action and the fallback too.
  void set_extended_target(std::string_view text, bool falls_through,
                           std::optional<std::string_view> default_queue);
  // A rule that has had an error is left out.
  void add_to(Chain& chain) &&;

  Rule rule;

 private:
  Findings& findings_;
  std::size_t earlier_errors_ = findings_.errors();
};

// Stops the reading once the rule's number is past the limit.
void check_rule_count(const Origin& origin, Findings& findings);

// JSON and `rule:` blocks both write a rule as keys and values.
struct WrittenRule {
  struct Field {
    std::string key{};
    std::string value{};
    // The members of a map follow it, as "key.member".
    document::Value::Kind kind = document::Value::Kind::plain;
    bool is_word = false;  // In a block, text and flags look alike.
  };

  Origin origin{};
  std::vector<Field> fields{};

  // Returns the last field with this key, or null.
  [[nodiscard]] const Field* find(std::string_view key) const;
  // Stops the reading at more or longer keys than any rule has.
  void add(Field field, Findings& findings);
};

// The chain is extended if any rule is in a form that Hadoop does not have, and else of `dialect`.
// A rule with one of Hadoop's own policies keeps Hadoop's meaning, even in an extended chain.
Chain compile_rules(const std::vector<WrittenRule>& written, Dialect dialect, Findings& findings);

// Reads rules in whichever format they are.
Chain read_rules(const Source& source, Findings& findings);
// Puts rules that come apart from the configuration in place of its own.
void replace_rules(Config& config, const Source& rules, Findings& findings);
// Fails if the text was pasted with the Markdown fence around it.
void refuse_fence(const Source& source, Findings& findings);

// Reads {"rules": [...]}, in Hadoop's form or the extended one.
Chain read_json_rules(const Source& source, Findings& findings);
// Reads "u:alice:root.users.alice,g:ops:root.ops", in Hadoop's form or the extended one.
Chain read_string_rules(const Source& source, Findings& findings);
// Reads "nightly:root.etl,%application:root.tmp".
void append_application_rules(const Source& source, Chain& chain, Findings& findings);
// Reads "rule: type=user matches=* queue=%user".
Chain read_block_rules(const Source& source, Findings& findings);

// ---- The two schedulers' files

// This reaches the files that a configuration names.
struct Files {
  QueueRules::FileReader read{};  // Without it, no file is opened.
  bool follows_includes = false;

  // Throws an Error if the file cannot be read, or is too large.
  [[nodiscard]] Source open(const std::string& path) const;
};

using document::Element;

// A parsed file, whose elements know their lines.
struct XmlFile {
  std::string name{};
  Element root{};

  [[nodiscard]] Origin origin(const Element& element) const { return {name, element.line}; }
  // The text and CDATA inside an element.
  [[nodiscard]] Source text(const Element& element) const;
  // Returns where `path` leads when this file names it.
  [[nodiscard]] std::string beside(std::string_view path) const {
    return (path.starts_with('/') ? "" : name.substr(0, name.rfind('/') + 1)).append(path);
  }
};

// Hadoop knows an xi:include and its xi:fallback by name alone, whatever their prefix.
inline std::string_view local_name(const Element& element) {
  return std::string_view(element.tag).substr(element.tag.find(':') + 1);
}

// Each throws a QueueError if the text is malformed.
XmlFile read_xml(const Source& source, Findings& findings);
// A ResourceManager's scheduler-conf or /conf in JSON, or a managed cluster's list of
// classifications, as the same properties in XML.
XmlFile read_properties_json(const Source& source, Findings& findings);

// Both read the tree, and the rules if `with_rules`. Their text is what they made use of.
Config read_capacity_xml(const XmlFile& file, bool with_rules, const Files& files,
                         Findings& findings);
Config read_fair_xml(const XmlFile& file, bool with_rules, Findings& findings);
// The <queuePlacementPolicy> that is the file's root, or a child of it.
Chain read_fair_rules(const XmlFile& file, Findings& findings);

// Collects one file's sizes. A size that cannot be read is an error that quotes it.
class SizeReader {
 public:
  explicit SizeReader(Findings& findings) : findings_(findings) {}

  // The Capacity Scheduler's `capacity` and `maximum-capacity` are as "12.5", "2w" or
  // "[memory=4096,vcores=50%]". The Fair Scheduler's `weight` is as "2.5", and its `minResources`
  // and `maxResources` as "4096 mb, 2 vcores", "memory-mb=50%, vcores=2" or "50%".
  void read(std::string_view setting, const std::string& path, const Source& value);
  // Warns of a kind of setting that has no effect here, the first time that it is met.
  void note_unapplied(const std::string& kind, const Origin& origin);
  // Siblings divide by their weights what their percentages leave.
  QueueSizes finish() &&;

 private:
  Findings& findings_;
  QueueSizes sizes_;
  std::map<std::string, Resources> weights_;  // by path
  std::set<std::string> unapplied_;
};

}  // namespace berth::queues
