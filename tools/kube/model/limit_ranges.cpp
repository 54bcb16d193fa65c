#include "limit_ranges.hpp"

#include <fmt/core.h>
#include <berth/error.hpp>

#include <optional>

#include "json_reader.hpp"
#include "objects.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

// Earlier lists win over later ones.
Resources first_of(std::initializer_list<JsonValue> lists, Resources last = {}) {
  Resources amounts;
  for (const JsonValue& list : lists) {
    for (const JsonValue& each : list.members())
      amounts.emplace(each.name(), Quantity::saturating(each.scalar()));
  }
  amounts.merge(last);
  return amounts;
}

std::optional<double> amount_of(const Resources& amounts, const std::string& name) {
  const auto found = amounts.find(name);
  if (found == amounts.end()) return std::nullopt;
  return static_cast<double>(found->second.thousandths());
}

}  // namespace

void LimitRanges::read(const JsonValue& object) {
  const JsonValue metadata = object["metadata"];
  Range& range = by_namespace_[namespace_of(metadata)][metadata["name"].required_string()] = {};
  for (const JsonValue& each : object["spec"]["limits"].items()) {
    const Bounds bounds{.min = first_of({each["min"]}),
                        .max = first_of({each["max"]}),
                        .max_ratio = first_of({each["maxLimitRequestRatio"]})};
    if (each["type"].text() == "Pod") range.of_pod = bounds;
    if (each["type"].text() != "Container") continue;
    range.of_container = bounds;
    range.limits = first_of({each["default"], each["max"]});
    range.requests = first_of({each["defaultRequest"], each["default"], each["max"], each["min"]});
  }
}

// An amount that is missing meets no bound.
std::string LimitRanges::violation(const Bounds& bounds, const Resources& requests,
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
    const auto limit = amount_of(limits, name);
    const double allowed =
        amount_of(requests, name).value_or(0) * *amount_of(bounds.max_ratio, name);
    if (!limit || *limit * 1000 > allowed)
      return fmt::format("a limit on {} of at most {} times the request", name, ratio.to_string());
  }
  return {};
}

std::set<std::string> LimitRanges::apply(const JsonValue& body, Pod& pod) const {
  const auto found = by_namespace_.find(pod.space);
  const auto ranges = found == by_namespace_.end() ? std::map<std::string, Range>() : found->second;
  Range usual;
  for (const auto& [name, range] : ranges) {
    usual.requests.insert(range.requests.begin(), range.requests.end());
    usual.limits.insert(range.limits.begin(), range.limits.end());
  }
  const auto check = [&](Bounds Range::* bounds, const Resources& requests, const Resources& limits,
                         const std::string& who) {
    for (const auto& [name, range] : ranges) {
      if (const std::string why = violation(range.*bounds, requests, limits); !why.empty())
        pod.problem = fmt::format("the LimitRange {} needs {} to have {}", name, who, why);
    }
  };
  std::string ignored;  // Reading the pod has told of it.
  pod.requests =
      effective_requests(body, ReadMode::manifest, ignored, {"requests", usual.requests});
  pod.assumed = assumed_beyond(pod.requests, body, ReadMode::manifest, usual.requests);
  pod.limits = effective_requests(body, ReadMode::manifest, ignored, {"limits", usual.limits});
  check(&Range::of_pod, pod.requests, pod.limits, "the pod");
  if (!pod.problem.empty()) return {};
  std::set<std::string> unset;
  for (const auto* list : {"initContainers", "containers"}) {
    for (const JsonValue& container : body["spec"][list].items()) {
      const JsonValue own = container["resources"];
      const Resources limits = first_of({own["limits"]}, usual.limits);
      const Resources requests = first_of({own["requests"], own["limits"]}, usual.requests);
      const std::string who = "the container " + quote(container["name"].text());
      check(&Range::of_container, requests, limits, who);
      for (const auto& [name, limit] : limits) {
        if (requests.contains(name) && requests.at(name) > limit)
          pod.problem =
              fmt::format("{} asks for more {} than its limit, {}", who, name, limit.to_string());
      }
      for (const std::string name : {"cpu", "memory"}) {
        if (!requests.contains(name)) unset.insert("requests." + name);
        if (!limits.contains(name)) unset.insert("limits." + name);
      }
    }
  }
  // The amounts of the whole pod stand in for its containers'.
  return body["spec"]["resources"].members().empty() ? unset : std::set<std::string>();
}

}  // namespace berth::kube
