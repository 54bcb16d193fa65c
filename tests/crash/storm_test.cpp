// Producers, schedulers and watchers at work on one table, under SIGKILL and SIGSTOP.
// BERTH_STORM_KILLS sets its length, and BERTH_STORM_SEED its choice of victims.

#include <berth/berth.hpp>
#include <berth/operations.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <memory>
#include <random>
#include <thread>

#include "rig.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test {
namespace {

using namespace std::chrono_literals;
using Fate = Child::Fate;

constexpr std::size_t producers = 2;
constexpr std::size_t nodes = 16;

// What the workers have been told, in memory that outlives them.
struct Record {
  std::array<std::atomic<std::uint64_t>, producers> acknowledged{};
  std::atomic<std::uint64_t> gangs = 0;
  std::atomic<std::uint64_t> jobs = 0;
  std::atomic<std::uint64_t> updates = 0;
};

unsigned long setting(const char* name, unsigned long otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : otherwise;
}

std::string node(std::size_t number) {
  return fmt::format("n{}", number % nodes);
}

std::string producer_app(std::size_t producer) {
  return fmt::format("p{}", producer);
}

// At each step a producer replaces its pair of containers by the next, on two nodes of its own.
void take_step(const Table& table, std::size_t producer, std::uint64_t step) {
  Producer writer(table);
  table.batch([&] {
    for (const std::size_t half : {0, 1}) {
      writer.release(fmt::format("{}-{}-{}", step - 1, producer, half));
      writer.allocate({.id = fmt::format("{}-{}-{}", step, producer, half),
                       .app = producer_app(producer),
                       .node = node((((2 * step) + half) * producers) + producer),
                       .tags = {"pair", fmt::format("step{}", step)}});
    }
  });
}

std::uint64_t step_of(const Table& table, std::size_t producer) {
  const auto pair = table.allocations({.app = producer_app(producer)}).items;
  expect(pair.size() == 2 && std::stoull(pair[0].id) == std::stoull(pair[1].id), "a whole pair");
  return std::stoull(pair[0].id);
}

// Throws if the table shows a state that never existed.
void inspect(const Table& table) {
  Scheduler scheduler(table, {.threads = 1});
  const auto count = [&](const std::string& expression) {
    NodeSet found;
    scheduler.query(scheduler.prepare({.expression = expression}), found);
    return found.size();
  };
  expect(count("in,node,all/pair") == 2 * producers, "every pair is counted");
  expect(count("cardinality,node,all/solo,2,99") == 0, "no two solos share a node");
  expect(count("in,node,all/solo") % 3 == 0, "gangs are whole");
}

class Storm {
 public:
  static constexpr std::size_t workers = producers + 4;

  Storm() {
    Producer producer(table());
    for (std::size_t i = 0; i < nodes; ++i) {
      producer.put_node({.name = node(i), .rack = fmt::format("/r{}", i % 3)});
    }
    // Once round first, so that indexes have the size that they keep.
    for (std::size_t i = 0; i < producers; ++i) take_step(table(), i, 0);
    run_jobs();
    place_gang("s0");
    empty_bytes_ = used_when_cleared();
    for (std::size_t i = 0; i < producers; ++i) take_step(table(), i, 0);
  }
  Storm(const Storm&) = delete;
  Storm& operator=(const Storm&) = delete;
  ~Storm() { ::munmap(record_, sizeof(Record)); }

  [[nodiscard]] const Table& table() const { return scratch_.table(); }
  [[nodiscard]] const std::string& path() const { return scratch_.path(); }
  [[nodiscard]] const Record& record() const { return *record_; }
  [[nodiscard]] bool has_leaked() const { return used_when_cleared() != empty_bytes_; }

  void work(std::size_t worker) const {
    if (worker < producers) return produce(worker);
    for (const std::size_t role = worker - producers;; inspect(table())) {
      if (role < 2) place_gang(fmt::format("s{}", role));
      if (role == 2) run_jobs();
      if (role == 3) keep_standby();
    }
  }

  // The step that it died in may have committed too.
  void settle_accounts(std::size_t producer) const {
    const std::uint64_t step = step_of(table(), producer);
    const std::uint64_t acknowledged = record_->acknowledged[producer].exchange(step);
    REQUIRE((step == acknowledged || step == acknowledged + 1));
  }

 private:
  void produce(std::size_t producer) const {
    for (auto& acknowledged = record_->acknowledged[producer];; ++acknowledged) {
      take_step(table(), producer, acknowledged + 1);
    }
  }

