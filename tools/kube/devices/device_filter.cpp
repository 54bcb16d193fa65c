#include <fmt/core.h>

#include "device_ledger.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

using enum Verdict::Answer;

constexpr std::size_t most_consumers = 256;  // This is the API server's limit.

std::string uid_of(const PodFacts& pod) {
  return pod.devices.uid.empty() ? PodName::of(pod.id).uid : pod.devices.uid;
}

Verdict claim_refusal(const std::string& key, std::string_view why) {
  return {no, fmt::format("the resource claim {} {}", quote(key), why)};
}

Verdict unknown_in(const std::string& what, const char* kind, const std::string& key) {
  return {unknown, fmt::format("{} of the {} {}", what, kind, quote(key))};
}

}  // namespace

// ---- The pod's claims

DeviceFilter::DeviceFilter(const DeviceLedger& ledger, const PodFacts& pod)
    : ledger_(ledger), objects_(ledger.cluster_.objects), pod_(pod), uid_(uid_of(pod)) {
  const std::vector<std::string> keys = device_claim_keys(pod);
  std::set<std::string> seen;
  for (std::size_t i = 0; i < keys.size() && obstacle_.answer == yes; ++i) {
    const bool is_extended = i == pod.devices.claims.size();
    if (is_extended) extended_key_ = keys[i];
    if (is_extended && objects_.find<ResourceClaim>(keys[i]) == nullptr) break;
    if (!is_extended && pod.devices.claims[i].claim.empty()) {
      obstacle_ = {no, "no claim has been made from the template " +
                           quote(pod.devices.claims[i].claim_template)};
    } else if (seen.insert(keys[i]).second) {
      obstacle_ = add_claim(keys[i], is_extended || !pod.devices.claims[i].claim_template.empty());
    }
  }
}

Verdict DeviceFilter::add_claim(const std::string& key, bool must_own) {
  const auto* claim = objects_.find<ResourceClaim>(key);
  if (claim == nullptr) return claim_refusal(key, "does not exist");
  if (!claim->problem.empty()) return claim_refusal(key, "cannot be read: " + claim->problem);
  if (claim->terminating) return claim_refusal(key, "is being deleted");
  if (must_own && claim->owner_uid != uid_) return claim_refusal(key, "was not made for this pod");
  const auto& dealings = at_or_empty(ledger_.dealings_, key);
  if (dealings.withdrawal) return claim_refusal(key, "is being released");
  const SharedAllocation allocation = ledger_.allocation_of(*claim);
  if (!allocation) return add_wants(*claim, demand_);
  if (!allocation->unknown.empty()) return unknown_in(allocation->unknown, "resource claim", key);
  std::size_t others = claim->consumers.size() - claim->consumers.count(uid_);
  if (others == 0 && ledger_.is_contested(*claim))
    return claim_refusal(key, "has a device that another claim has too");
  for (const std::string& id : dealings.holders)
    others += id == pod_.id || claim->consumers.contains(PodName::of(id).uid) ? 0 : 1;
  if (others >= most_consumers) return claim_refusal(key, "has as many pods as it can");
  allocated_[key] = allocation;
  return {yes};
}

Verdict DeviceFilter::add_wants(const ResourceClaim& claim, Demand& demand) const {
  const DeviceSpec& spec = claim.spec;
  if (!spec.unknown.empty()) return unknown_in(spec.unknown, "resource claim", claim.key);
  if (demand.claims.size() == most_claims)
    return {unknown, fmt::format("more than {} resource claims of one pod", most_claims)};
  for (const auto& alternatives : spec.requests) {
    const std::size_t next = demand.wants.size() + alternatives.size();
    for (const DeviceRequest& request : alternatives) {
      const auto* its_class = objects_.find<DeviceClass>(request.device_class);
      if (its_class == nullptr)
        return claim_refusal(claim.key, "names the missing class " + quote(request.device_class));
      if (const std::string why = its_class->unknown + its_class->problem; !why.empty())
        return unknown_in(why, "device class", its_class->key);
      Want& want = demand.wants.emplace_back(Want{demand.claims.size(), next, &request, its_class});
      for (const auto* list : {&its_class->selectors, &request.selectors}) {
        for (const std::string& expression : *list) {
          want.selectors.push_back(selector_for(expression, ledger_.selectors_));
          const std::string& what = want.selectors.back()->unknown();
          if (what.empty()) continue;
          return list == &request.selectors ? unknown_in(what, "resource claim", claim.key)
                                            : unknown_in(what, "device class", its_class->key);
        }
      }
      for (std::size_t i = 0; i < spec.constraints.size(); ++i) {
        if (request.is_among(spec.constraints[i].requests))
          want.constraints.push_back(demand.attributes.size() + i);
      }
    }
  }
  for (const MatchAttribute& each : spec.constraints) demand.attributes.push_back(each.attribute);
  demand.claims.push_back(&claim);
  return {yes};
}

