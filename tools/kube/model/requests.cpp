// Works out what a pod takes from its node, and sums its limits in the same way.

#include <fmt/core.h>
#include <berth/error.hpp>

#include "json_reader.hpp"
#include "pod.hpp"
#include "text.hpp"

namespace berth::kube {
namespace {

constexpr auto is_zero = [](const auto& entry) { return entry.second == Quantity(); };

void raise_to(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

bool is_resize_infeasible(const JsonValue& status) {
  return std::ranges::any_of(status["conditions"].items(), [](const JsonValue& each) {
    return each["type"].text() == "PodResizePending" && each["reason"].text() == "Infeasible";
  });
}

// Kubernetes admits amounts that a Quantity cannot hold. One such pod must not stop the mirror.
Resources read_amount(std::string_view name, const JsonValue& amount, std::string& problem) {
  const std::string text = amount.scalar();
  try {
    return {{std::string(name), Quantity(text)}};
  } catch (const Error& error) {
    problem = fmt::format("the request for {}: {}", quote(name), error.what());
    return {};
  }
}

class RequestReader {
 public:
  RequestReader(const JsonValue& pod, ReadMode mode, std::string_view field,
                const Resources& defaults)
      : spec_(pod["spec"]),
        status_(pod["status"]),
        is_manifest_(mode == ReadMode::manifest),
        field_(field),
        defaults_(defaults) {
    for (const auto* list : {"containerStatuses", "initContainerStatuses"}) {
      for (const JsonValue& each : status_[list].items()) {
        if (each["resources"]) resized_.emplace(each["name"].string(), each);
      }
    }
  }

  // Init containers run one at a time, each beside the sidecars that come before it. Sidecars stay.
  Resources run() {
    Resources total;
    Resources peak;
    for (const JsonValue& container : spec_["initContainers"].items()) {
      const bool is_sidecar = container["restartPolicy"].text() == "Always";
      Resources meanwhile = total;
      add_to(meanwhile, is_sidecar ? held_by(container) : asked_by(container));
      raise_to(peak, meanwhile);
      if (is_sidecar) total = std::move(meanwhile);
    }
    for (const JsonValue& container : spec_["containers"].items())
      add_to(total, held_by(container));
    raise_to(total, peak);
    for (const JsonValue& claim : status_["nodeAllocatableResourceClaimStatuses"].items())
      add_claim(claim, total);
    apply_pod_level(total);
    add_to(total, amounts(spec_["overhead"]));
    std::erase_if(total, is_zero);
    round_up(total);
    return total;
  }

  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  Resources amounts(const JsonValue& list) { return read_amounts(list, problem_); }

  Resources asked_by(const JsonValue& container) {
    Resources asked = amounts(container["resources"][field_]);
    if (is_manifest_) asked.merge(amounts(container["resources"]["limits"]));
    asked.insert(defaults_.begin(), defaults_.end());
    return asked;
  }

  // A container that is being resized holds the most of what it asks for, was given and uses.
  Resources held(Resources asked, const JsonValue& status) {
    if (!status["resources"]) return asked;
    if (is_resize_infeasible(status_)) asked.clear();
    raise_to(asked, amounts(status["resources"][field_]));
    if (field_ == "requests") raise_to(asked, amounts(status["allocatedResources"]));
    return asked;
  }

  Resources held_by(const JsonValue& container) {
    const JsonValue* status = find_in(resized_, container["name"].string());
    return status == nullptr ? asked_by(container) : held(asked_by(container), *status);
  }

  // Kubernetes 1.36 reports `resources`, and later releases `mapping` and `overhead`.
  void add_claim(const JsonValue& claim, Resources& total) {
    const auto add = [&](const JsonValue& entry, std::string_view field) {
      if (entry[field]) add_to(total, read_amount(entry["name"].text(), entry[field], problem_));
    };
    add_to(total, amounts(claim["resources"]));
    for (const JsonValue& entry : claim["mapping"].items()) add(entry, "quantity");
    for (const JsonValue& entry : claim["overhead"].items()) {
      add(entry, "perPod");
      for (auto left = claim["containers"].items().size(); left > 0; --left)
        add(entry, "perContainer");
    }
  }

  // A limit stands in for a request that no container makes, and always for one of huge pages.
  void apply_pod_level(Resources& total) {
    Resources asked = amounts(spec_["resources"][field_]);
    if (is_manifest_) {
      for (const auto& limit : amounts(spec_["resources"]["limits"])) {
        if (limit.first.starts_with("hugepages-") || !total.contains(limit.first))
          asked.insert(limit);
      }
    }
    if (asked.empty()) return;
    for (const auto& [name, amount] : held(asked, status_)) {
      const bool is_pod_level = name == "cpu" || name == "memory" || name.starts_with("hugepages-");
      if (is_pod_level || asked.contains(name)) total[name] = amount;
    }
  }

  JsonValue spec_;
  JsonValue status_;
  bool is_manifest_;
  std::string_view field_;  // It is "requests" or "limits".
  const Resources& defaults_;
  std::string problem_;
  std::map<std::string, JsonValue> resized_;  // It has the containers' statuses, by name.
};

}  // namespace

void add_to(Resources& sum, const Resources& more) {
  for (const auto& [name, amount] : more) {
    const std::int64_t held = sum[name].thousandths();
    sum[name] = Quantity::from_thousandths(held + std::min(INT64_MAX - held, amount.thousandths()));
  }
}

void take_from(Resources& sum, const Resources& less) {
  for (const auto& [name, amount] : less) {
    const std::int64_t left = sum[name].thousandths() - amount.thousandths();
    sum[name] = Quantity::from_thousandths(std::max<std::int64_t>(left, 0));
  }
}

void round_up(Resources& amounts) {
  for (auto& [name, amount] : amounts) {
    const std::int64_t short_by = (1000 - (amount.thousandths() % 1000)) % 1000;
    if (name == "cpu" || amount.thousandths() > INT64_MAX - short_by) continue;
    amount = Quantity::from_thousandths(amount.thousandths() + short_by);
  }
}

Resources read_amounts(const JsonValue& amounts, std::string& problem) {
  Resources resources;
  for (const JsonValue& amount : amounts.members())
    resources.merge(read_amount(amount.name(), amount, problem));
  return resources;
}

Resources sum_limits(const JsonValue& object, ReadMode mode, const Resources& defaults) {
  return RequestReader(object, mode, "limits", defaults).run();
}

const Resources& assumed_requests() {
  static const Resources amounts{{"cpu", Quantity("100m")}, {"memory", Quantity("200Mi")}};
  return amounts;
}

std::string sum_requests(const JsonValue& object, ReadMode mode, Resources defaults, Pod& pod) {
  RequestReader reader(object, mode, "requests", defaults);
  pod.requests = reader.run();
  const auto names_both = [](const JsonValue& container) {
    const JsonValue asked = container["resources"]["requests"];
    return asked["cpu"] && asked["memory"];
  };
  if (std::ranges::all_of(containers_of(object["spec"]), names_both)) return reader.problem();
  defaults.insert(assumed_requests().begin(), assumed_requests().end());
  pod.assumed = RequestReader(object, mode, "requests", defaults).run();
  take_from(pod.assumed, pod.requests);
  std::erase_if(pod.assumed, is_zero);
  return reader.problem();
}

}  // namespace berth::kube
