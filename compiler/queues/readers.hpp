#pragma once

// These read, check and convert a configuration. Each format has a reader, which reports every
// fault that it can, and leaves out the rules that have one.

#include "queues/fields.hpp"
#include "queues/rules.hpp"

#include <optional>
#include <string>
#include <vector>

namespace berth::queues {

// This reaches the files that a configuration names.
struct Files {
  QueueRules::FileReader read{};  // Without it, no file is opened.
  bool follows_includes = false;

  // Throws an Error if the file cannot be read, or is too large.
  [[nodiscard]] Source open(const std::string& path) const;
};

// Returns where `path` leads when the file `from` names it.
std::string beside(const std::string& from, std::string_view path);

// Checks a configuration that is text alone, or throws a QueueError. It opens no file.
Config read_config(const QueueText& text, Provenance provenance);
// Does the same for text that is to be stored. A dump or a standby hands back exactly what a table
// holds, so text in that form counts as stored, and any other as a user's.
Config read_config_to_store(const QueueText& text);

// Reads rules in whichever format they are.
Chain read_rules(const Source& source, Findings& findings);

// Puts rules that come apart from the configuration in place of its own.
void replace_rules(Config& config, const Source& rules, Findings& findings);
// Fails if the text was pasted with the Markdown fence around it.
void refuse_fence(const Source& source, Findings& findings);

// Reads {"rules": [...]}, in Hadoop's form or the extended one.
Chain read_json_rules(const Source& source, Findings& findings);
std::string write_json_rules(const std::vector<WrittenRule>& rules);

// Reads "u:alice:root.users.alice,g:ops:root.ops", in Hadoop's form or the extended one.
Chain read_string_rules(const Source& source, Findings& findings);
// Reads "nightly:root.etl,%application:root.tmp".
void append_application_rules(const Source& source, Chain& chain, Findings& findings);

// Reads "rule: type=user matches=* queue=%user".
Chain read_block_rules(const Source& source, Findings& findings);

// Checks the rules against the tree and against each other.
void lint(const Config& config, Findings& findings);

// Says why the Capacity Scheduler would not load a rule with this target, or nothing if it would.
std::string load_fault(const QueueTree& tree, const Target& target);

// Writes the rules as Hadoop's JSON. Over the same tree, and with the flag that a warning about no
// one rule asks for, they give the same final answer wherever no rule that was tried has a warning.
QueueConversion convert(const Config& config);

}  // namespace berth::queues
