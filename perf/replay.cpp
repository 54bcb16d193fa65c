// Plays a trace through the library, for packing.py. Amounts are thousandths.
//
//   node NAME CPU MEMORY GPUS MODEL
//   place ID STRATEGY CPU MEMORY GPU "SELECTOR"  prints 1 or 0, and the nanoseconds that it took
//   release ID

#include <fmt/core.h>

#include <chrono>
#include <iomanip>
#include <iostream>

#include "cluster.hpp"

namespace berth::perf {
namespace {

Resources read_amounts(std::initializer_list<const char*> names) {
  Resources amounts;
  for (const char* name : names) {
    std::int64_t thousandths = 0;
    std::cin >> thousandths;
    if (thousandths > 0) amounts[name] = Quantity::from_thousandths(thousandths);
  }
  return amounts;
}

Node read_node(const std::string& name) {
  Node node{.name = name, .capacity = read_amounts({"cpu", "memory"})};
  std::uint32_t gpus = 0;
  std::string model;
  std::cin >> gpus >> model;
  if (gpus > 0) node.devices["gpu"] = gpus;
  node.labels.emplace("model", model);
  return node;
}

Request read_request() {
  int strategy = 0;
  std::cin >> strategy;
  Request request{.resources = read_amounts({"cpu", "memory", "gpu"}),
                  .strategy = static_cast<Strategy>(strategy)};
  std::cin >> std::quoted(request.selector);
  return request;
}

void replay() {
  const Table table = anonymous_table();
  Producer producer(table);
  Scheduler scheduler(table, {.threads = 1, .seed = 1});
  for (std::string verb, name; std::cin >> verb >> name;) {
    if (verb == "node") producer.put_node(read_node(name));
    if (verb == "release") producer.release(name);
    if (verb != "place") continue;
    const std::vector<Member> pod = {{.request = scheduler.prepare(read_request()), .ids = {name}}};
    const auto start = std::chrono::steady_clock::now();
    const bool placed = scheduler.place(pod).placed();
    const std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;
    fmt::print("{:d} {}\n", placed, took.count());
  }
}

}  // namespace
}  // namespace berth::perf

int main() {
  std::ios::sync_with_stdio(false);
  berth::perf::replay();
}
