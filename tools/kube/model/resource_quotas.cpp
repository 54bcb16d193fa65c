#include "resource_quotas.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>

#include <algorithm>
#include <cstdint>

#include "json_reader.hpp"
#include "objects.hpp"

namespace berth::kube {
namespace {

// The amounts have every name that a quota may give them.
Resources usage_of(const Pod& pod) {
  Resources usage = pod.requests;
  for (const auto& [name, amount] : pod.requests) usage["requests." + name] = amount;
  for (const auto& [name, amount] : pod.limits) usage["limits." + name] = amount;
  usage["pods"] = usage["count/pods"] = 1;
  return usage;
}

// A quota selects pods by these as if they were labels.
ContainerLabels scopes_of(const Pod& pod) {
  const auto has = [&](const char* name) {
    return pod.requests.contains(name) || pod.limits.contains(name);
  };
  ContainerLabels scopes{{has("cpu") || has("memory") ? "NotBestEffort" : "BestEffort", ""},
                         {pod.deadline ? "Terminating" : "NotTerminating", ""}};
  if (!pod.priority_class.empty()) scopes["PriorityClass"] = pod.priority_class;
  for (const auto* terms :
       {&pod.rules.affinity, &pod.rules.anti_affinity, &pod.rules.preferred_affinity}) {
    for (const AffinityTerm& term : *terms) {
      if (term.namespace_selector || !term.namespaces.empty()) scopes["CrossNamespacePodAffinity"];
    }
  }
  return scopes;
}

Requirements read_scopes(const JsonValue& spec) {
  using enum Requirement::Test;
  Requirements scopes;
  for (const JsonValue& each : spec["scopes"].items())
    scopes.push_back({.key = each.string(), .test = exists});
  const std::map<std::string, Requirement::Test> tests{
      {"In", in}, {"NotIn", not_in}, {"Exists", exists}, {"DoesNotExist", missing}};
  for (const JsonValue& each : spec["scopeSelector"]["matchExpressions"].items()) {
    const auto test = tests.find(each["operator"].string());
    if (test == tests.end()) each["operator"].refuse("must be In, NotIn, Exists or DoesNotExist");
    Requirement scope{.key = each["scopeName"].string(), .test = test->second};
    for (const JsonValue& value : each["values"].items()) scope.values.push_back(value.string());
    std::ranges::sort(scope.values);
    scopes.push_back(scope);
  }
  return scopes;
}

// A limit may be more than a Quantity holds, since that is how people write "no limit".
Resources read_totals(const JsonValue& amounts) {
  Resources totals;
  for (const JsonValue& each : amounts.members())
    totals.emplace(each.name(), Quantity::saturating(each.scalar()));
  return totals;
}

}  // namespace

void ResourceQuotas::read(const JsonValue& object) {
  const JsonValue metadata = object["metadata"];
  Quota& quota = by_namespace_[namespace_of(metadata)][metadata["name"].required_string()];
  quota.scopes = read_scopes(object["spec"]);
  quota.hard = read_totals(object["spec"]["hard"]);
  quota.used.merge(read_totals(object["status"]["used"]));
}

void ResourceQuotas::count_unreported(std::span<const Replica> saved) {
  ResourceQuotas counted = *this;
  for (auto& [space, quotas] : counted.by_namespace_) {
    for (auto& [name, quota] : quotas) quota.used.clear();
  }
  for (const Replica& each : saved) {
    if (!each.shared->finished) counted.charge(*each.shared);
  }
  for (auto& [space, quotas] : counted.by_namespace_) {
    for (auto& [name, quota] : quotas) by_namespace_[space][name].used.merge(quota.used);
  }
}

const ResourceQuotas::ByName& ResourceQuotas::of(const std::string& space) const {
  static const ByName none;
  const auto found = by_namespace_.find(space);
  return found == by_namespace_.end() ? none : found->second;
}

std::string ResourceQuotas::refusal_of_unset(const Pod& pod,
                                             const std::set<std::string>& unset) const {
  for (const auto& [name, quota] : of(pod.space)) {
    for (const auto& [resource, hard] : quota.hard) {
      if ((unset.contains(resource) || unset.contains("requests." + resource)) &&
          matches(quota.scopes, scopes_of(pod))) {
        return fmt::format("the resource quota {} needs {} in every container", name, resource);
      }
    }
  }
  return {};
}

std::string ResourceQuotas::refusal(const Pod& pod) const {
  for (const auto& [name, quota] : of(pod.space)) {
    if (!matches(quota.scopes, scopes_of(pod))) continue;
    for (const auto& [resource, wanted] : usage_of(pod)) {
      const auto hard = quota.hard.find(resource);
      if (hard == quota.hard.end()) continue;
      const Quantity used = quota.used.contains(resource) ? quota.used.at(resource) : Quantity();
      if (wanted.thousandths() <= hard->second.thousandths() - used.thousandths()) continue;
      return fmt::format("it needs {} of {}, and the resource quota {} has used {} of {}",
                         wanted.to_string(), resource, name, used.to_string(),
                         hard->second.to_string());
    }
  }
  return {};
}

bool ResourceQuotas::limit_any(const std::string& space, const std::set<std::string>& ends) const {
  const auto is_named = [&](const auto& limit) {
    return std::ranges::any_of(ends, [&](const auto& end) { return limit.first.ends_with(end); });
  };
  return std::ranges::any_of(of(space), [&](const auto& quota) {
    return std::ranges::any_of(quota.second.hard, is_named);
  });
}

void ResourceQuotas::add(const Pod& pod, int sign) {
  const auto found = by_namespace_.find(pod.space);
  if (found == by_namespace_.end()) return;
  const Resources usage = usage_of(pod);
  for (auto& [name, quota] : found->second) {
    if (!matches(quota.scopes, scopes_of(pod))) continue;
    if (sign > 0) add_to(quota.used, usage);
    for (const auto& [resource, amount] : sign > 0 ? Resources() : usage) {
      const std::int64_t left = quota.used[resource].thousandths() - amount.thousandths();
      quota.used[resource] = Quantity::from_thousandths(std::max<std::int64_t>(left, 0));
    }
  }
}

}  // namespace berth::kube
