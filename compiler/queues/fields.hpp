#pragma once

// A rule as keys and values, which is how JSON and `rule:` blocks both write it.

#include "queues/rules.hpp"

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace berth::queues {

struct Field {
  enum class Kind : std::uint8_t {
    text,
    flag,
    word,    // in a block, where text and flags look alike
    object,  // its members follow, as "key.member"
    other,
  };

  std::string key{};
  std::string value{};
  Kind kind = Kind::text;
};

struct WrittenRule {
  Origin origin{};
  std::vector<Field> fields{};

  // Stops the reading at more or longer keys than any rule has.
  void add(Field field, Findings& findings);
};

// Hadoop's policies that stand for a target. The longer come first, as one may end in another.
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

// In the order of Fallback.
inline constexpr std::array<std::string_view, 3> fallback_names = {"skip", "placeDefault",
                                                                   "reject"};

// Extended if any rule is in a form that Hadoop does not have.
Dialect dialect_of(const std::vector<WrittenRule>& written);
// A rule with one of Hadoop's own policies keeps Hadoop's meaning, even in an extended chain.
Chain compile_rules(const std::vector<WrittenRule>& written, Dialect dialect, Findings& findings);

}  // namespace berth::queues