  void place_gang(const std::string& app) const {
    Scheduler scheduler(table(), {.threads = 1});
    const auto request =
        scheduler.prepare({.app = app, .tags = {"solo"}, .expression = "notin,node,all/solo"});
    PlaceOptions options{.lease = 1h};
    for (const auto& old : table().allocations({.app = app}).items) options.evict.push_back(old.id);
    if (scheduler.place(request, 3, options).placed()) ++record_->gangs;
  }

  void run_jobs() const {
    Producer producer(table());
    producer.remove_application("jobs");
    for (std::size_t i = 0; i < 40; ++i) {
      const auto name = fmt::format("j{}", i);
      producer.allocate({.id = name, .app = "jobs", .node = node(i), .tags = {name}});
    }
    producer.put_application({.id = "jobs", .tags = {"retagged"}});
    ++record_->jobs;
  }

  // Until it falls behind, which a watcher that has been stopped may.
  void keep_standby() const {
    const Table standby = [&] {
      restore(standby_.path(), empty_);
      return Table::open(standby_.path());
    }();
    Operations session(standby, {.threads = 1});
    const auto apply = [&](std::string_view line) { expect(session.apply(line).ok, line); };
    const auto ended = code_of([&] {
      const Table primary = Table::open(path(), {.read_only = true});
      Feed feed(primary, primary.dump(apply));
      for (Version last = feed.version(); const auto update = feed.next(1h); ++record_->updates) {
        expect(update->version == ++last, "no version is skipped");
        std::ranges::for_each(update->operations, apply);
        inspect(standby);
      }
    });
    expect(ended == ErrorCode::fell_behind, "a watcher ends only by falling behind");
  }

  [[nodiscard]] std::uint64_t used_when_cleared() const {
    for (const auto& app : table().applications().items) {
      Producer(table()).remove_application(app.id);
    }
    return table().stats().used_bytes;
  }

  ScratchTable scratch_{{.max_bytes = 64 << 20, .journal_bytes = 128 << 10}};
  ScratchTable standby_{
      {.max_bytes = 64 << 20, .journal_bytes = 128 << 10, .change_log_bytes = 4096}};
  Image empty_ = image_of(standby_.path());
  Record* record_ = new (::mmap(nullptr, sizeof(Record), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Record;
  std::uint64_t empty_bytes_ = 0;
};

TEST_CASE("a storm of kills and stops loses nothing, shows nothing false and leaks nothing") {
  const auto kills = setting("BERTH_STORM_KILLS", 300);
  std::mt19937 random(setting("BERTH_STORM_SEED", 1));
  const Storm storm;
  const Table impatient = Table::open(storm.path(), {.lock_timeout = 5ms});
  std::array<std::unique_ptr<Child>, Storm::workers> workers;
  const auto start = [&](std::size_t worker) {
    workers[worker] = std::make_unique<Child>([&] { storm.work(worker); });
  };
  const auto kill = [&](std::size_t worker) {
    REQUIRE(workers[worker]->signal(SIGKILL) == Fate::killed);
    if (worker < producers) storm.settle_accounts(worker);
  };
  for (std::size_t worker = 0; worker < workers.size(); ++worker) start(worker);

  unsigned long killed = 0;
  unsigned long stops = 0;
  unsigned long named = 0;
  const Record& record = storm.record();
  const auto has_met_every_case = [&] {
    return named > 0 && record.updates > 0 && storm.table().stats().recoveries > 0;
  };
  while (killed < kills || !has_met_every_case()) {
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    const std::size_t victim = random() % workers.size();
    Child& child = *workers[victim];
    if (random() % 4 == 0) {
      REQUIRE(child.signal(SIGSTOP) == Fate::stopped);
      ++stops;
      inspect(storm.table());
      if (storm.table().stats().lock_holder == child.id()) {
        ++named;
        CHECK(contains(message_of([&] { recover(impatient); }),
                       fmt::format("process {} ", child.id())));
      }
      child.resume();
      continue;
    }
    kill(victim);
    inspect(storm.table());
    if (++killed % 20 == 0) REQUIRE(problems_of(storm.table()) == "");
    start(victim);
  }
  for (std::size_t worker = 0; worker < workers.size(); ++worker) kill(worker);

  const Stats stats = storm.table().stats();
  CHECK(!storm.has_leaked());
  CHECK(problems_of(storm.table()) == "");
  MESSAGE(fmt::format(
      "{} kills, {} of the lock's holder; {} stops, {} of the holder; {} versions, {} gangs, "
      "{} rounds of jobs, {} updates on standbys",
      killed, stats.recoveries, stops, named, stats.version, record.gangs.load(),
      record.jobs.load(), record.updates.load()));
}

}  // namespace
}  // namespace berth::test
