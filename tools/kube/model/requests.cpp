// What a pod takes from its node.

#include <algorithm>
#include <limits>
#include <map>

#include "pod.hpp"
#include "value.hpp"

namespace berth::kube {
namespace {

constexpr std::int64_t most_thousandths = std::numeric_limits<std::int64_t>::max();

void raise_to(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

bool is_resize_infeasible(const Value& status) {
  return std::ranges::any_of(status["conditions"].items(), [](const Value& each) {
    return each["type"].text() == "PodResizePending" && each["reason"].text() == "Infeasible";
  });
}

class RequestReader {
 public:
  RequestReader(const Value& pod, Depth depth, std::string& problem)
      : spec_(pod["spec"]), is_manifest_(depth == Depth::manifest), problem_(problem) {
    const Value status = pod["status"];
    for (const auto* list : {"containerStatuses", "initContainerStatuses"}) {
      for (const Value& each : status[list].items()) {
        if (each["resources"]) resized_.emplace(each["name"].text(), each);
      }
    }
    ignores_spec_ = !resized_.empty() && is_resize_infeasible(status);
  }

  // Init containers run one at a time, each beside the sidecars that come before it. Sidecars stay.
  Resources run() {
    Resources total;
    Resources peak;
    for (const Value& container : spec_["initContainers"].items()) {
      const bool is_sidecar = container["restartPolicy"].text() == "Always";
      Resources meanwhile = total;
      add_to(meanwhile, is_sidecar ? held_by(container) : asked_by(container));
      raise_to(peak, meanwhile);
      if (is_sidecar) total = std::move(meanwhile);
    }
    for (const Value& container : spec_["containers"].items()) add_to(total, held_by(container));
    raise_to(total, peak);
    if (is_manifest_) total.merge(amounts(spec_["resources"]["limits"]));
    for (const auto& [name, amount] : amounts(spec_["resources"]["requests"])) total[name] = amount;
    add_to(total, amounts(spec_["overhead"]));
    std::erase_if(total, [](const auto& entry) { return entry.second == Quantity(); });
    round_up(total);
    return total;
  }

 private:
  Resources amounts(const Value& list) { return read_amounts(list, problem_); }

  Resources asked_by(const Value& container) {
    Resources asked = amounts(container["resources"]["requests"]);
    if (is_manifest_) asked.merge(amounts(container["resources"]["limits"]));
    return asked;
  }

  // While it is being resized, the largest of what it asks for, was given and uses.
  Resources held_by(const Value& container) {
    const auto status = resized_.find(container["name"].text());
    if (status == resized_.end()) return asked_by(container);
    Resources held = ignores_spec_ ? Resources() : asked_by(container);
    raise_to(held, amounts(status->second["resources"]["requests"]));
    raise_to(held, amounts(status->second["allocatedResources"]));
    return held;
  }

  Value spec_;
  bool is_manifest_;
  std::string& problem_;
  std::map<std::string, Value> resized_;  // the containers' statuses, by name
  bool ignores_spec_ = false;
};

}  // namespace

void add_to(Resources& sum, const Resources& more) {
  for (const auto& [name, amount] : more) {
    const std::int64_t held = sum[name].thousandths();
    sum[name] =
        Quantity::from_thousandths(held + std::min(most_thousandths - held, amount.thousandths()));
  }
}

void round_up(Resources& amounts) {
  for (auto& [name, amount] : amounts) {
    const std::int64_t short_by = (1000 - (amount.thousandths() % 1000)) % 1000;
    if (name == "cpu" || amount.thousandths() > most_thousandths - short_by) continue;
    amount = Quantity::from_thousandths(amount.thousandths() + short_by);
  }
}

// Kubernetes admits amounts that a Quantity cannot hold. One such pod must not stop the mirror.
Resources read_amounts(const Value& amounts, std::string& problem) {
  Resources resources;
  for (const Value& amount : amounts.entries()) {
    const std::string text = amount.scalar();
    try {
      resources.emplace(amount.key(), text);
    } catch (const Error& error) {
      problem = fmt::format("the request for {}: {}", quote(amount.key()), error.what());
    }
  }
  return resources;
}

Resources effective_requests(const Value& pod, Depth depth, std::string& problem) {
  return RequestReader(pod, depth, problem).run();
}

}  // namespace berth::kube
