#include "volume_ledger.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "text.hpp"

namespace berth::kube {
namespace {

void set_paired(auto& pairs, const std::string& first, const std::string& second, bool is_paired) {
  is_paired ? void(pairs.emplace(first, second)) : void(pairs.erase({first, second}));
}

// Returns null if the object has changed or gone since it was read.
template <class Object>
Object* if_unchanged(ObjectStore& objects, const Kept& as_read) {
  const auto found = objects.all<Object>().find(as_read.key);
  if (found == objects.all<Object>().end()) return nullptr;
  return found->second.resource_version == as_read.resource_version ? &found->second : nullptr;
}

}  // namespace

// ---- Indexes

std::vector<std::string> VolumeLedger::paired_with(const Pairs& pairs, const std::string& first) {
  std::vector<std::string> seconds;
  for (auto next = pairs.lower_bound({first, ""}); next != pairs.end() && next->first == first;
       ++next)
    seconds.push_back(next->second);
  return seconds;
}

void VolumeLedger::set_listed(const Volume& volume, bool is_listed) {
  if (!volume.claim.empty())
    return set_paired(volumes_by_claim_, volume.claim, volume.key, is_listed);
  if (volume.is_available) free_volumes_.set_listed(volume, is_listed);
}

void VolumeLedger::set_listed(const StorageCapacity& capacity, bool is_listed) {
  capacities_.set_listed(capacity, is_listed);
}

void VolumeLedger::set_listed(const VolumeAttachment& attachment, bool is_listed) {
  set_paired(attachments_by_node_, attachment.node, attachment.key, is_listed);
  count_disks(attachment.node, 1, is_listed);
}

void VolumeLedger::set_listed(const std::string& id, const VolumeUser& user, bool is_listed) {
  set_paired(users_by_node_, user.node, id, is_listed);
  for (const std::string& claim : user.claims) set_paired(users_by_claim_, claim, id, is_listed);
  count_disks(user.node, user.claims.size() + user.disks.size(), is_listed);
}

void VolumeLedger::count_disks(const std::string& node, std::size_t disks, bool is_listed) {
  std::size_t& count = most_disks_[node];
  count = is_listed ? count + disks : count - disks;
  if (count == 0) most_disks_.erase(node);
}

std::vector<std::string> VolumeLedger::users_of(const std::string& claim) const {
  return paired_with(users_by_claim_, claim);
}

// ---- Pods

VolumeUser& VolumeLedger::add(const PodFacts& pod, const std::string& node) {
  VolumeUser& user = users_[pod.id];
  set_listed(pod.id, user, false);
  user = {.node = node, .disks = pod.volumes.disks, .choices = std::move(user.choices)};
  for (const ClaimUse& use : pod.volumes.claims) user.claims.push_back(claim_key(pod.id, use));
  set_listed(pod.id, user, true);
  return user;
}

void VolumeLedger::add_bound(const PodFacts& pod) {
  if (!pod.volumes.need_matching()) return;
  VolumeUser& user = add(pod, pod.node);
  user.is_bound = true;
  // Someone else may have given a claim another volume before the one that is held was written.
  for (const ClaimChoice& choice : std::exchange(user.choices, {})) {
    const Claim* claim = objects().find<Claim>(choice.claim.key);
    if (claim != nullptr && claim->is_bound && claim->volume != choice.volume.key)
      set_held(choice, "", false);
  }
}

void VolumeLedger::hold(const PodFacts& pod, const std::string& node,
                        std::vector<ClaimChoice> choices) {
  for (const ClaimChoice& choice : choices) set_held(choice, node, true);
  // Free volumes are written first: if one is lost, nothing has been provisioned in vain.
  std::ranges::stable_sort(choices, {},
                           [](const ClaimChoice& each) { return each.volume.key.empty(); });
  add(pod, node).choices = std::move(choices);
}

bool VolumeLedger::release(const std::string& id) {
  const bool is_held = knows(id) && !users_.at(id).is_bound;
  if (is_held) remove(id);
  return is_held;
}

void VolumeLedger::remove(const std::string& id) {
  const auto user = users_.extract(id);
  if (!user) return;
  set_listed(id, user.mapped(), false);
  for (const ClaimChoice& choice : user.mapped().choices) set_held(choice, "", false);
}

// ---- Holds

void VolumeLedger::set_held(const ClaimChoice& choice, const std::string& node, bool is_held) {
  if (choice.is_written) return;
  if (choice.volume.key.empty()) {
    if (auto* claim = if_unchanged<Claim>(objects(), choice.claim)) claim->selected_node = node;
  } else if (auto* volume = if_unchanged<Volume>(objects(), choice.volume)) {
    set_listed(*volume, false);
    volume->claim = is_held ? choice.claim.key : "";
    set_listed(*volume, true);
  }
}

bool VolumeLedger::is_unwritten(const ClaimChoice& choice) const {
  if (choice.is_written) return false;
  return choice.volume.key.empty()
             ? if_unchanged<Claim>(cluster_.objects, choice.claim) != nullptr
             : if_unchanged<Volume>(cluster_.objects, choice.volume) != nullptr;
}

// A provisioner that gives up takes the selected node off the claim.
bool VolumeLedger::is_abandoned(const ClaimChoice& choice, const std::string& node) const {
  const Claim* claim = cluster_.objects.find<Claim>(choice.claim.key);
  if (claim == nullptr || claim->uid != choice.claim.uid) return true;
  if (!claim->volume.empty()) return false;
  if (choice.volume.key.empty()) return claim->selected_node != node;
  const Volume* volume = cluster_.objects.find<Volume>(choice.volume.key);
  return volume == nullptr || !volume->is_reserved_for(*claim);
}

VolumeProgress VolumeLedger::progress_of(const std::string& id) const {
  const auto found = users_.find(id);
  if (found == users_.end()) return {.failure = "its volumes are no longer held"};
  const VolumeUser& user = found->second;
  const auto node = cluster_.nodes.find(user.node);
  if (node == cluster_.nodes.end()) return {.failure = "the node has gone"};
  VolumeProgress progress{.is_ready = true};
  for (const ClaimChoice& choice : user.choices) {
    const auto failure = [&](std::string_view what) {
      return VolumeProgress{.failure =
                                fmt::format("the claim {} {}", quote(choice.claim.key), what)};
    };
    if (is_abandoned(choice, user.node)) {
      return failure(choice.volume.key.empty()
                         ? "was not provisioned there"
                         : "did not get the volume " + quote(choice.volume.key));
    }
    const Claim& claim = *cluster_.objects.find<Claim>(choice.claim.key);
    const Volume* volume = claim.is_bound ? cluster_.objects.find<Volume>(claim.volume) : nullptr;
    if (volume != nullptr && !reaches(volume->nodes, node->second))
      return failure("got a volume that the node does not reach");
    if (!progress.unwritten && claim.volume.empty() && is_unwritten(choice))
      progress.unwritten = choice;
    progress.is_ready = progress.is_ready && volume != nullptr;
  }
  return progress;
}

}  // namespace berth::kube
