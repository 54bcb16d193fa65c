#pragma once

// The one model of a rule that every format is read into.

#include <berth/queues.hpp>

#include "queue_size.hpp"
#include "queues/text.hpp"
#include "queues/tree.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::queues {

enum class Variable : std::uint8_t {
  none,
  user,
  primary_group,
  secondary_group,
  application,
  specified,
  default_queue,
};

// "%user", and so on.
std::string_view spelling(Variable variable);
// The variable that `text` begins with.
Variable leading_variable(std::string_view text);

// One dot-separated part of a target. In a Fair Scheduler rule, the result of one <rule> element.
struct Segment {
  Variable variable = Variable::none;
  std::string text{};   // when there is no variable
  bool create = false;  // whether the queue that it names may be missing
};

using Target = std::vector<Segment>;

// Without create marks.
std::string spelling(const Target& target);
// The segments before the first variable.
Target fixed_prefix(const Target& target);
bool uses(const Target& target, Variable variable);
// Of a target without variables.
Path path_of(const Target& target);

// How a target is resolved.
enum class Dialect : std::uint8_t {
  capacity,  // short names; creates where the tree allows
  extended,  // the same, but each missing segment needs its own mark
  fair,      // paths from the root; creates anywhere
};

enum class Subject : std::uint8_t { everyone, user, group, application };

enum class Action : std::uint8_t {
  place,
  set_default,
  reject,
  stop,  // the Fair Scheduler's reject: the chain ends with no answer
};

// What happens when the target fails.
enum class Fallback : std::uint8_t { skip, place_default, reject };

struct Rule {
  Origin origin{};
  Dialect dialect = Dialect::capacity;
  Subject subject = Subject::everyone;
  std::vector<std::string> names{};  // any one of them matches
  Action action = Action::place;
  Target target{};
  Fallback fallback = Fallback::skip;
  Target default_queue{};  // for place_default; empty: %default
};

struct Chain {
  // Decides what surrounds the rules: whether the override flag counts, and what follows the end.
  Dialect dialect = Dialect::capacity;
  std::vector<Rule> rules{};  // less those with errors
};

struct Config {
  QueueTree tree{};
  bool override_named = false;  // rules apply to an application that names a queue
  Chain chain{};
  QueueText text{};
  std::vector<QueueFinding> warnings{};
  QueueSizes sizes{};
};

// Reads a dotted target. `[create]` marks are read in the extended dialect, and refused in others.
Target parse_target(std::string_view text, const Rule& rule, Findings& findings);

// Sets the action, target and fallback of an extended rule, whichever way it was written.
struct ExtendedTarget {
  std::string queue{};
  bool fall_through = false;
  std::optional<std::string> default_queue{};
};
void set_target(Rule& rule, const ExtendedTarget& written, Findings& findings);

// Sets whom the rule matches. In the extended dialect `matches` is a comma list.
void set_subject(Rule& rule, Subject subject, std::string_view matches, Findings& findings);

// Stops the reading once the rule's number is past the limit.
void check_rule_count(const Origin& origin, Findings& findings);

}  // namespace berth::queues
