#include "device_ledger.hpp"

#include <fmt/core.h>

#include "text.hpp"

namespace berth::kube {

// The name of the last depends on the pod alone, so that no repeat and no other leader makes two.
std::vector<std::string> device_claim_keys(const PodFacts& pod) {
  constexpr std::size_t longest_stem = 200;
  const auto key_of = [&](const DeviceClaimUse& use) { return pod.space + '/' + use.claim; };
  std::vector<std::string> keys = transformed(pod.devices.claims, key_of);
  if (pod.devices.extended.empty()) return keys;
  const PodName name = PodName::of(pod.id);
  const std::string stem = name.name.substr(0, name.name.find_last_not_of('.', longest_stem) + 1);
  keys.push_back(pod.devices.extended_claim.empty()
                     ? fmt::format("{}/{}-extended-resources-{:.8}", pod.space, stem,
                                   name.uid.empty() ? "new" : name.uid)
                     : pod.space + '/' + pod.devices.extended_claim);
  return keys;
}

// ---- Devices

void DeviceLedger::set_listed(const ResourceSlice& slice, bool is_listed) {
  slices_by_node_.set_listed(slice.node, {slice.key, &slice}, is_listed);
  generations_by_pool_.set_listed(slice.pool, slice.generation, is_listed);
}

// A node's own devices come first. Of a pool, only the newest generation counts.
Supply DeviceLedger::supply_of(const std::string& node) const {
  Supply supply{.is_taken = [this](const Device& device, const ResourceClaim& claim) {
    return is_taken(device.id, claim.key);
  }};
  for (const auto& [name, rule] : cluster_.objects.all<DeviceTaintRule>())
    supply.taints.push_back(&rule);
  for (const std::string& owner : {node, std::string()}) {
    for (const auto& [name, slice] : slices_by_node_[owner]) {
      if (owner.empty() && !reaches(slice->nodes, cluster_.nodes.at(node))) continue;
      const auto& generations = generations_by_pool_[slice->pool];
      if (slice->generation < *generations.rbegin()) continue;
      const std::size_t peers = generations.count(slice->generation);
      const bool is_read = slice->problem.empty();
      supply.is_complete = supply.is_complete && is_read && peers == slice->slices_in_pool;
      if (is_read) supply.slices.push_back(slice);
    }
  }
  return supply;
}

void DeviceLedger::set_taken(const std::string& claim, const SharedAllocation& allocation,
                             bool is_taken) {
  if (!allocation) return;
  for (const AllocatedDevice& device : allocation->devices) {
    if (!device.is_admin) claims_by_device_.set_listed(device.id, claim, is_taken);
  }
}

bool DeviceLedger::is_taken(const std::string& device, const std::string& by_other_than) const {
  const auto& claims = claims_by_device_[device];
  return claims.size() > claims.count(by_other_than);
}

// ---- Extended resources

bool DeviceLedger::need_matching(const PodFacts& pod) const {
  const auto is_backed = [&](const auto& each) {
    return !class_of(each.resource, cluster_.objects).empty();
  };
  return !pod.devices.claims.empty() || std::ranges::any_of(pod.devices.extended, is_backed);
}

std::set<std::string> DeviceLedger::lend(Resources& capacity) const {
  std::set<std::string> lent;
  for (const auto& [name, each] : cluster_.objects.all<DeviceClass>()) {
    const std::string& resource = each.extended_resource;
    if (resource.empty() || capacity[resource] > Quantity()) continue;
    capacity[resource] = Quantity("1M");
    lent.insert(resource);
  }
  return lent;
}

void DeviceLedger::set_loans(const std::string& node, std::set<std::string> lent) {
  loans_.erase(node);
  if (!lent.empty()) loans_.emplace(node, std::move(lent));
}

// ---- Claims

SharedAllocation DeviceLedger::allocation_of(const ResourceClaim& claim) const {
  return claim.allocation ? claim.allocation : at_or_empty(dealings_, claim.key).chosen;
}

// Another scheduler may have given a device away at the same time. The watch shows allocations in
// order, so whoever wrote last finds this out before it binds its pod.
bool DeviceLedger::is_contested(const ResourceClaim& claim) const {
  return std::ranges::any_of(allocation_of(claim)->devices, [&](const AllocatedDevice& each) {
    return !each.is_admin && !each.is_share && is_taken(each.id, claim.key);
  });
}

void DeviceLedger::set_listed(const ResourceClaim& claim, bool is_listed) {
  set_taken(claim.key, claim.allocation, is_listed);
  Dealings& its = dealings_[claim.key];
  for (const SharedAllocation& each : std::exchange(its.sent, {}))
    set_taken(claim.key, each, false);
  its.withdrawal.reset();
  if (claim.allocation || (!its.uid.empty() && its.uid != claim.uid))
    set_taken(claim.key, std::exchange(its.chosen, {}), false);
  tidy(claim.key);
}

void DeviceLedger::tidy(const std::string& claim) {
  Dealings& its = dealings_.at(claim);
  if (!its.holders.empty()) return;
  set_taken(claim, std::exchange(its.chosen, {}), false);
  if (its.sent.empty() && !its.withdrawal && !its.lapsed) dealings_.erase(claim);
}

// ---- Holds

void DeviceLedger::hold(const std::string& id, DeviceChoice choice) {
  for (const auto& [key, allocation] : choice.allocations) {
    const auto* claim = cluster_.objects.find<ResourceClaim>(key);
    Dealings& its = dealings_[key];
    its.holders.insert(id);
    if (its.chosen || (claim != nullptr && claim->allocation)) continue;
    its.uid = claim == nullptr ? "" : claim->uid;
    set_taken(key, its.chosen = allocation, true);
  }
  holds_.emplace(id, std::move(choice));
}

bool DeviceLedger::release(const std::string& id) {
  const auto held = holds_.extract(id);
  if (!held) return false;
  for (const auto& [key, allocation] : held.mapped().allocations) {
    dealings_.at(key).holders.erase(id);
    tidy(key);
  }
  return true;
}

DeviceProgress DeviceLedger::progress_of(const PodName& pod, const DeviceChoice& choice,
                                         const ResourceClaim& claim) const {
  const auto failure = [&](const char* what) {
    return DeviceProgress{fmt::format("the resource claim {} {}", quote(claim.key), what)};
  };
  const SharedAllocation allocation = allocation_of(claim);
  if (claim.terminating) return failure("is being deleted");
  if (!allocation) return failure("has lost its devices");
  if (claim.key == choice.extended_claim.key &&
      (claim.owner_uid != pod.uid || claim.spec.requests != choice.extended_claim.spec.requests))
    return failure("was not made for this pod on this node");
  if (!reaches(allocation->nodes, cluster_.nodes.at(choice.node)))
    return failure("has devices that the node does not reach");
  const bool is_reserved = claim.consumers.contains(pod.uid);
  if (claim.consumers.size() == (is_reserved ? 1 : 0) && is_contested(claim))
    return failure("has lost a device to another claim");
  if (is_reserved && claim.allocation) return {};
  using enum DeviceWrite::Step;
  const auto step = claim.allocation ? reserve : claim.is_protected ? allocate : protect;
  DeviceWrite write{step, pod, claim};
  write.claim.allocation = allocation;
  return {.unwritten = std::move(write)};
}

DeviceProgress DeviceLedger::progress_of(const std::string& id, const PodDevices& pod) const {
  if (!holds_.contains(id)) return {"its devices are no longer held"};
  const DeviceChoice& choice = holds_.at(id);
  const PodName name = PodName::of(id);
  const auto for_extended = [&](DeviceWrite::Step step) {
    return DeviceProgress{.unwritten = {{step, name, choice.extended_claim, choice.extended}}};
  };
  for (const auto& [key, allocation] : choice.allocations) {
    const auto* claim = cluster_.objects.find<ResourceClaim>(key);
    if (claim == nullptr && key == choice.extended_claim.key)
      return for_extended(DeviceWrite::Step::create);
    if (claim == nullptr) return {fmt::format("the resource claim {} has gone", quote(key))};
    DeviceProgress progress = progress_of(name, choice, *claim);
    if (progress.unwritten || !progress.failure.empty()) return progress;
  }
  const bool is_announced = choice.extended.empty() || !pod.extended_claim.empty();
  return is_announced ? DeviceProgress() : for_extended(DeviceWrite::Step::announce);
}

void DeviceLedger::set_sent(const DeviceWrite& write, bool is_sent) {
  const ResourceClaim& as_read = write.claim;
  const auto* claim = cluster_.objects.find<ResourceClaim>(as_read.key);
  if (write.step != DeviceWrite::Step::allocate || claim == nullptr ||
      claim->resource_version != as_read.resource_version)
    return;
  if (!is_sent && !at_or_empty(dealings_, claim->key).sent.contains(as_read.allocation)) return;
  auto& sent = dealings_[claim->key].sent;
  is_sent ? void(sent.insert(as_read.allocation)) : void(sent.erase(sent.find(as_read.allocation)));
  set_taken(claim->key, as_read.allocation, is_sent);
  tidy(claim->key);
}

// An allocation that every node reaches is not what keeps the pod waiting.
std::vector<DeviceWrite> DeviceLedger::withdraw(const PodFacts& pod, bool lacks_room) {
  using enum DeviceWrite::Step;
  const PodName name = PodName::of(pod.id);
  std::vector<DeviceWrite> writes;
  for (const std::string& key : device_claim_keys(pod)) {
    const auto* claim = cluster_.objects.find<ResourceClaim>(key);
    if (claim == nullptr || !claim->allocation) continue;
    Dealings& its = dealings_[key];
    const bool is_reserved = claim->consumers.contains(name.uid);
    const bool is_alone = its.holders.empty() && claim->consumers.size() == (is_reserved ? 1 : 0);
    const bool is_in_the_way = lacks_room && claim->allocation->nodes != NodeTerms(1);
    if (is_alone && (is_reserved || is_in_the_way || is_contested(*claim))) {
      its.withdrawal = {deallocate, name, *claim};
    } else if (is_reserved && !its.withdrawal) {
      its.withdrawal = {leave, name, *claim};
    }
    if (its.withdrawal) writes.push_back(*its.withdrawal);
    tidy(key);
  }
  return writes;
}

void DeviceLedger::set_ended(const PodFacts& pod, bool has_ended) {
  const std::string uid = PodName::of(pod.id).uid;
  for (const std::string& key : device_claim_keys(pod)) {
    ResourceClaim* claim = find_in(cluster_.objects.all<ResourceClaim>(), key);
    if (claim == nullptr || (has_ended && claim->consumers.erase(uid) == 0)) continue;
    if (!has_ended) claim->consumers.insert(uid);
    Dealings& its = dealings_[key];
    if (has_ended ? claim->consumers.empty() && its.holders.empty() : its.lapsed != nullptr) {
      set_taken(key, has_ended ? claim->allocation : its.lapsed, !has_ended);
      std::swap(claim->allocation, its.lapsed);
    }
  }
}

}  // namespace berth::kube
