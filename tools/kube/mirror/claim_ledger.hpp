#pragma once

// A pod's claims, on volumes and on devices, have a say in its place that the table cannot test.
// Both kinds go through one life cycle: they are matched to a node, held there, written, and seen
// in the watch. This puts their two ledgers behind it. Threads may not share it.

#include "kube/devices/device_ledger.hpp"
#include "kube/volumes/volume_ledger.hpp"

namespace berth::kube {

// These are the subjects of refusals by devices. Volumes have `volume_prefix`.
inline constexpr std::string_view device_subject = "berth.device.";
inline constexpr std::string_view device_error_subject = "berth.device.error";
inline constexpr std::string_view device_unknown_subject = "berth.device.unknown";
// The text of the last opens with these words.
inline constexpr std::string_view unchecked_words = "Berth does not check ";

struct Refusal {
  std::string text{};  // It is empty if the node will do.
  std::string_view subject{};

  friend auto operator<=>(const Refusal&, const Refusal&) = default;
};
using NodesByRefusal = std::map<Refusal, std::vector<std::string>>;

struct ClaimProgress {
  bool is_ready = false;
  std::string failure{};  // This says why the claims never will be.
  // At most one of these is set, and it is the first write that the watch has not shown.
  std::optional<ClaimChoice> volume{};
  std::optional<DeviceWrite> device{};
};

class ClaimLedger {
 public:
  explicit ClaimLedger(ClusterFacts& cluster)
      : volumes(cluster), devices(cluster), cluster_(cluster) {}

  void set_listed(const auto& object, bool is_listed) {
    volumes.set_listed(object, is_listed);
    devices.set_listed(object, is_listed);
  }

  [[nodiscard]] bool need_matching(const PodFacts& pod) const;
  // Names what Berth does not know in the pod's claims, or nothing.
  [[nodiscard]] std::string unchecked_in(const PodFacts& pod) const;
  // Says why no node could do, if that is plain.
  [[nodiscard]] std::string obstacle(const PodFacts& pod) const;
  // Returns terms that the node should meet, for each claim that ties it down.
  [[nodiscard]] std::vector<NodeTerms> affinities(const PodFacts& pod) const;
  // The nodes that will do are under the empty refusal.
  [[nodiscard]] NodesByRefusal match_all(const PodFacts& pod) const;
  // Refuses the nodes of each value of the label among which the whole gang cannot be held.
  NodesByRefusal match_domains(std::span<const Pod* const> gang, const std::string& label);

  // Returns why the claims refuse the node, or nothing. A pod that is held or bound stays so.
  std::string hold(const PodFacts& pod, const std::string& node);
  // Ends the pod's hold, and says whether it had one. What has been written stays.
  bool release(const std::string& id);
  // The devices are as the pod's watch last showed them.
  [[nodiscard]] ClaimProgress progress_of(const std::string& id, const PodDevices& seen) const;

  VolumeLedger volumes;
  DeviceLedger devices;

 private:
  const ClusterFacts& cluster_;
};

}  // namespace berth::kube
