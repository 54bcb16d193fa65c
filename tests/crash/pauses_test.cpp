// A process is stopped wherever its long work lets go of the writer lock, and others write then.

#include <berth/berth.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <string>

#include "rig.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test::pauses_test {
namespace {

using namespace std::chrono_literals;
using Fate = Child::Fate;

class Site {
 public:
  explicit Site(const std::function<void(const Table&)>& fill) {
    Producer producer(scratch_.table());
    for (int i = 0; i < 24; ++i) {
      producer.put_node({.name = fmt::format("n{}", i),
                         .rack = fmt::format("/r{}", i / 8),
                         .labels = {{"z", std::to_string(i % 3)}, {"y", "one"}},
                         .capacity = {{"cpu", 1000}}});
    }
    fill(scratch_.table());
    start_ = image_of(scratch_.path());
  }

  // Calls `meanwhile` in a fresh table for each of the work's first pauses, with the worker
  // stopped.
  void at_each_pause(const std::function<void(const Table&)>& work,
                     const std::function<void(const Table&, Child&)>& meanwhile) {
    int pauses = 0;
    for (std::uint64_t nth = 1; pauses < most_pauses; ++nth) {
      CAPTURE(nth);
      restore(scratch_.path(), start_);
      const Table table = Table::open(scratch_.path(), {.lock_timeout = 20ms});
      Child worker([&] {
        signal_at_store(nth, SIGSTOP);
        work(table);
      });
      REQUIRE(worker.wait() == Fate::stopped);
      if (table.stats().lock_holder) continue;
      ++pauses;
      meanwhile(table, worker);
      CHECK(problems_of(table) == "");
    }
  }

  int most_pauses = 2;

