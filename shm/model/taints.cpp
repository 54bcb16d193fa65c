#include "taints.hpp"

#include <berth/limits.hpp>

#include "names.hpp"

namespace berth {
namespace {

void check_effect(TaintEffect effect) {
  if (static_cast<std::size_t>(effect) < effect_names.size()) return;
  refuse("a taint's effect is of no known kind");
}

}  // namespace

void normalise(std::vector<Taint>& taints) {
  check_limit("taints", taints.size(), limits::taints);
  for (const auto& [key, value, effect] : taints) {
    check_name("a taint's key", key);
    if (!value.empty()) check_name("a taint's value", value);
    check_effect(effect);
  }
  sort_unique(taints);
}

void normalise(std::vector<Toleration>& tolerations) {
  check_limit("tolerations", tolerations.size(), limits::taints);
  for (const auto& [key, exists, value, effect] : tolerations) {
    if (key.empty() && !exists) refuse("a toleration without a key needs the operator Exists");
    if (exists && !value.empty())
      refuse("a toleration with the operator Exists cannot have a value");
    if (!key.empty()) check_name("a toleration's key", key);
    if (!value.empty()) check_name("a toleration's value", value);
    if (effect) check_effect(*effect);
  }
  sort_unique(tolerations);
}

bool tolerates(std::span<const Toleration> tolerations, std::string_view key,
               std::string_view value, TaintEffect effect) {
  return std::ranges::any_of(tolerations, [&](const Toleration& each) {
    return each.effect.value_or(effect) == effect && (each.key.empty() || each.key == key) &&
           (each.exists || each.value == value);
  });
}

std::string taint_text(const Taint& taint) {
  return (taint.key + (taint.value.empty() ? "" : "=") + taint.value + ':')
      .append(effect_names.at(static_cast<std::size_t>(taint.effect)));
}

}  // namespace berth
