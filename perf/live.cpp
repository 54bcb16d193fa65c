// The whole decision on a cluster that is alive: requests differ, nodes change, and other processes
// are at work.
//
//   live NODES ROUNDS [MIX...]
//
// For each mix in each round it prints the mix's name, the microseconds for each step of the whole
// system, and the part of an equal share of those steps that its slowest process made.

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <set>
#include <stdexcept>
#include <thread>

#include "cluster.hpp"
#include "live_floor.hpp"

namespace berth::perf {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t containers_per_node = 28;
const std::string least_allocated =
    "(free(cpu) - need(cpu)) / capacity(cpu) + (free(memory) - need(memory)) / capacity(memory)";

// A pod of that service. There are 504 selectors and 143 sizes, and its rules are over two labels.
Request pod(std::size_t service) {
  const std::string own = fmt::format("all/[app=s{},track=stable]", service);
  return {.app = fmt::format("team{}", service % 300),
          .expression = "notin,node," + own,
          .selector = fmt::format("k5 notin (v{}),k6 notin (v{}),k7 notin (v{})", service % 7,
                                  service % 8, service % 9),
          .resources = {{"cpu", fmt::format("{}m", 250 * (1 + (service % 11)))},
                        {"memory", fmt::format("{}Gi", 1 + (service % 13))},
                        {"pods", 1}},
          .spread = {{.scope = "zone", .tag = own}},
          .guard = true,
          .prefer = {{fmt::format("k1=v{}", service % 3), 10}},
          .labels = {{"app", fmt::format("s{}", service)},
                     {"track", "stable"},
                     {"tier", fmt::format("t{}", service % 5)},
                     {"hash", fmt::format("h{}", service * 31)}}};
}

// Each process has its own copy, with its own seed.
struct Site {
  [[nodiscard]] std::string any_node() { return node_name(random() % nodes); }
  [[nodiscard]] Request any_pod() { return pod(random() % (2 * nodes)); }
  [[nodiscard]] Allocation any_container(std::string id) {
    const Request like = any_pod();
    return {.id = std::move(id),
            .app = like.app,
            .node = any_node(),
            .resources = like.resources,
            .expression = like.expression,
            .guard = true,
            .labels = like.labels};
  }

