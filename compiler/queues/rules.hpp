#pragma once

// The one model of a configuration that every format is read into, and what is done with it.

#include <array>

#include "queue_settings.hpp"
#include "queues/tree.hpp"

namespace berth::queues {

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
inline constexpr std::array fallback_names{"skip", "placeDefault", "reject"};

// Hadoop's policies that stand for a target.
struct Policy {
  std::string_view name;
  std::string_view target;
  bool takes_parent;
};
inline constexpr std::array<Policy, 8> policies = {{
    {"primaryGroupUser", "%primary_group.%user", true},
    {"secondaryGroupUser", "%secondary_group.%user", true},
    {"user", "%user", true},
    {"primaryGroup", "%primary_group", true},
    {"secondaryGroup", "%secondary_group", true},
    {"applicationName", "%application", true},
    {"specified", "%specified", false},
    {"defaultQueue", "%default", false},
}};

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

// Checks a configuration that is text alone, or throws a QueueError. It opens no file.
Config read_config(const QueueText& text, Provenance provenance);
// Does the same for text that is to be stored. A dump or a standby hands back exactly what a table
// holds, so text in that form counts as stored, and any other as a user's.
Config read_config_to_store(const QueueText& text);

// Checks the rules against the tree and against each other.
void lint(const Config& config, Findings& findings);
// Says why the Capacity Scheduler would not load a rule with this target, or nothing if it would.
std::string load_fault(const QueueTree& tree, const Target& target);

enum class Trace : std::uint8_t { off, on };

// Runs the rules, then does what the scheduler would with their answer. Creates nothing: where the
// result says `creates`, QueueTree::create will succeed.
QueueResolution resolve(const Config& config, const Application& application, Trace trace);

// Writes the rules as Hadoop's JSON. Over the same tree, and with the flag that a warning about no
// one rule asks for, they give the same final answer wherever no rule that was tried has a warning.
QueueConversion convert(const Config& config);

}  // namespace berth::queues