std::vector<NodeTerms> DeviceFilter::affinities() const {
  return transformed(allocated_, [](const auto& each) { return each.second->nodes; });
}

// ---- One node

// A device plugin serves the resources that the node has of its own.
void DeviceFilter::plan_extended(DeviceChoice& choice) const {
  for (const ExtendedRequest& each : pod_.devices.extended) {
    const bool is_lent = ledger_.loans_of(choice.node).contains(each.resource);
    if (!is_lent && !each.resource.starts_with(class_resource_prefix)) continue;
    choice.extended.push_back(each);
    choice.extended_claim.key = extended_key_;
    choice.extended_claim.spec.requests.push_back(
        {{.name = each.name,
          .device_class = class_of(each.resource, objects_),
          .count = each.count}});
  }
}

Verdict DeviceFilter::allocate_on(const Demand& demand, DeviceChoice& choice) const {
  if (demand.claims.empty()) return {yes};
  Allocated made = allocate(demand, ledger_.supply_of(choice.node));
  choice.allocations.merge(made.allocations);
  return made.verdict;
}

DeviceMatch DeviceFilter::match(const std::string& node) const {
  if (obstacle_.answer != yes) return {obstacle_};
  for (const auto& [key, allocation] : allocated_) {
    if (!reaches(allocation->nodes, ledger_.cluster_.nodes.at(node)))
      return {claim_refusal(key, "has its devices elsewhere")};
  }
  DeviceChoice choice{.node = node, .allocations = allocated_};
  plan_extended(choice);
  const auto* earlier = objects_.find<ResourceClaim>(extended_key_);
  if (earlier != nullptr && earlier->spec.requests != choice.extended_claim.spec.requests)
    return {claim_refusal(extended_key_, "was made for another kind of node")};
  if (earlier != nullptr || choice.extended.empty())
    return {allocate_on(demand_, choice), std::move(choice)};
  Demand more = demand_;
  const Verdict verdict = add_wants(choice.extended_claim, more);
  return {verdict.answer == yes ? allocate_on(more, choice) : verdict, std::move(choice)};
}

// ---- Simulating

void provide_device_claims(ObjectStore& objects, Pod& pod, bool is_recreated) {
  if (!pod.devices.claims.empty() && objects.all<DeviceClass>().empty() &&
      objects.all<ResourceSlice>().empty()) {
    pod.rules.unchecked = "its resource claims, since the cluster was saved without its devices";
    pod.devices.claims.clear();
  }
  if (is_recreated) pod.devices.extended_claim.clear();
  const PodName name = PodName::of(pod.id);
  for (DeviceClaimUse& use : pod.devices.claims) {
    if (use.claim_template.empty()) continue;
    const auto* old = objects.find<ResourceClaim>(pod.space + '/' + use.claim);
    const auto* from = objects.find<ResourceClaimTemplate>(pod.space + '/' + use.claim_template);
    if (!use.claim.empty() && !is_recreated) continue;
    if (from == nullptr && old == nullptr) {
      if (objects.all<ResourceClaimTemplate>().empty())
        pod.rules.unchecked = "its resource claims, since no template of one was saved";
      continue;
    }
    use.claim = fmt::format("{}-{}-new", name.name, use.name);
    const Kept made{.key = pod.space + '/' + use.claim, .owner_uid = uid_of(pod)};
    objects.all<ResourceClaim>().insert(
        {made.key, {made, from != nullptr ? from->spec : old->spec}});
  }
}

}  // namespace berth::kube
