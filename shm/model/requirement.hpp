#pragma once

// What a target in brackets asks of a container. Not installed.

#include <berth/request.hpp>

#include <span>

#include "field_table.hpp"

namespace berth {

struct Requirement {
  enum class Test : std::uint8_t {
    values,  // the label `key` has one of `values`
    word,    // `key` is a tag, or a label's key
    above,   // the label `key` is an integer above `number`
    below,
  };

  std::string key{};
  Test test = Test::word;
  bool negated = false;
  std::vector<std::string> values{};  // sorted, each once
  std::int64_t number = 0;

  // For `above` and `below`.
  [[nodiscard]] bool admits_number(std::string_view value) const;

  friend auto operator<=>(const Requirement&, const Requirement&) = default;
};

BERTH_FIELDS(Requirement, BERTH_FIELD(key), BERTH_FIELD(test), BERTH_FIELD(negated),
             BERTH_FIELD(values), BERTH_FIELD(number));

// A target, without its namespace, is a tag, "*", or the canonical text of some requirements.
inline bool is_bracketed(std::string_view target) {
  return target.starts_with('[');
}

// Whether it names a container with these tags, which are sorted, and labels.
bool names_container(std::string_view target, std::span<const Requirement> requirements,
                     std::span<const std::string> tags, const ContainerLabels& labels);

// An anchor is something that a container has, by which to look up the targets that may name it:
// "*", a tag or a label's key, or a key with its value.
void for_each_anchor(std::span<const std::string> tags, const ContainerLabels& labels,
                     const std::function<void(std::string_view)>& visit);
// Every container that the target names has all of these. There is at least one.
std::vector<std::string> anchors_of_target(std::string_view target,
                                           std::span<const Requirement> requirements);

}  // namespace berth
