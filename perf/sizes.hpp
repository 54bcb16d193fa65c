#pragma once

// A benchmark's argument is the cluster's size.

#include <benchmark/benchmark.h>

#include <cstddef>

namespace berth::perf {

inline void main_size(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(100'000);
}

inline void every_size(benchmark::internal::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)->Range(1'000, 1'000'000);
}

inline std::size_t nodes_of(const benchmark::State& state) {
  return static_cast<std::size_t>(state.range(0));
}

}  // namespace berth::perf
