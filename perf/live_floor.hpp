#pragma once

// The least that the decision of live.cpp could cost: the same choice over private arrays of
// floats, with no text to read, no journal and no other process.

#include <array>
#include <cstddef>
#include <random>
#include <vector>

namespace berth::perf {

class LiveFloor {
 public:
  LiveFloor(std::size_t nodes, std::size_t containers_per_node);

  // Places one container, and releases the one from 500 steps before.
  void step();

 private:
  struct Container {
    std::size_t service = 0;
    std::size_t node = 0;
  };

  void add(Container container, float sign);
  [[nodiscard]] unsigned barred_labels(std::size_t service) const;
  void score(std::size_t service);
  [[nodiscard]] std::size_t best_node() const;

  std::mt19937 random_{1};
  std::vector<float> cpu_, memory_, per_cpu_, per_memory_, scores_;
  std::vector<unsigned> labels_;  // There is a bit for each value of k5, k6, k7, k1 and the zone.
  std::vector<std::vector<std::size_t>> nodes_of_service_;
  std::array<Container, 500> running_{};
  std::size_t turn_ = 0;
};

}  // namespace berth::perf