 private:
  // So small a journal makes the steps short.
  ScratchTable scratch_{
      {.max_bytes = 8 << 20, .journal_bytes = 16 << 10, .change_log_bytes = 4096}};
  Image start_;
};

void let_finish(Child& worker) {
  worker.resume();
  REQUIRE(worker.wait() == Fate::finished);
}

std::size_t count_of(const Table& table, const std::string& app) {
  return table.allocations({.app = app}).items.size();
}

void add_containers(const Table& table) {
  Producer producer(table);
  for (int i = 0; i < 48; ++i) {
    producer.allocate(
        {.id = fmt::format("c{}", i), .app = "big", .node = fmt::format("n{}", i % 24)});
  }
}

TEST_CASE("others write while an application is removed, and what joins it goes with it") {
  Site site(add_containers);
  const auto remove = [](const Table& table) {
    const auto ids = Producer(table).remove_application("big").ids;
    expect(std::ranges::count(ids, "late") == 1 && std::ranges::count(ids, "c0") == 0,
           "its own ids");
  };
  site.at_each_pause(remove, [](const Table& table, Child& worker) {
    Producer producer(table);
    producer.allocate({.id = "late", .app = "big", .node = "n1"});
    producer.allocate({.id = "other", .app = "small", .node = "n1"});
    Scheduler scheduler(table, {.threads = 1});
    CHECK(scheduler.place(scheduler.prepare({.app = "small"}), 1).placed());
    CHECK(producer.remove_node("n0").ids.at(0) == "c0");
    CHECK(count_of(table, "big") > 24);
    CHECK(problems_of(table) == "");
    let_finish(worker);
    CHECK(count_of(table, "big") == 0);
    CHECK(count_of(table, "small") > 0);
  });
}

TEST_CASE("a removal whose caller died in a pause is finished before the application comes back") {
  Site site(add_containers);
  const auto remove = [](const Table& table) { Producer(table).remove_application("big"); };
  site.at_each_pause(remove, [](const Table& table, Child& worker) {
    REQUIRE(worker.signal(SIGKILL) == Fate::killed);
    Producer(table).allocate({.id = "reborn", .app = "big", .node = "n1"});
    recover(table);
    CHECK(table.allocations({.app = "big"}).items.at(0).id == "reborn");
    CHECK(count_of(table, "big") == 1);
  });
  site.at_each_pause(remove, [](const Table& table, Child& worker) {
    CHECK(Producer(table).remove_application("big").ids.size() > 24);
    Producer(table).allocate({.id = "reborn", .app = "big", .node = "n1"});
    let_finish(worker);
    CHECK(count_of(table, "big") == 1);
  });
}

TEST_CASE("nodes and containers that change while a level is built are counted in it") {
  Site site(add_containers);
  site.most_pauses = 4;
  const auto declare = [](const Table& table) { Producer(table).put_level({"zone", "z"}); };
  site.at_each_pause(declare, [](const Table& table, Child& worker) {
    Producer producer(table);
    producer.update_node({.name = "n0", .labels = Labels{{"z", "new"}}});
    producer.update_node({.name = "n1", .rack = "/r9"});
    producer.remove_node("n2");
    producer.put_node({.name = "fresh", .rack = "/r0", .labels = {{"z", "new"}}});
    producer.allocate({.id = "mark", .app = "small", .node = "n0", .tags = {"mark"}});
    CHECK(table.levels().items.empty());
    let_finish(worker);
    Scheduler scheduler(table, {.threads = 1});
    NodeSet nodes;
    scheduler.query(scheduler.prepare({.expression = "in,zone,all/mark"}), nodes);
    CHECK(nodes.size() == 2);
  });
  site.at_each_pause(declare, [](const Table& table, Child& worker) {
    Producer(table).put_level({"row", "y"});
    CHECK(table.levels().items == std::vector<Level>{{"zone", "z"}, {"row", "y"}});
    let_finish(worker);
  });
}

TEST_CASE("a writer that comes among many ended leases takes none of them for alive") {
  const Instant end = std::chrono::floor<Instant::duration>(std::chrono::system_clock::now()) - 1h;
  const auto fill = [&](const Table& table) {
    Producer producer(table);
    // The leases of a batch outlast it, until the next write.
    table.batch([&] {
      for (int i = 0; i < 14; ++i)
        producer.allocate({.id = fmt::format("c{}", i),
                           .app = "big",
                           .node = "n0",
                           .lease_expiry = end + (i * 1s)});
    });
  };
  Site site(fill);
  site.most_pauses = 1;
  site.at_each_pause(recover, [](const Table& table, Child& worker) {
    Producer producer(table);
    CHECK(code_of([&] { producer.confirm("c13"); }) == ErrorCode::not_found);
    producer.allocate({.id = "c13", .app = "small", .node = "n1"});
    CHECK(count_of(table, "big") > 0);
    let_finish(worker);
    CHECK(count_of(table, "big") == 0);
    CHECK(count_of(table, "small") == 1);
  });
}

TEST_CASE("a quota that is counted outside the lock has what was written meanwhile") {
  Site site([](const Table& table) {
    Producer producer(table);
    for (int i = 0; i < 600; ++i) {
      const std::string app = fmt::format("a{}", i);
      producer.put_application({.id = app, .tags = {"team"}});
      producer.allocate({.id = app, .app = app, .node = "n0", .resources = {{"cpu", 1}}});
    }
  });
  site.most_pauses = 1;
  const auto store = [](const Table& table) {
    Producer(table).put_quota({.name = "q", .app_tag = "team", .resources = {{"cpu", 1}}});
  };
  for (const bool is_overtaken : {false, true}) {
    site.at_each_pause(store, [&](const Table& table, Child& worker) {
      Producer producer(table);
      producer.release("a0");
      producer.put_application({.id = "a1"});
      Scheduler scheduler(table, {.threads = 1});
      CHECK(
          scheduler.place(scheduler.prepare({.app = "a2", .resources = {{"cpu", 7}}}), 1).placed());
      CHECK(table.quotas().items.empty());
      if (is_overtaken) producer.remove_quota("other");
      let_finish(worker);
      CHECK(table.quotas().items.at(0).used.at("cpu") == Quantity(605));
    });
  }
}

}  // namespace
}  // namespace berth::test::pauses_test
