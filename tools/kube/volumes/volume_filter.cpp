#include <fmt/core.h>

#include "text.hpp"
#include "volume_ledger.hpp"

namespace berth::kube {
namespace {

// Each old key is followed by the one that replaced it.
constexpr auto zone_keys = std::to_array<std::string_view>(
    {"failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone",
     "failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"});

// A volume's label may list several zones, as in "a__b".
bool is_in_zones(const ContainerLabels& volume, const ContainerLabels& node) {
  const auto has = [&](std::string_view key) { return node.contains(key); };
  if (volume.empty() || std::ranges::none_of(zone_keys, has)) return true;
  for (std::size_t i = 0; i < zone_keys.size(); ++i) {
    const auto listed = volume.find(zone_keys.at(i));
    if (listed == volume.end() || listed->second.empty()) continue;
    const auto own = node.find(zone_keys.at(has(zone_keys.at(i)) ? i : i | 1U));
    if (own == node.end()) return false;
    if (("__" + listed->second + "__").find("__" + own->second + "__") == std::string::npos)
      return false;
  }
  return true;
}

// This much is asked even of a volume that is reserved for the claim.
bool could_serve(const Volume& volume, const VolumeTraits& wants) {
  const VolumeTraits& offers = volume.offers;
  return !volume.terminating && offers.size >= wants.size && offers.is_block == wants.is_block &&
         offers.storage_class.value_or("") == wants.storage_class.value_or("") &&
         offers.attributes_class == wants.attributes_class;
}

bool suits(const Volume& volume, const VolumeTraits& wants) {
  return could_serve(volume, wants) && matches(wants.selector, volume.labels) &&
         std::ranges::includes(volume.offers.access_modes, wants.access_modes);
}

// A claim that has no volume yet stands for the one that its class will make.
Disk disk_of(const std::string& claim_key, const ObjectStore& objects) {
  const Claim* claim = objects.find<Claim>(claim_key);
  if (claim == nullptr) return {};
  if (const Volume* volume = objects.find<Volume>(claim->volume)) return volume->disk;
  const auto* its_class = objects.find<StorageClass>(claim->wants.storage_class.value_or(""));
  if (its_class == nullptr) return {};
  return {its_class->provisioner, "claim " + claim_key};
}

}  // namespace

// ---- The pod's claims

VolumeFilter::VolumeFilter(const VolumeLedger& ledger, const PodFacts& pod)
    : ledger_(ledger), objects_(ledger.cluster_.objects), pod_(pod), disks_(pod.volumes.disks) {
  std::set<std::string> seen;
  for (const ClaimUse& use : pod.volumes.claims) {
    const std::string key = claim_key(pod.id, use);
    if (!seen.insert(key).second) continue;
    const Claim* claim = objects_.find<Claim>(key);
    const std::string why = claim == nullptr ? "does not exist" : add_claim(*claim, use);
    if (!why.empty()) {
      obstacle_ = about({.key = key}, why);
      return;
    }
    disks_.push_back(disk_of(key, objects_));
    if (!claim->is_for_one_pod()) continue;
    for (const std::string& id : ledger.users_of(key)) {
      if (id != pod.id) rivals_.emplace_back(ledger.users_.at(id).node, key);
    }
  }
  std::ranges::stable_sort(waiting_, {},
                           [](const WaitingClaim& each) { return each.claim->wants.size; });
}

// Returns what is wrong with the claim, or nothing.
std::string VolumeFilter::add_claim(const Claim& claim, const ClaimUse& use) {
  const bool is_ephemeral = use.source == ClaimUse::Source::ephemeral;
  if (!claim.problem.empty()) return "cannot be read: " + claim.problem;
  if (claim.terminating) return "is being deleted";
  if (claim.is_lost) return "has lost its volume";
  if (is_ephemeral && claim.owner_uid != pod_.volumes.owner_uid) return "was not made for this pod";
  if (claim.is_bound || (claim.is_new && !claim.volume.empty())) {
    const Volume* volume = objects_.find<Volume>(claim.volume);
    if (volume == nullptr) return fmt::format("names the missing volume {}", quote(claim.volume));
    if (!volume->problem.empty()) return "has a volume that cannot be read: " + volume->problem;
    bound_.push_back({.volume = volume, .heeds_zone_labels = !is_ephemeral});
    return "";
  }
  const auto* its_class = objects_.find<StorageClass>(claim.wants.storage_class.value_or(""));
  const bool waits = its_class != nullptr && its_class->waits_for_pod && claim.volume.empty();
  if (!waits && !claim.is_new) return "is not bound yet, and does not wait for a pod";
  waiting_.push_back({&claim, its_class, reserved_volume(claim)});
  return "";
}

const Volume* VolumeFilter::reserved_volume(const Claim& claim) const {
  for (const std::string& name : ledger_.volumes_by_claim_[claim.key]) {
    const Volume* volume = objects_.find<Volume>(name);
    if (volume->is_reserved_for(claim) && could_serve(*volume, claim.wants)) return volume;
  }
  return nullptr;
}

std::vector<NodeTerms> VolumeFilter::affinities() const {
  auto all = transformed(bound_, [](const BoundClaim& each) { return each.volume->nodes; });
  for (const auto& [claim, its_class, reserved] : waiting_) {
    if (!claim->selected_node.empty()) {
      all.push_back({{only_node(claim->selected_node)}});
    } else if (reserved != nullptr) {
      all.push_back(reserved->nodes);
    }
  }
  return all;
}

// ---- One node

VolumeMatch VolumeFilter::match(const std::string& node) const {
  const ContainerLabels* labels = find_in(ledger_.cluster_.nodes, node);
  if (labels == nullptr) return {.refusal = "the node has gone"};
  if (!obstacle_.empty()) return {.refusal = obstacle_};
  for (const auto& [its_node, claim] : rivals_) {
    if (its_node != node)
      return {.refusal = "another pod has the ReadWriteOncePod claim " + quote(claim)};
  }
  for (const auto& [volume, heeds_zones] : bound_) {
    if (!reaches(volume->nodes, *labels) || (heeds_zones && !is_in_zones(volume->labels, *labels)))
      return {.refusal = fmt::format("the volume {} is elsewhere", quote(volume->key))};
  }
  VolumeMatch made;
  for (const WaitingClaim& each : waiting_) {
    if (made.refusal.empty()) made.refusal = choose(each, node, *labels, made.choices);
  }
  if (made.refusal.empty()) made.refusal = refusal_by_limits(node);
  return made;
}

// Adds the claim's choice to those of the smaller claims, and returns a refusal or nothing. As in
// kube-scheduler, an earlier choice is never taken back to help a later claim.
std::string VolumeFilter::choose(const WaitingClaim& waiting, const std::string& name,
                                 const ContainerLabels& node,
                                 std::vector<ClaimChoice>& choices) const {
  const Claim& claim = *waiting.claim;
  const auto is_suitable = [&](const Volume& volume) {
    const auto takes_it = [&](const ClaimChoice& each) { return each.volume.key == volume.key; };
    return suits(volume, claim.wants) && std::ranges::none_of(choices, takes_it);
  };
  if (claim.selected_node.empty()) {
    const Volume* volume = waiting.reserved != nullptr
                               ? waiting.reserved
                               : ledger_.free_volumes_.smallest(claim.wants, node, is_suitable);
    if (volume != nullptr && reaches(volume->nodes, node)) {
      choices.push_back({claim, *volume, volume == waiting.reserved});
      return "";
    }
  } else if (claim.selected_node != name) {
    return about(claim, "is being provisioned for another node");
  }
  std::string refusal = refusal_to_provision(waiting, node);
  if (refusal.empty()) choices.push_back({claim, {}, !claim.selected_node.empty()});
  return refusal;
}

std::string VolumeFilter::refusal_to_provision(const WaitingClaim& waiting,
                                               const ContainerLabels& node) const {
  const auto& [claim, its_class, reserved] = waiting;
  if (its_class == nullptr || its_class->provisioner.empty())
    return about(*claim, "finds no free volume");
  if (!reaches(its_class->nodes, node))
    return about(*claim, "is of a class that is not allowed there");
  const auto* driver = objects_.find<CsiDriver>(its_class->provisioner);
  if (driver == nullptr || !driver->reports_capacity) return "";
  const auto any = [](const StorageCapacity&) { return true; };
  const bool has_room = ledger_.capacities_.smallest(claim->wants, node, any) != nullptr;
  return has_room ? "" : about(*claim, "finds too little free storage");
}

// A node that is over an attach limit still takes a pod that brings it no new disk.
std::string VolumeFilter::refusal_by_limits(const std::string& node) const {
  const CsiNode* limits = objects_.find<CsiNode>(node);
  if (limits == nullptr) return "";
  const auto& claims = ledger_.claims_by_node_[node];
  const auto& attached = ledger_.attached_volumes_by_node_[node];
  const auto& inline_disks = ledger_.inline_disks_by_node_[node];
  // The node would have no more disks than this, so most nodes need no closer look.
  const std::size_t most = disks_.size() + claims.size() + attached.size() + inline_disks.size();
  const auto may_exceed = [&](const Disk& disk) {
    return limits->limits.contains(disk.driver) && most > limits->limits.at(disk.driver);
  };
  if (std::ranges::none_of(disks_, may_exceed)) return "";
  std::set<Disk> disks(inline_disks.begin(), inline_disks.end());
  for (const std::string& claim : claims) disks.insert(disk_of(claim, objects_));
  for (const std::string& name : attached) {
    if (const Volume* volume = objects_.find<Volume>(name)) disks.insert(volume->disk);
  }
  for (const Disk& disk : disks_) {
    if (!may_exceed(disk) || !disks.insert(disk).second) continue;
    const std::size_t of_driver = std::ranges::count(disks, disk.driver, &Disk::driver);
    if (of_driver > limits->limits.at(disk.driver))
      return fmt::format("no more volumes of {} can be attached", quote(disk.driver));
  }
  return "";
}

}  // namespace berth::kube
