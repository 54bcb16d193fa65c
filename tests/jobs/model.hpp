#pragma once

// A slow model of a small cluster: it tries every way of seating a job.

#include <berth/berth.hpp>

#include <algorithm>
#include <random>

namespace berth::test::job_model {

inline std::int64_t amount(const Resources& resources, const char* name) {
  return resources.contains(name) ? resources.at(name).thousandths() : 0;
}

struct Dice {
  // From 0 to one less than the bound.
  int below(int bound) { return static_cast<int>(engine() % bound); }

  std::mt19937 engine;
};

class Cluster {
 public:
  explicit Cluster(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) {
      const std::size_t gpus = node.devices.contains("gpu") ? node.devices.at("gpu") : 0;
      free_[node.name] = {&node, amount(node.capacity, "cpu"),
                          std::vector<std::int64_t>(gpus, 1000)};
    }
  }

  void add(const Allocation& container, int sign = 1) {
    Free& free = free_.at(container.node);
    free.cpu -= sign * amount(container.resources, "cpu");
    if (!container.devices.contains("gpu")) return;
    for (const auto device : container.devices.at("gpu"))
      free.gpus.at(device) -=
          sign * std::min<std::int64_t>(amount(container.resources, "gpu"), 1000);
  }

  [[nodiscard]] bool is_overcommitted() const {
    return std::ranges::any_of(free_, [](const auto& each) {
      return each.second.cpu < 0 ||
             std::ranges::any_of(each.second.gpus, [](auto gpu) { return gpu < 0; });
    });
  }

  bool fits(const Job& job) {
    std::vector<const Request*> wanted;
    for (const JobMember& member : job.members)
      wanted.insert(wanted.end(), member.count, &member.request);
    return seat(job, wanted, nullptr);
  }

 private:
  struct Free {
    const Node* node;
    std::int64_t cpu;
    std::vector<std::int64_t> gpus;
  };

  // A container takes one GPU or a part of one.
  bool seat(const Job& job, std::span<const Request* const> wanted, const Node* last) {
    if (wanted.empty()) return true;
    const std::int64_t cpu = amount(wanted[0]->resources, "cpu");
    const std::int64_t gpu = amount(wanted[0]->resources, "gpu");
    for (auto& [name, free] : free_) {
      const bool is_apart =
          last != nullptr && !job.options.within.empty() && last->rack != free.node->rack;
      if (is_apart || free.cpu < cpu || free.node->partition != wanted[0]->partition.value_or(""))
        continue;
      std::int64_t none = 0;
      for (std::int64_t& device : gpu > 0 ? std::span(free.gpus) : std::span(&none, 1)) {
        if (device < gpu) continue;
        free.cpu -= cpu;
        device -= gpu;
        const bool found = seat(job, wanted.subspan(1), free.node);
        free.cpu += cpu;
        device += gpu;
        if (found) return true;
      }
    }
    return false;
  }

  std::map<std::string, Free> free_;
};

}  // namespace berth::test::job_model
