#include "live_floor.hpp"

#include <algorithm>

#include "cluster.hpp"

namespace berth::perf {
namespace {

float cpu_of(std::size_t service) {
  return 0.25F * static_cast<float>(1 + (service % 11));
}
float memory_of(std::size_t service) {
  return static_cast<float>(1 + (service % 13));
}
std::size_t zone_of(std::size_t node) {
  return node / rack_size % 3;
}
unsigned bit(std::size_t first, std::size_t value) {
  return 1U << (first + value);
}

}  // namespace

LiveFloor::LiveFloor(std::size_t nodes, std::size_t containers_per_node)
    : scores_(nodes), nodes_of_service_(2 * nodes) {
  for (std::size_t node = 0; node < nodes; ++node) {
    const auto size = static_cast<float>(2 + (node % 3));
    per_cpu_.push_back(1 / cpu_.emplace_back(32 * size));
    per_memory_.push_back(1 / memory_.emplace_back(128 * size));
    labels_.push_back(bit(0, random_() % 7) | bit(7, random_() % 8) | bit(15, random_() % 9) |
                      bit(24, random_() % 3) | bit(27, zone_of(node)));
  }
  for (std::size_t i = 0; i < nodes * containers_per_node; ++i)
    add({random_() % (2 * nodes), random_() % nodes}, 1);
}

void LiveFloor::add(Container container, float sign) {
  const auto [service, node] = container;
  cpu_[node] -= sign * cpu_of(service);
  memory_[node] -= sign * memory_of(service);
  if (sign > 0) return nodes_of_service_[service].push_back(node);
  std::erase(nodes_of_service_[service], node);
}

unsigned LiveFloor::barred_labels(std::size_t service) const {
  std::array<int, 3> in_zone{};
  for (const std::size_t node : nodes_of_service_[service]) ++in_zone[zone_of(node)];
  unsigned barred = bit(0, service % 7) | bit(7, service % 8) | bit(15, service % 9) |
                    bit(24, (service + 1) % 3) | bit(24, (service + 2) % 3);
  for (std::size_t zone = 0; zone < in_zone.size(); ++zone) {
    if (in_zone[zone] > std::ranges::min(in_zone)) barred |= bit(27, zone);
  }
  return barred;
}

void LiveFloor::score(std::size_t service) {
  const unsigned barred = barred_labels(service);
  const float cpu = cpu_of(service);
  const float memory = memory_of(service);
  for (std::size_t node = 0; node < scores_.size(); ++node) {
    const float cpu_left = (cpu_[node] - cpu) * per_cpu_[node];
    const float memory_left = (memory_[node] - memory) * per_memory_[node];
    const float sum = std::min(cpu_left, memory_left) >= 0 ? cpu_left + memory_left : -1;
    scores_[node] = (labels_[node] & barred) == 0 ? sum : -1;
  }
  for (const std::size_t node : nodes_of_service_[service]) scores_[node] = -1;
}

// The maximum of a block is a vector loop, and only the best block is searched.
std::size_t LiveFloor::best_node() const {
  constexpr std::size_t block = 256;
  float top = -2;
  std::size_t best = 0;
  for (std::size_t first = 0; first < scores_.size(); first += block) {
    float most = -2;
    for (std::size_t node = first; node < std::min(scores_.size(), first + block); ++node)
      most = std::max(most, scores_[node]);
    if (most > top) best = first;
    top = std::max(top, most);
  }
  return std::find(&scores_[best], scores_.data() + scores_.size(), top) - scores_.data();
}

void LiveFloor::step() {
  Container& container = running_[turn_ % running_.size()];
  if (turn_++ >= running_.size()) add(container, -1);
  container.service = random_() % nodes_of_service_.size();
  score(container.service);
  container.node = best_node();
  add(container, 1);
}

}  // namespace berth::perf
