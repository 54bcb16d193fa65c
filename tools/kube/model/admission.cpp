#include "admission.hpp"

#include <fmt/core.h>

#include "text.hpp"

namespace berth::kube {
namespace {

void tolerate(Pod& pod, std::string_view condition, TaintEffect effect) {
  pod.rules.tolerations.push_back(
      {.key = fmt::format("node.kubernetes.io/{}", condition), .exists = true, .effect = effect});
}

// Adds what the API server does for every pod, and the controller for a DaemonSet's.
void add_usual_tolerations(Pod& pod, bool is_daemon, bool uses_host_network) {
  for (const std::string_view condition : {"not-ready", "unreachable"}) {
    const auto speaks_of_it = [&](const Toleration& each) {
      return (each.key.empty() || each.key == fmt::format("node.kubernetes.io/{}", condition)) &&
             each.effect.value_or(TaintEffect::no_execute) == TaintEffect::no_execute;
    };
    if (std::ranges::none_of(pod.rules.tolerations, speaks_of_it))
      tolerate(pod, condition, TaintEffect::no_execute);
  }
  if (!is_daemon) return;
  if (uses_host_network) tolerate(pod, "network-unavailable", TaintEffect::no_schedule);
  for (const auto* each : {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"})
    tolerate(pod, each, TaintEffect::no_schedule);
}

// ---- LimitRanges

// Earlier lists win over later ones. An amount may be more than a Quantity holds, since that is how
// people write "no limit".
Resources first_of(std::initializer_list<JsonValue> lists, Resources last = {}) {
  Resources amounts;
  for (const JsonValue& list : lists) {
    for (const JsonValue& each : list.members())
      amounts.emplace(each.name(), Quantity::saturating(each.scalar()));
  }
  amounts.merge(last);
  return amounts;
}

LimitRange read_limit_range(const JsonValue& object) {
  LimitRange range;
  for (const JsonValue& each : object["spec"]["limits"].items()) {
    const LimitRange::Bounds bounds{.min = first_of({each["min"]}),
                                    .max = first_of({each["max"]}),
                                    .max_ratio = first_of({each["maxLimitRequestRatio"]})};
    if (each["type"].text() == "Pod") range.of_pod = bounds;
    if (each["type"].text() != "Container") continue;
    range.of_container = bounds;
    range.limits = first_of({each["default"], each["max"]});
    range.requests = first_of({each["defaultRequest"], each["default"], each["max"], each["min"]});
  }
  return range;
}

// An amount that is missing meets no bound.
std::string violation(const LimitRange::Bounds& bounds, const Resources& requests,
                      const Resources& limits) {
  for (const auto& [name, least] : bounds.min) {
    if (!requests.contains(name) || requests.at(name) < least)
      return fmt::format("a request for {} of at least {}", name, least.to_string());
  }
  for (const auto& [name, most] : bounds.max) {
    if (!limits.contains(name) || limits.at(name) > most)
      return fmt::format("a limit on {} of at most {}", name, most.to_string());
  }
  for (const auto& [name, ratio] : bounds.max_ratio) {
    const auto request = static_cast<double>(at_or_empty(requests, name).thousandths());
    const auto limit = static_cast<double>(at_or_empty(limits, name).thousandths());
    if (!limits.contains(name) || limit * 1000 > request * static_cast<double>(ratio.thousandths()))
      return fmt::format("a limit on {} of at most {} times the request", name, ratio.to_string());
  }
  return {};
}

// Works out the requests and limits of the pod that was read from `body` again, and sets its
// `problem` if the API server would refuse them. Returns the amounts of cpu and memory that some
// container still lacks, such as "limits.cpu".
std::set<std::string> apply_ranges(const std::map<std::string, LimitRange>& ranges,
                                   const JsonValue& body, Pod& pod) {
  LimitRange usual;
  for (const auto& [name, range] : ranges) {
    usual.requests.insert(range.requests.begin(), range.requests.end());
    usual.limits.insert(range.limits.begin(), range.limits.end());
  }
  const auto check = [&](auto bounds, const Resources& requests, const Resources& limits,
                         const std::string& who) {
    for (const auto& [name, range] : ranges) {
      if (const std::string why = violation(range.*bounds, requests, limits); !why.empty())
        pod.problem = fmt::format("the LimitRange {} needs {} to have {}", name, who, why);
    }
  };
  sum_requests(body, ReadMode::manifest, usual.requests, pod);
  pod.limits = sum_limits(body, ReadMode::manifest, usual.limits);
  check(&LimitRange::of_pod, pod.requests, pod.limits, "the pod");
  if (!pod.problem.empty()) return {};
  std::set<std::string> unset;
  for (const JsonValue& container : containers_of(body["spec"])) {
    const JsonValue own = container["resources"];
    const Resources limits = first_of({own["limits"]}, usual.limits);
    const Resources requests = first_of({own["requests"], own["limits"]}, usual.requests);
    const std::string who = "the container " + quote(container["name"].text());
    check(&LimitRange::of_container, requests, limits, who);
    for (const auto& [name, limit] : limits) {
      if (at_or_empty(requests, name) > limit)
        pod.problem =
            fmt::format("{} asks for more {} than its limit, {}", who, name, limit.to_string());
    }
    for (const std::string name : {"cpu", "memory"}) {
      if (!requests.contains(name)) unset.insert("requests." + name);
      if (!limits.contains(name)) unset.insert("limits." + name);
    }
  }
  // The amounts of the whole pod stand in for its containers'.
  return body["spec"]["resources"].members().empty() ? unset : std::set<std::string>();
}

// ---- ResourceQuotas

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
    scopes.push_back({each["scopeName"].string(), test->second, read_strings(each["values"])});
    std::ranges::sort(scopes.back().values);
  }
  return scopes;
}

}  // namespace

void ResourceQuotas::read(const JsonValue& object) {
  const JsonValue metadata = object["metadata"];
  Quota& quota = by_namespace_[namespace_of(metadata)][metadata["name"].required_string()];
  quota.scopes = read_scopes(object["spec"]);
  quota.hard = first_of({object["spec"]["hard"]});
  quota.used.merge(first_of({object["status"]["used"]}));
}

void ResourceQuotas::count_unreported(std::span<const Replica> saved) {
  const auto reported = by_namespace_;
  for (const Replica& each : saved) {
    if (!each.shared->finished) charge(*each.shared);
  }
  for (const auto& [space, quotas] : reported) {
    for (const auto& [name, quota] : quotas) {
      for (const auto& [resource, used] : quota.used)
        by_namespace_[space][name].used[resource] = used;
    }
  }
}

std::string ResourceQuotas::refusal_of_unset(const Pod& pod,
                                             const std::set<std::string>& unset) const {
  for (const auto& [name, quota] : at_or_empty(by_namespace_, pod.space)) {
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
  for (const auto& [name, quota] : at_or_empty(by_namespace_, pod.space)) {
    if (!matches(quota.scopes, scopes_of(pod))) continue;
    for (const auto& [resource, wanted] : usage_of(pod)) {
      const Quantity* hard = find_in(quota.hard, resource);
      const Quantity used = at_or_empty(quota.used, resource);
      if (!hard || wanted.thousandths() <= hard->thousandths() - used.thousandths()) continue;
      return fmt::format("it needs {} of {}, and the resource quota {} has used {} of {}",
                         wanted.to_string(), resource, name, used.to_string(), hard->to_string());
    }
  }
  return {};
}

bool ResourceQuotas::limit_any(const std::string& space, const std::set<std::string>& ends) const {
  const auto is_named = [&](const auto& limit) {
    return std::ranges::any_of(ends, [&](const auto& end) { return limit.first.ends_with(end); });
  };
  return std::ranges::any_of(at_or_empty(by_namespace_, space), [&](const auto& quota) {
    return std::ranges::any_of(quota.second.hard, is_named);
  });
}

void ResourceQuotas::change_usage(const Pod& pod, void (&change)(Resources&, const Resources&)) {
  if (!by_namespace_.contains(pod.space)) return;
  const Resources usage = usage_of(pod);
  for (auto& [name, quota] : by_namespace_[pod.space]) {
    if (matches(quota.scopes, scopes_of(pod))) change(quota.used, usage);
  }
}

// ---- Admission

void Admission::read(std::string_view kind, const JsonValue& object) {
  const auto name = [&] { return object["metadata"]["name"].required_string(); };
  if (kind == "LimitRange")
    limit_ranges_[namespace_of(object["metadata"])][name()] = read_limit_range(object);
  if (kind == "ResourceQuota") quotas.read(object);
  if (kind == "PriorityClass") {
    const Priority priority{object["value"].int32_or(0),
                            object["preemptionPolicy"].text() != "Never"};
    priorities_[name()] = priority;
    if (object["globalDefault"].boolean()) priorities_[""] = priority;
  } else if (kind == "RuntimeClass") {
    std::string problem;
    runtimes_[name()] = {
        .overhead = read_amounts(object["overhead"]["podFixed"], problem),
        .node_selector = equalities(read_labels(object["scheduling"]["nodeSelector"])),
        .tolerations = read_tolerations(object["scheduling"]["tolerations"])};
    if (!problem.empty()) refuse(problem);
  }
}

bool Admission::give_priority(Pod& pod) const {
  if (pod.priority) return true;
  const auto known = priorities_.find(pod.priority_class);
  if (known == priorities_.end()) return pod.priority_class.empty();
  pod.priority = known->second.value;
  pod.may_preempt = pod.may_preempt && known->second.may_preempt;
  return true;
}

bool Admission::give_runtime(Pod& pod) const {
  if (pod.runtime_class.empty() || pod.has_overhead) return true;
  const auto runtime = runtimes_.find(pod.runtime_class);
  if (runtime == runtimes_.end()) return false;
  const auto& [overhead, node_selector, tolerations] = runtime->second;
  add_to(pod.requests, overhead);
  round_up(pod.requests);
  std::ranges::copy(node_selector, std::back_inserter(pod.rules.node_selector));
  std::ranges::copy(tolerations, std::back_inserter(pod.rules.tolerations));
  return true;
}

void Admission::admit_saved(std::vector<Replica>& pods) {
  // A saved cluster seldom has the classes, but its pods show what they gave.
  for (const Replica& each : pods) {
    if (const Pod& pod = *each.shared; !pod.priority_class.empty() && pod.priority)
      priorities_.try_emplace(pod.priority_class, Priority{*pod.priority, pod.may_preempt});
  }
  std::shared_ptr<const Pod> before;
  std::shared_ptr<const Pod> after;
  for (Replica& each : pods) {
    if (each.shared != before) {
      Pod pod = *(before = each.shared);
      give_priority(pod);
      give_runtime(pod);
      after = std::make_shared<const Pod>(std::move(pod));
    }
    each.shared = after;
  }
  quotas.count_unreported(pods);
}

void Admission::admit(Workload& workload, std::vector<std::string>& warnings) const {
  Pod& pod = workload.pod;
  if (!give_priority(pod)) {
    warnings.push_back(
        fmt::format("{}: neither file has the PriorityClass {}, so its priority is taken as 0",
                    PodName::of(pod.id).text(), quote(pod.priority_class)));
  }
  if (workload.body.empty()) return;
  simdjson::dom::parser parser;
  const JsonValue body = JsonValue::parse(parser, workload.body);
  const auto unset = apply_ranges(at_or_empty(limit_ranges_, pod.space), body, pod);
  if (pod.problem.empty()) pod.problem = quotas.refusal_of_unset(pod, unset);
  add_usual_tolerations(pod, workload.kind == "DaemonSet", body["spec"]["hostNetwork"].boolean());
  if (!give_runtime(pod))
    pod.rules.unchecked =
        "the RuntimeClass " + quote(pod.runtime_class) + ", which neither file has";
  const auto is_made = [](const ClaimUse& use) { return use.source != ClaimUse::Source::named; };
  if (workload.old_pods.size() >= workload.replicas.value_or(1)) return;
  if (std::ranges::any_of(pod.volumes.claims, is_made) &&
      quotas.limit_any(pod.space, {"requests.storage", "persistentvolumeclaims"}))
    pod.rules.unchecked = "its new claims against the resource quota on storage";
  if (std::ranges::count(pod.devices.claims, "", &DeviceClaimUse::claim) > 0 &&
      quotas.limit_any(pod.space, {"resource.k8s.io/devices", "resourceclaims.resource.k8s.io"}))
    pod.rules.unchecked = "its new claims against the resource quota on devices";
}

}  // namespace berth::kube
