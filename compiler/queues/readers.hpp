#pragma once

// One reader a format. Each reports every fault that it can, and leaves out the rules that have
// one.

#include "queues/fields.hpp"
#include "queues/rules.hpp"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace berth::queues {

// Gives the contents of a file that a configuration names, or throws an Error.
using FileReader = std::function<Source(const std::string& path)>;

// A checked configuration, or a QueueError. `rules` replace those that `config` has or names.
Config read_config(const Source& config, const std::optional<Source>& rules,
                   const FileReader& read_file);
// The same from text alone, opening no file.
Config read_config(const QueueText& text);

// Rules in whichever format they are.
Chain read_rules(const Source& source, Findings& findings);

// {"rules": [...]}, Hadoop's or extended.
Chain read_json_rules(const Source& source, Findings& findings);
std::string write_json_rules(const std::vector<WrittenRule>& rules);

// u:alice:root.users.alice,g:ops:root.ops, Hadoop's or extended.
Chain read_string_rules(const Source& source, Findings& findings);
// nightly:root.etl,%application:root.tmp
void append_application_rules(const Source& source, Chain& chain, Findings& findings);

// rule: type=user matches=* queue=%user
Chain read_block_rules(const Source& source, Findings& findings);

}  // namespace berth::queues
