#include "volume_ledger.hpp"

#include <fmt/core.h>

#include "text.hpp"

namespace berth::kube {
namespace {

// Returns null if the object has changed or gone since it was read.
template <class Object>
Object* if_unchanged(ObjectStore& objects, const Kept& as_read) {
  Object* object = find_in(objects.all<Object>(), as_read.key);
  return object != nullptr && object->resource_version == as_read.resource_version ? object
                                                                                   : nullptr;
}

bool is_unwritten(const ClaimChoice& choice, ObjectStore& objects) {
  if (choice.is_written) return false;
  return choice.volume.key.empty() ? if_unchanged<Claim>(objects, choice.claim) != nullptr
                                   : if_unchanged<Volume>(objects, choice.volume) != nullptr;
}

// A provisioner that gives up takes the selected node off the claim.
bool is_abandoned(const ClaimChoice& choice, const std::string& node, const ObjectStore& objects) {
  const Claim* claim = objects.find<Claim>(choice.claim.key);
  if (claim == nullptr || claim->uid != choice.claim.uid) return true;
  if (!claim->volume.empty()) return false;
  if (choice.volume.key.empty()) return claim->selected_node != node;
  const Volume* volume = objects.find<Volume>(choice.volume.key);
  return volume == nullptr || !volume->is_reserved_for(*claim);
}

bool has_storage(const ObjectStore& objects) {
  const auto is_saved = [](const auto& entry) { return !entry.second.is_new; };
  return !objects.all<StorageClass>().empty() || !objects.all<Volume>().empty() ||
         std::ranges::any_of(objects.all<Claim>(), is_saved);
}

std::optional<std::string> default_class(const ObjectStore& objects) {
  const auto& all = objects.all<StorageClass>();
  const auto newest =
      std::ranges::max_element(all, {}, [](const auto& each) { return each.second.default_since; });
  if (newest == all.end() || !newest->second.default_since) return std::nullopt;
  return newest->first;
}

}  // namespace

std::string about(const Kept& claim, std::string_view what) {
  return fmt::format("the claim {} {}", quote(claim.key), what);
}

// ---- Indexes

void VolumeLedger::set_listed(const Volume& volume, bool is_listed) {
  if (!volume.claim.empty())
    return volumes_by_claim_.set_listed(volume.claim, volume.key, is_listed);
  if (volume.is_available) free_volumes_.set_listed(volume, is_listed);
}

void VolumeLedger::set_listed(const std::string& id, const VolumeUser& user, bool is_listed) {
  for (const std::string& claim : user.claims) {
    users_by_claim_.set_listed(claim, id, is_listed);
    claims_by_node_.set_listed(user.node, claim, is_listed);
  }
  for (const Disk& disk : user.disks) inline_disks_by_node_.set_listed(user.node, disk, is_listed);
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

VolumeProgress VolumeLedger::progress_of(const std::string& id) const {
  if (!knows(id)) return {.failure = "its volumes are no longer held"};
  const VolumeUser& user = users_.at(id);
  const ContainerLabels* labels = find_in(cluster_.nodes, user.node);
  if (labels == nullptr) return {.failure = "the node has gone"};
  VolumeProgress progress{.is_ready = true};
  for (const ClaimChoice& choice : user.choices) {
    if (is_abandoned(choice, user.node, cluster_.objects)) {
      const std::string lost = "did not get the volume " + quote(choice.volume.key);
      return {.failure = about(choice.claim,
                               choice.volume.key.empty() ? "was not provisioned there" : lost)};
    }
    const Claim& claim = *cluster_.objects.find<Claim>(choice.claim.key);
    const Volume* volume = claim.is_bound ? cluster_.objects.find<Volume>(claim.volume) : nullptr;
    if (volume != nullptr && !reaches(volume->nodes, *labels))
      return {.failure = about(claim, "got a volume that the node does not reach")};
    if (!progress.unwritten && claim.volume.empty() && is_unwritten(choice, cluster_.objects))
      progress.unwritten = choice;
    progress.is_ready = progress.is_ready && volume != nullptr;
  }
  return progress;
}

// ---- Simulating

void provide_claims(ObjectStore& objects, Pod& pod, bool is_recreated) {
  if (!pod.volumes.claims.empty() && !has_storage(objects)) {
    pod.rules.unchecked = "its volume claims, since the cluster was saved without pvc, pv and sc";
    pod.volumes.claims.clear();
  }
  auto& claims = objects.all<Claim>();
  for (const ClaimUse& use : pod.volumes.claims) {
    const std::string key = claim_key(pod.id, use);
    const bool is_made = use.source == ClaimUse::Source::ephemeral
                             ? is_recreated || pod.volumes.owner_uid.empty()
                             : use.source != ClaimUse::Source::named && !claims.contains(key);
    const Kept made{.key = key, .owner_uid = pod.volumes.owner_uid, .is_new = true};
    if (is_made) claims[key] = {made, use.claim_template};
    Claim* claim = find_in(claims, key);
    if (claim == nullptr || !claim->is_new || !claim->volume.empty()) continue;
    std::optional<std::string>& name = claim->wants.storage_class;
    if (!name) name = default_class(objects);
    const auto* its_class = objects.find<StorageClass>(name.value_or(""));
    if (its_class == nullptr || !its_class->waits_for_pod) {
      pod.rules.unchecked = fmt::format(
          "where the claim {} will get its volume, since it does not wait for a pod", quote(key));
    }
  }
}

}  // namespace berth::kube
