// Usage: python_baseline TABLE STEPS. The C++ side of python_overhead.py.

#include <berth/berth.hpp>

#include <fmt/core.h>

#include <chrono>
#include <string>

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const auto table = berth::Table::open(argv[1]);
  const int steps = std::stoi(argv[2]);
  berth::Producer producer(table);
  berth::Scheduler scheduler(table, {.threads = 1, .seed = 1});
  const auto request = scheduler.prepare(
      {.app = "a", .tags = {"t"}, .expression = "notin,node,t", .resources = {{"cpu", 1}}});
  const auto nanoseconds = [&](const auto& step) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < steps; ++i) step();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
               .count() /
           steps;
  };
  berth::NodeSet nodes;
  const double query = nanoseconds([&] { scheduler.query(request, nodes); });
  const double place =
      nanoseconds([&] { producer.release(scheduler.place(request).allocations[0].id); });
  fmt::print("{{\"query\":{},\"place\":{}}}\n", query, place);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
