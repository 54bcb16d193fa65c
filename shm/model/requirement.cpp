#include "requirement.hpp"

#include "names.hpp"

namespace berth {
namespace {

bool passes_test(const Requirement& requirement, std::span<const std::string> tags,
                 const ContainerLabels& labels) {
  const auto label = labels.find(requirement.key);
  if (requirement.test == Requirement::Test::word) {
    return label != labels.end() || std::ranges::binary_search(tags, requirement.key);
  }
  if (label == labels.end()) return false;
  return requirement.test == Requirement::Test::values
             ? std::ranges::binary_search(requirement.values, label->second)
             : requirement.admits_number(label->second);
}

std::string pair_anchor(const std::string& key, const std::string& value) {
  return concatenated({key, {"\0", 1}, value});
}

}  // namespace

bool Requirement::admits_number(std::string_view value) const {
  const auto found = number_in_label(value);
  return found && (test == Test::above ? *found > number : *found < number);
}

bool names_container(std::string_view target, std::span<const Requirement> requirements,
                     std::span<const std::string> tags, const ContainerLabels& labels) {
  if (!is_bracketed(target)) return target == any_tag || std::ranges::binary_search(tags, target);
  return std::ranges::all_of(requirements, [&](const Requirement& requirement) {
    return passes_test(requirement, tags, labels) != requirement.negated;
  });
}

void for_each_anchor(std::span<const std::string> tags, const ContainerLabels& labels,
                     const std::function<void(std::string_view)>& visit) {
  visit(any_tag);
  for (const auto& tag : tags) visit(tag);
  for (const auto& [key, value] : labels) {
    if (key != any_tag && !std::ranges::binary_search(tags, key)) visit(key);
    visit(pair_anchor(key, value));
  }
}

std::vector<std::string> anchors_of_target(std::string_view target,
                                           std::span<const Requirement> requirements) {
  if (!is_bracketed(target)) return {std::string(target)};
  std::vector<std::string> anchors;
  for (const Requirement& each : requirements) {
    if (each.negated) continue;
    anchors.push_back(each.values.size() == 1 ? pair_anchor(each.key, each.values[0]) : each.key);
  }
  if (anchors.empty()) anchors.emplace_back(any_tag);
  return anchors;
}

}  // namespace berth
