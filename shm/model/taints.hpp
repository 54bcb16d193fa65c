#pragma once

// Taints and tolerations, with Kubernetes' meaning. Not installed.

#include <berth/cluster.hpp>

#include <array>
#include <span>

namespace berth {

// In the order of the enumerators.
inline constexpr std::array<std::string_view, 3> effect_names{"NoSchedule", "PreferNoSchedule",
                                                              "NoExecute"};

// Both check them, and sort them and keep each once.
void normalise(std::vector<Taint>& taints);
void normalise(std::vector<Toleration>& tolerations);

bool tolerates(std::span<const Toleration> tolerations, std::string_view key,
               std::string_view value, TaintEffect effect);

// As kubectl writes it: "key=value:NoSchedule".
std::string taint_text(const Taint& taint);

}  // namespace berth
