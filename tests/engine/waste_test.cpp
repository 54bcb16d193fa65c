// Least-waste, held to its formula worked out in the most obvious way.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "examiner.hpp"
#include "site.hpp"

namespace berth::test {
namespace {

struct Pod {
  int cpu;
  int gpu;  // thousandths
  std::string model;

  [[nodiscard]] Request request() const {
    return {.selector = model.empty() ? "" : "model=" + model,
            .resources = {{"cpu", cpu}, {"gpu", Quantity::from_thousandths(gpu)}},
            .strategy = Strategy::least_waste};
  }
};

struct Machine {
  std::string model;
  int cpu;
  std::vector<int> devices;

  [[nodiscard]] bool suits(const Pod& pod) const { return pod.model.empty() || pod.model == model; }

  [[nodiscard]] double room(const Pod& pod) const {
    if (!suits(pod) || cpu < pod.cpu) return 0;
    auto copies = pod.gpu < 1000 ? 0 : std::ranges::count(devices, 1000) * 1000 / pod.gpu;
    for (const int free : devices) copies += pod.gpu < 1000 ? free / pod.gpu : 0;
    return static_cast<double>(copies * pod.gpu) / 1000;
  }

  [[nodiscard]] double stranded(const Pod& pod) const {
    const double free = std::reduce(devices.begin(), devices.end());
    return pod.cpu == 0 ? 0 : std::max(0.0, free - (1.0 * pod.gpu * cpu / pod.cpu)) / 1000;
  }

  // With the pod on the devices from `first` on, if it fits there.
  [[nodiscard]] std::optional<Machine> with(const Pod& pod, std::size_t first) const {
    Machine after = *this;
    after.cpu -= pod.cpu;
    int wanted = pod.gpu;
    for (std::size_t i = first; i < (pod.gpu < 1000 ? first + 1 : devices.size()); ++i) {
      const int part = std::min(wanted, 1000);
      if (devices[i] < part) continue;
      after.devices[i] -= part;
      wanted -= part;
    }
    return suits(pod) && after.cpu >= 0 && wanted == 0 ? std::optional(after) : std::nullopt;
  }
};

struct Books {
  [[nodiscard]] double worth(const Machine& machine) const {
    double sum = 0;
    for (const Pod& pod : running) {
      if (pod.gpu == 0 || !machine.suits(pod)) continue;
      double room = 1;
      for (const Machine& each : machines) room += each.room(pod);
      sum += (machine.room(pod) - (0.7 * machine.stranded(pod))) / room;
    }
    return sum;
  }

  // Of every way to place it, the least first.
  [[nodiscard]] std::vector<double> falls(const Pod& pod) const {
    std::vector<double> found;
    for (const Machine& machine : machines) {
      for (std::size_t device = 0; device < machine.devices.size(); ++device) {
        if (const auto after = machine.with(pod, device))
          found.push_back(worth(machine) - worth(*after));
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  std::vector<Machine> machines;
  std::vector<Pod> running;
};

Books add_machines(Site& site, std::mt19937& random) {
  Books books;
  for (int i = 0; i < 6; ++i) {
    const Machine& made = books.machines.emplace_back(Machine{
        i < 2 ? "rare" : "common", 8 << (random() % 3), std::vector(2U << (random() % 2), 1000)});
    site.producer.put_node({.name = std::to_string(i),
                            .labels = {{"model", made.model}},
                            .capacity = {{"cpu", made.cpu}},
                            .devices = {{"gpu", made.devices.size()}}});
  }
  return books;
}

TEST_CASE("least-waste takes the node and the device whose worth falls least") {
  const std::vector<Pod> pods = {{1, 250, ""}, {2, 300, ""},        {0, 460, "rare"},
                                 {4, 700, ""}, {3, 1000, "common"}, {6, 2000, ""},
                                 {3, 0, ""},   {1, 250, "rare"}};
  int contested = 0;
  unsigned seed = 0;
  on_every_target([&] {
    for (int round = 0; round < 4; ++round) {
      CAPTURE(++seed);
      std::mt19937 random(seed);
      Site site;
      Books books = add_machines(site, random);
      for (int step = 0; step < 36; ++step) {
        const Pod& pod = pods[step == 0 ? 0 : random() % pods.size()];
        Scheduler fresh(site.table, {.threads = 1});  // so that its weights are not stale
        const Outcome outcome = fresh.place(fresh.prepare(pod.request()));
        const auto falls = books.falls(pod);
        REQUIRE(outcome.placed() == !falls.empty());
        if (falls.empty()) continue;
        Machine& machine = books.machines[std::stoi(outcome.allocations[0].node)];
        const Machine after =
            machine.with(pod, pod.gpu == 0 ? 0 : outcome.allocations[0].devices.at("gpu")[0])
                .value();
        REQUIRE(books.worth(machine) - books.worth(after) <= falls[0] + 1e-4);
        contested += falls.back() > falls[0] + 0.01 ? 1 : 0;
        machine = after;
        books.running.push_back(pod);
      }
    }
  });
  CHECK(contested > 50);
}

TEST_CASE("without devices, least-waste spares the gap that the table's containers could use") {
  Site site;
  site.add_rack("/r", {"busy", "exact"}, {{"cpu", 4}});
  site.add_rack("/r", {"loose"}, {{"cpu", 5}});
  site.producer.allocate({.id = "usual", .app = "app", .node = "busy", .resources = {{"cpu", 4}}});
  const auto node_for = [&](Strategy strategy) {
    return nodes_of(
        site.place({.resources = {{"cpu", 1}}, .strategy = strategy}, 1, {.dry_run = true}));
  };
  CHECK(node_for(Strategy::pack) == "exact");
  CHECK(node_for(Strategy::least_waste) == "loose");
}

TEST_CASE("the weights are renewed as containers come and go, and when a node changes") {
  Site site;
  site.add_rack("/r", {"n"}, {{"cpu", 10'000}});
  const auto renewals = [&] {
    return Internals::of(site.scheduler).placer.chooser().waste().renewals();
  };
  const auto place = [&] {
    return site.place({.resources = {{"cpu", 1}}, .strategy = Strategy::least_waste})
        .allocations.at(0)
        .id;
  };
  for (int i = 0; i < 1600; ++i) place();
  const auto when_full = renewals();
  CHECK(when_full < 150);
  for (int i = 0; i < 500; ++i) site.producer.release(place());
  CHECK(renewals() - when_full >= 9);
  CHECK(renewals() - when_full <= 11);
  const auto before = renewals();
  site.add_rack("/r", {"new"}, {{"cpu", 1}});
  place();
  CHECK(renewals() == before + 1);
  site.producer.remove_application("default");
  CHECK(site.place({.resources = {{"cpu", 1}}, .strategy = Strategy::least_waste}, 1600).placed());
  CHECK(renewals() - before < 150);
}

}  // namespace
}  // namespace berth::test