  std::size_t nodes;
  Table table = anonymous_table();
  std::mt19937 random{1};
};

void fill(Site& site) {
  Producer producer(site.table);
  producer.put_level({.name = "zone", .label = "zone"});
  for (std::size_t number = 0; number < site.nodes; ++number) {
    const std::int64_t size = 2 + static_cast<std::int64_t>(number % 3);
    Node node{.name = node_name(number),
              .rack = fmt::format("/r{}", number / rack_size),
              .labels = {{"zone", fmt::format("z{}", number / rack_size % 3)},
                         {"hostname", node_name(number)},
                         {"seen", "0"}},
              .capacity = {
                  {"cpu", 32 * size}, {"memory", fmt::format("{}Gi", 128 * size)}, {"pods", 110}}};
    for (std::size_t key = 0; key < 9; ++key)
      node.labels.emplace(fmt::format("k{}", key), fmt::format("v{}", site.random() % (2 + key)));
    producer.put_node(node);
  }
  for (std::size_t i = 0; i < site.nodes * containers_per_node; ++i)
    producer.allocate(site.any_container(fmt::format("c{}", i)));
}

// A worker calls its loop with one step, and the loop repeats that until the round ends.
using Loop = std::function<void(const std::function<void()>& step)>;
using Worker = std::function<void(Site&, const Loop&)>;

// Each step places a container, and releases the one from 500 steps before.
void turn_over(Site& site, const Loop& loop, const std::function<Outcome(std::size_t)>& place) {
  Producer producer(site.table);
  std::array<std::string, 500> running;
  std::size_t turn = 0;
  loop([&] {
    std::string& id = running.at(turn % running.size());
    if (!id.empty()) producer.release(id);
    id = place(turn++).allocations.at(0).id;
  });
  for (const std::string& id : running) producer.release(id);
}

// It compiles each request from its text. Unless `period` is 0, a node changes that often.
Worker deciding(const std::string& score, std::size_t period = 0) {
  return [=](Site& site, const Loop& loop) {
    Scheduler scheduler(site.table, {.threads = 1});
    std::vector<Request> requests(10'000);
    for (Request& request : requests) (request = site.any_pod()).score = score;
    turn_over(site, loop, [&](std::size_t turn) {
      if (period != 0 && turn % period == 0) {
        const Labels seen{{"seen", std::to_string(turn % 97)}};
        Producer(site.table)
            .update_node({.name = site.any_node(), .labels = seen, .merge_keys = true});
      }
      return scheduler.place(scheduler.prepare(requests[turn % requests.size()]));
    });
  };
}

void first_fit(Site& site, const Loop& loop) {
  Scheduler scheduler(site.table, {.threads = 1});
  std::vector<Request> requests(64);
  for (Request& request : requests) {
    request = site.any_pod();
    request.spread = {};
    request.prefer = {};
  }
  const auto prepared = prepare_all(scheduler, requests);
  turn_over(site, loop,
            [&](std::size_t turn) { return scheduler.place(prepared[turn % prepared.size()]); });
}

void produce(Site& site, const Loop& loop) {
  Producer producer(site.table);
  std::vector<Allocation> ring(2000);
  for (std::size_t i = 0; i < ring.size(); ++i)
    ring[i] = site.any_container(fmt::format("w{}-{}", ::getpid(), i));
  std::size_t turn = 0;
  loop([&] {
    producer.allocate(ring[(turn + (ring.size() / 2)) % ring.size()]);
    producer.release(ring[turn++ % ring.size()].id);
  });
  for (const Allocation& each : ring) producer.release(each.id);
}

void bare_loop(Site& site, const Loop& loop) {
  LiveFloor floor(site.nodes, containers_per_node);
  loop([&] { floor.step(); });
}

struct Mix {
  std::string name;
  std::vector<Worker> workers;
  std::size_t counted = workers.size();  // Only the steps of the first so many count.
};

std::vector<Mix> all_mixes() {
  const Worker decide = deciding(least_allocated);
  std::vector<Mix> mixes{{"floor", {bare_loop}},
                         {"decide_while_nodes_change", {deciding(least_allocated, 10)}},
                         {"decide_packing", {deciding("-(" + least_allocated + ")")}},
                         {"decide_unscored", {deciding("")}},
                         {"decide_beside_producer", {decide, produce}, 1}};
  for (const auto& [name, worker] :
       {std::pair("decide", decide), {"first_fit", first_fit}, {"produce", produce}}) {
    mixes.push_back({name, {worker}});
    for (const std::size_t count : {2, 8})
      mixes.push_back({fmt::format("{}_{}", name, count), std::vector(count, worker)});
  }
  return mixes;
}

// The processes of one round share this.
struct Board {
  struct alignas(128) Counter {
    std::atomic<std::int64_t> steps = 0;
  };

  [[nodiscard]] std::vector<std::int64_t> steps(std::size_t workers) const {
    std::vector<std::int64_t> made(workers);
    for (std::size_t i = 0; i < workers; ++i) made[i] = counters.at(i).steps;
    return made;
  }

  std::atomic<bool> is_over = false;
  std::array<Counter, 8> counters;
};

void start(Site& site, const Worker& worker, Board& board, std::size_t number) {
  const auto seed = site.random();
  const pid_t child = ::fork();
  if (child < 0) throw std::runtime_error("cannot start a process");
  if (child > 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  site.random.seed(seed);
  worker(site, [&](const std::function<void()>& step) {
    for (; !board.is_over; ++board.counters.at(number).steps) step();
  });
  ::_exit(0);
}

void run_round(Site& site, const Mix& mix, Board& board) {
  for (std::size_t i = 0; i < mix.workers.size(); ++i) start(site, mix.workers[i], board, i);
  for (int look = 0; look < 3000 && std::ranges::min(board.steps(mix.workers.size())) < 600; ++look)
    std::this_thread::sleep_for(10ms);
  const auto began = std::chrono::steady_clock::now();
  const auto before = board.steps(mix.counted);
  std::this_thread::sleep_for(400ms);
  auto made = board.steps(mix.counted);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - began;
  board.is_over = true;
  for (int status = 0; ::wait(&status) > 0;) {
    if (status != 0) throw std::runtime_error("a process failed");
  }
  std::ranges::transform(made, before, made.begin(), std::minus());
  const auto total = static_cast<double>(std::reduce(made.begin(), made.end()));
  const auto slowest = static_cast<double>(std::ranges::min(made));
  fmt::print("{} {:.3f} {:.3f}\n", mix.name, time.count() / total,
             slowest * static_cast<double>(made.size()) / total);
  std::fflush(stdout);
}

void run(const std::vector<std::string>& words) {
  if (words.size() < 2) throw std::runtime_error("usage: live NODES ROUNDS [MIX...]");
  const std::set wanted(words.begin() + 2, words.end());
  void* memory =
      ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::runtime_error("out of memory");
  Site site{.nodes = std::stoul(words[0])};
  fill(site);
  for (int round = 0; round < std::stoi(words[1]); ++round) {
    for (const Mix& mix : all_mixes()) {
      if (wanted.empty() || wanted.contains(mix.name)) run_round(site, mix, *new (memory) Board);
    }
  }
}

}  // namespace
}  // namespace berth::perf

int main(int argc, char** argv) {
  try {
    berth::perf::run({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    fmt::print(stderr, "live: {}\n", failure.what());
    return 2;
  }
}
