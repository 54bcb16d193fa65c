#include "claim_ledger.hpp"

namespace berth::kube {
namespace {

Refusal refusal_of(const Verdict& verdict) {
  using enum Verdict::Answer;
  if (verdict.answer == yes) return {};
  if (verdict.answer == unknown)
    return {std::string(unchecked_words) + verdict.cause, device_unknown_subject};
  return {verdict.cause, verdict.answer == error ? device_error_subject : device_subject};
}

}  // namespace

bool ClaimLedger::need_matching(const PodFacts& pod) const {
  return pod.volumes.need_matching() || devices.need_matching(pod);
}

std::string ClaimLedger::unchecked_in(const PodFacts& pod) const {
  const Verdict obstacle = DeviceFilter(devices, pod).obstacle();
  return obstacle.answer == Verdict::Answer::unknown ? obstacle.cause : "";
}

std::string ClaimLedger::obstacle(const PodFacts& pod) const {
  const std::string by_volumes = VolumeFilter(volumes, pod).obstacle();
  return by_volumes.empty() ? refusal_of(DeviceFilter(devices, pod).obstacle()).text : by_volumes;
}

std::vector<NodeTerms> ClaimLedger::affinities(const PodFacts& pod) const {
  std::vector<NodeTerms> all = VolumeFilter(volumes, pod).affinities();
  for (NodeTerms& terms : DeviceFilter(devices, pod).affinities()) all.push_back(std::move(terms));
  return all;
}

NodesByRefusal ClaimLedger::match_all(const PodFacts& pod) const {
  const VolumeFilter by_volumes(volumes, pod);
  const DeviceFilter by_devices(devices, pod);
  const bool has_devices = devices.need_matching(pod);
  NodesByRefusal nodes;
  for (const auto& [node, labels] : cluster_.nodes) {
    Refusal refusal{by_volumes.match(node).refusal, volume_prefix};
    if (refusal.text.empty())
      refusal = has_devices ? refusal_of(by_devices.match(node).verdict) : Refusal();
    nodes[std::move(refusal)].push_back(node);
  }
  return nodes;
}

// A gang's pods are mostly alike, so each starts at the node that took the one before.
NodesByRefusal ClaimLedger::match_domains(std::span<const Pod* const> gang,
                                          const std::string& label) {
  std::map<std::string, std::vector<std::string>> domains;
  for (const auto& [node, labels] : cluster_.nodes)
    domains[at_or_empty(labels, label)].push_back(node);
  NodesByRefusal all;
  for (auto& domain : domains) {
    std::vector<std::string>& nodes = domain.second;
    const bool has_room = std::ranges::all_of(gang, [&](const Pod* pod) {
      const auto taker =
          std::ranges::find_if(nodes, [&](const auto& node) { return hold(*pod, node).empty(); });
      const bool is_held = taker != nodes.end();
      std::ranges::rotate(nodes, taker);
      return is_held;
    });
    for (const Pod* pod : gang) release(pod->id);
    auto& listed = all[{has_room ? "" : "its domain cannot serve the whole gang"}];
    listed.insert(listed.end(), nodes.begin(), nodes.end());
  }
  return all;
}

// Each pod that is held is known to both ledgers, whichever kinds of claim it has.
std::string ClaimLedger::hold(const PodFacts& pod, const std::string& node) {
  if (!need_matching(pod) || volumes.knows(pod.id)) return "";
  VolumeMatch by_volumes = VolumeFilter(volumes, pod).match(node);
  if (!by_volumes.refusal.empty()) return by_volumes.refusal;
  DeviceMatch by_devices = DeviceFilter(devices, pod).match(node);
  if (by_devices.verdict.answer != Verdict::Answer::yes) return refusal_of(by_devices.verdict).text;
  volumes.hold(pod, node, std::move(by_volumes.choices));
  devices.hold(pod.id, std::move(by_devices.choice));
  return "";
}

bool ClaimLedger::release(const std::string& id) {
  const bool had_volumes = volumes.release(id);
  return devices.release(id) || had_volumes;
}

// Volumes come first: they take longer and fail more often, and devices are not taken in vain.
ClaimProgress ClaimLedger::progress_of(const std::string& id, const PodDevices& seen) const {
  VolumeProgress of_volumes = volumes.progress_of(id);
  if (of_volumes.unwritten) return {.volume = std::move(of_volumes.unwritten)};
  if (!of_volumes.is_ready) return {.failure = std::move(of_volumes.failure)};
  DeviceProgress of_devices = devices.progress_of(id, seen);
  if (of_devices.unwritten) return {.device = std::move(of_devices.unwritten)};
  return {.is_ready = of_devices.failure.empty(), .failure = of_devices.failure};
}

}  // namespace berth::kube
