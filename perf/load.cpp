// Producer and scheduler processes at work on one standard cluster.
//
//   load TABLE NODES SECONDS MIX...
//
// It creates the table and leaves it, so that `berth top` and others can look at it.
// A mix has a letter for each process: `p` allocates and releases, `q` runs the mixed query, `s`
// places and releases, and `v` lists every node. For each mix it prints a JSON line with each
// letter's steps a second, conflicts, and latency in nanoseconds.

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <set>
#include <span>
#include <stdexcept>
#include <thread>
#include <tuple>

#include "cluster.hpp"
#include "histogram.hpp"

namespace berth::perf {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t most_processes = 64;

struct Tally {
  void add(const Tally& other) {
    latencies.add(other.latencies);
    conflicts += other.conflicts;
  }

  tools::Histogram latencies;
  std::uint64_t conflicts = 0;
};

struct Board {
  std::atomic<std::size_t> ready = 0;
  std::array<Tally, most_processes> tallies;
};

struct Run {
  std::string table;
  std::size_t nodes;
  std::chrono::duration<double> duration;
  std::string_view mix;
  Board* board;
};

// Starts together with the others. The first half-second, which faults pages in, is not counted.
template <class Step>
void measure(const Run& run, std::size_t process, const Step& step) {
  ++run.board->ready;
  while (run.board->ready < run.mix.size()) std::this_thread::yield();
  const auto start = Clock::now() + std::chrono::milliseconds(500);
  Tally tally;
  for (auto before = Clock::now(); before < start + run.duration;) {
    const std::uint32_t conflicts = step();
    const auto after = Clock::now();
    if (before >= start) {
      tally.latencies.add(after - before);
      tally.conflicts += conflicts;
    }
    before = after;
  }
  run.board->tallies[process].add(tally);
}

void work(const Run& run, std::size_t process) {
  const Table table = Table::open(run.table);
  if (run.mix[process] == 'p') {
    Producer producer(table);
    Churn churn(run.nodes, fmt::format("p{}", process), producer);
    return measure(run, process, [&] { return churn.step(), 0U; });
  }
  if (run.mix[process] == 's') {
    Turnover turnover(table, Strategy::first_fit);
    return measure(run, process, [&] { return turnover.step(); });
  }
  Scheduler scheduler(table, {.threads = 1});
  if (run.mix[process] == 'v') {
    return measure(run, process, [&] { return std::ignore = table.nodes(), 0U; });
  }
  const auto requests = prepare_all(scheduler, rotating_requests(mixed));
  NodeSet nodes;
  std::size_t turn = 0;
  measure(run, process,
          [&] { return scheduler.query(requests[turn++ % requests.size()], nodes), 0U; });
}

void run_processes(const Run& run) {
  for (std::size_t process = 0; process < run.mix.size(); ++process) {
    const pid_t child = ::fork();
    if (child < 0) throw std::runtime_error("cannot start a process");
    if (child > 0) continue;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    work(run, process);
    ::_exit(0);
  }
  for (int status = 0; ::wait(&status) > 0;) {
    if (status != 0) throw std::runtime_error("a process failed");
  }
}

void report(const Run& run) {
  fmt::print(R"({{"mix":"{}")", run.mix);
  for (const char role : std::set(run.mix.begin(), run.mix.end())) {
    Tally sum;
    for (std::size_t process = 0; process < run.mix.size(); ++process) {
      if (run.mix[process] == role) sum.add(run.board->tallies[process]);
    }
    fmt::print(R"(,"{}":{{"rate":{:.0f},"conflicts":{:.6f},"p50":{},"p99":{},"p999":{}}})", role,
               static_cast<double>(sum.latencies.count()) / run.duration.count(),
               static_cast<double>(sum.conflicts) /
                   static_cast<double>(std::max(sum.latencies.count(), 1UL)),
               sum.latencies.quantile(0.5).count(), sum.latencies.quantile(0.99).count(),
               sum.latencies.quantile(0.999).count());
  }
  fmt::print("}}\n");
  std::fflush(stdout);
}

void run_all(std::span<char*> arguments) {
  if (arguments.size() < 4) throw std::runtime_error("usage: load TABLE NODES SECONDS MIX...");
  Run run{.table = arguments[0],
          .nodes = std::stoul(arguments[1]),
          .duration = std::chrono::duration<double>(std::stod(arguments[2])),
          .mix = {},
          .board = nullptr};
  void* memory =
      ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::runtime_error("out of memory");
  fill(Table::create(run.table), run.nodes);
  for (const std::string_view mix : arguments.subspan(3)) {
    if (mix.size() > most_processes || mix.find_first_not_of("pqsv") != std::string_view::npos) {
      throw std::runtime_error("a mix is up to 64 of the letters p, q, s and v");
    }
    run.mix = mix;
    run.board = new (memory) Board;
    run_processes(run);
    report(run);
  }
}

}  // namespace
}  // namespace berth::perf

int main(int argc, char** argv) {
  try {
    berth::perf::run_all({argv + 1, argv + argc});
  } catch (const std::exception& failure) {
    fmt::print(stderr, "load: {}\n", failure.what());
    return 2;
  }
}
