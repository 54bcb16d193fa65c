// A real process is killed, or stopped, after its Nth store to shared memory, for every N.

#include <berth/berth.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "internals.hpp"
#include "rig.hpp"
#include "store/arena.hpp"
#include "support/errors.hpp"
#include "support/scale.hpp"
#include "support/scratch_table.hpp"
#include "table/index/terms.hpp"

namespace berth::test::points_test {
namespace {

using namespace std::chrono_literals;
using Fate = Child::Fate;
using Action = std::function<void(const Table&)>;

// So small a journal makes jobs go in steps, and the ring wrap.
CreateOptions tiny() {
  return {.max_bytes = 8 << 20, .journal_bytes = 16 << 10, .change_log_bytes = 4096};
}

constexpr std::string_view cluster = R"(
{"op":"node","name":"n1","rack":"/r1","labels":{"z":"a"},"capacity":{"cpu":8}}
{"op":"node","name":"n2","rack":"/r1","labels":{"z":"b"},"capacity":{"cpu":8}}
{"op":"node","name":"n3","rack":"/r2","labels":{"z":"b"},"capacity":{"cpu":8}}
{"op":"app","id":"db","tags":["prod"]}
{"op":"constraint","app":"db","expression":"at-most,node,all/*,9"}
{"op":"allocate","id":"d1","app":"db","node":"n1","tags":["x"],"resources":{"cpu":1}}
{"op":"allocate","id":"d2","app":"db","node":"n3","tags":["y"]}
{"op":"allocate","id":"d3","app":"db","node":"n3","tags":["z"]}
{"op":"allocate","id":"w1","app":"web","node":"n2","lease_expiry_ms":8000000000000}
{"op":"allocate","id":"old","app":"old","node":"n2","tags":["freed"]}
{"op":"release","id":"old"}
)";

Action applying(std::string_view operation) {
  return [operation](const Table& table) { run(table, operation); };
}

bool is_mid_job(const Table& table) {
  return detail::Internals::of(table).read([](const store::Snapshot& view) {
    return table::has_bulk_work(view) || table::has_paused_work(view) ||
           table::has_column_work(view);
  });
}

// All that a table holds. The memory in use shows a leak.
std::string state_of(const Table& table) {
  return fmt::format("{}{} bytes", dump_of(table), table.stats().used_bytes);
}

std::string settled_state_of(const Table& table) {
  recover(table);
  return state_of(table);
}

struct Sweep {
  int undone = 0;  // deaths after which the table was as before
  int done = 0;
  Image most_to_undo{};
  Image mid_job{};
};

class Bench {
 public:
  explicit Bench(std::string_view setup = cluster) {
    run(scratch_.table(), setup);
    start = image_of(path());
  }

  [[nodiscard]] const std::string& path() const { return scratch_.path(); }

  [[nodiscard]] Table fresh(const Image& image) const {
    restore(path(), image);
    return Table::open(path(), {.lock_timeout = 20ms});
  }

  // Kills `action` at each of its stores in turn, starting from `image` each time.
  [[nodiscard]] Sweep sweep(const Image& image, const Action& action) const {
    const std::string seen_before = state_of(fresh(image));
    const std::string before = settled_state_of(fresh(image));
    const Table whole = fresh(image);
    action(whole);
    const std::string after = state_of(whole);

    Sweep found;
    // Under a sanitizer, which makes each death ten times dearer, it takes the first stores, the
    // last, and every fourth between.
    std::uint64_t stride = 4 / scaled(4);
    for (std::uint64_t nth = 1;; nth += nth < 48 ? 1 : stride) {
      CAPTURE(nth);
      const Table table = fresh(image);
      const Fate fate = Child([&] {
                          signal_at_store(nth, SIGKILL);
                          action(table);
                        }).wait();
      if (fate == Fate::finished) {
        if (stride == 1 || nth <= 48) return found;
        nth -= std::exchange(stride, 1);
        continue;
      }
      REQUIRE(fate == Fate::killed);

      if (is_mid_job(table)) {
        if (found.mid_job.empty()) found.mid_job = image_of(path());
        REQUIRE(problems_of(table) == "");
      } else {
        const std::string seen = state_of(table);
        REQUIRE((seen == seen_before || seen == after));
        if (seen == seen_before && nth % 64 == 0) found.most_to_undo = image_of(path());
      }
      const std::string settled = settled_state_of(table);
      REQUIRE(settled == (settled == before && found.done == 0 ? before : after));
      ++(settled == after ? found.done : found.undone);
      REQUIRE(problems_of(table) == "");
    }
  }

  Image start;

 private:
  ScratchTable scratch_{tiny()};
};

// What a job has come to when its first step has committed.
Image mid_job_image(const Bench& bench, std::string_view operation) {
  for (std::uint64_t nth = 1;; nth += 16) {
    const Table table = bench.fresh(bench.start);
    Child child([&] {
      signal_at_store(nth, SIGKILL);
      run(table, operation);
    });
    REQUIRE(child.wait() == Fate::killed);
    if (is_mid_job(table)) return image_of(bench.path());
  }
}

constexpr std::array<std::string_view, 3> jobs = {
    R"({"op":"remove_app","id":"db"})",
    R"({"op":"remove_node","name":"n3"})",
    R"({"op":"level","name":"zone","label":"z"})",
};

TEST_CASE("a death at any store of a transaction leaves the state before or the state after") {
  const Bench bench;
  for (
      const std::string_view operation : {
          R"({"op":"node","name":"n4","rack":"/r3","labels":{"n":"7"},"capacity":{"gpu":1}})",
          R"({"op":"node","name":"n2","rack":"/r2","schedulable":false})",
          R"({"op":"partition","name":"gpu","exclusive":true})",
          R"({"op":"constraint","app":"db","expression":"notin,node,x"})",
          R"({"op":"constraint","app":"db","expression":null})",
          R"({"op":"allocate","id":"a","app":"new","node":"n1","lease_expiry_ms":7000000000000})",
          R"({"op":"allocate","id":"a","app":"db","node":"n2","tags":["x"],"resources":{"cpu":1}})",
          R"({"op":"allocate","id":"a","app":"db","node":"n1","labels":{"k":"v"},"expression":"notin,node,[k=v]","guard":true})",
          R"({"op":"update","id":"d1","labels":{"k":"v"},"resources":{"gpu":1}})",
          R"({"op":"app","id":"db","tags":["test"]})",
          R"({"op":"release","id":"d1"})",
          R"({"op":"confirm","id":"w1"})",
          R"({"op":"sync","node":"n1","allocations":[{"id":"s","app":"web"}]})",
          R"({"op":"place","app":"web","count":2,"expression":"notin,node,q","guard":true})",
          R"({"op":"batch","ops":[{"op":"release","id":"w1"},{"op":"app","id":"web"}]})",
          R"({"op":"ask","app":"web","requests":[{"name":"*","count":2}]})",
          R"({"op":"batch","ops":[{"op":"ask","app":"web","requests":[{"name":"*","count":1}]},{"op":"schedule"}]})",
          R"({"op":"queues","config":"<allocations/>","created":["root.a"]})",
      }) {
    CAPTURE(std::string(operation));
    const Sweep sweep = bench.sweep(bench.start, applying(operation));
    CHECK(sweep.undone > 10);
    CHECK(sweep.done > 0);
  }
}

TEST_CASE("a death at any store of a change to devices or taints leaves all of it or none") {
  const Bench bench(std::string(cluster) + R"(
{"op":"node","name":"n1","devices":{"gpu":2},"taints":[{"key":"a","effect":"PreferNoSchedule"}]}
{"op":"allocate","id":"g","app":"db","node":"n1","resources":{"gpu":0.5},"devices":{"gpu":[1]}}
)");
  for (const std::string_view operation : {
           R"({"op":"place","app":"db","resources":{"gpu":0.3},"strategy":"least-waste"})",
           R"({"op":"release","id":"g"})",
           R"({"op":"node","name":"n1","rack":"/r2","devices":{"gpu":1},"taints":[]})",
       }) {
    CAPTURE(std::string(operation));
    const Sweep sweep = bench.sweep(bench.start, applying(operation));
    CHECK(sweep.undone > 10);
    CHECK(sweep.done > 0);
  }
}

TEST_CASE("a death at any store of a preemption, a move or an allowance leaves all of it or none") {
  const Bench bench(std::string(cluster) + R"(
{"op":"quota","name":"q","app_tag":"prod","resources":{"cpu":20}}
{"op":"budget","name":"b","target":"all/y","min_running":1}
{"op":"allocate","id":"lost","app":"db","node":"n1","expression":"in,node,y"}
)");
  for (
      const std::string_view operation : {
          R"({"op":"quota","name":"q","app":"db","resources":{"cpu":9,"gpu":1}})",
          R"({"op":"quota","name":"q","resources":null})",
          R"({"op":"budget","name":"b","target":"[k=v]","min_running":2,"strict":true})",
          R"({"op":"budget","name":"b","min_running":null})",
          R"({"op":"app","id":"db","tags":["test"]})",
          R"({"op":"place","app":"db","ids":["u"],"node":"n1","resources":{"cpu":8},"precedence":1,"preempt":true})",
          R"({"op":"move","id":"d1","node":"n2"})",
          R"({"op":"rebalance","goal":"violations"})",
      }) {
    CAPTURE(std::string(operation));
    const Sweep sweep = bench.sweep(bench.start, applying(operation));
    CHECK(sweep.undone > 10);
    CHECK(sweep.done > 0);
  }
}

TEST_CASE("a death at any store of a submission, a start or a reclaim leaves all of it or none") {
  const Bench bench(R"(
{"op":"node","name":"n1","capacity":{"cpu":2}}
{"op":"app","id":"a","queue":"a"}
{"op":"app","id":"b","queue":"b"}
{"op":"quota","name":"a","queue":"a","guaranteed":"50%"}
{"op":"submit","job":"runs","app":"b","ids":["r"],"resources":{"cpu":2},"limit_ms":9,"submitted_ms":0}
{"op":"schedule","now_ms":1}
{"op":"submit","job":"waits","app":"a","ids":["w"],"resources":{"cpu":1},"submitted_ms":1}
{"op":"schedule","now_ms":2}
)");
  for (const std::string_view operation : {
           R"({"op":"submit","job":"new","app":"c","submitted_ms":3})",
           R"({"op":"release","job":"waits"})",
           R"({"op":"release","job":"runs"})",
           R"({"op":"schedule","now_ms":5000})",
           R"({"op":"schedule","now_ms":3,"reclaim":true})",
           R"({"op":"quota","name":"a","queue":"c.d","guaranteed":{"cpu":1}})",
           R"({"op":"app","id":"b","queue":"a.b"})",
           R"({"op":"queues","config":"<allocations><queue name='a'/></allocations>"})",
       }) {
    CAPTURE(std::string(operation));
    const Sweep sweep = bench.sweep(bench.start, applying(operation));
    CHECK(sweep.undone > 10);
    CHECK(sweep.done > 0);
  }
}

TEST_CASE(
    "a job that ends in steps is finished by the next writer, whatever store a death follows") {
  const Bench bench(R"(
{"op":"node","name":"n1"}
{"op":"submit","job":"wide","app":"a","count":4,"submitted_ms":0}
{"op":"schedule","now_ms":1}
)");
  const Sweep released = bench.sweep(bench.start, applying(R"({"op":"release","job":"wide"})"));
  CHECK(!released.mid_job.empty());

  const Table table = bench.fresh(bench.start);
  run(table,
      R"({"op":"allocate","id":"late","app":"a","node":"n1","job":"wide","lease_expiry_ms":1})");
  const Image expired = image_of(bench.path());
  int part_way = 0;
  for (std::uint64_t nth = 1;; nth += 3) {
    const Table dying = bench.fresh(expired);
    const Fate fate = Child([&] {
                        signal_at_store(nth, SIGKILL);
                        recover(dying);
                      }).wait();
    part_way += dying.stats().allocations % 5 != 0 ? 1 : 0;
    recover(dying);
    REQUIRE(std::pair(dying.stats().allocations, dying.stats().waiting_jobs) ==
            std::pair(0UL, 1UL));
    if (fate == Fate::finished) break;
  }
  CHECK(part_way > 0);
}

TEST_CASE("a death at any store of a drain loses no container, and the drain can be run again") {
  const Bench bench;
  constexpr std::string_view drain = R"({"op":"drain","node":"n3"})";
  int part_way = 0;
  for (std::uint64_t nth = 1;; ++nth) {
    CAPTURE(nth);
    const Table table = bench.fresh(bench.start);
    const Fate fate = Child([&] {
                        signal_at_store(nth, SIGKILL);
                        run(table, drain);
                      }).wait();
    if (fate == Fate::finished) break;
    REQUIRE(table.stats().allocations == 4);
    part_way += !table.node("n3")->node.schedulable && table.node("n3")->allocations > 0 ? 1 : 0;
    run(table, drain);
    REQUIRE(table.node("n3")->allocations == 0);
    REQUIRE(problems_of(table) == "");
  }
  CHECK(part_way > 10);
}

TEST_CASE("a death at any store of a job leaves it undone, or for the next writer to finish") {
  const Bench bench;
  for (const auto operation : jobs) {
    CAPTURE(std::string(operation));
    const Sweep sweep = bench.sweep(bench.start, applying(operation));
    CHECK(sweep.undone > 10);
    CHECK(!sweep.mid_job.empty());
  }
}

// So many containers of the tag `x`, of which the cluster has one.
std::string with_replicas(int count) {
  std::string setup(cluster);
  for (int i = 1; i < count; ++i) {
    setup += fmt::format(R"({{"op":"allocate","id":"r{}","app":"a{}","node":"n{}","tags":["x"]}})"
                         "\n",
                         i, i % 2, 1 + (i % 3));
  }
  return setup;
}

TEST_CASE("a death at any store of freeing a label scope, or of using it again, loses nothing") {
  const std::string levels = std::string(cluster) + R"(
{"op":"level","name":"label/z","label":"z"}
{"op":"level","name":"zone","label":"z"}
)";
  const std::string removal = R"({"op":"remove_level","name":"label/z"})";
  const std::string reuse = R"({"op":"level","name":"row","label":"z"})";
  for (const auto& [setup, operation] : {std::pair(levels, removal), {levels + removal, reuse}}) {
    CAPTURE(operation);
    const Bench bench(setup);
    const Sweep sweep = bench.sweep(bench.start, applying(operation));
    CHECK(sweep.undone > 10);
    CHECK(sweep.done > 0);
    REQUIRE(!sweep.mid_job.empty());

    const Table whole = bench.fresh(bench.start);
    run(whole, operation);
    const std::string finished = dump_of(whole);
    restore(bench.path(), from_another_boot(sweep.mid_job));
    Table::repair(bench.path());
    const Table adopted = Table::open(bench.path());
    recover(adopted);
    CHECK(dump_of(adopted) == finished);
  }
}

TEST_CASE("a death at any store of a term's gaining or losing its column loses nothing") {
  std::string setup = with_replicas(127);
  std::string_view operation =
      R"({"op":"allocate","id":"last","app":"db","node":"n1","tags":["x"]})";
  int change = 1;
  SUBCASE("gaining") {}
  SUBCASE("losing") {
    setup = with_replicas(128);
    for (int i = 32; i < 128; ++i)
      setup += fmt::format(R"({{"op":"release","id":"r{}"}})"
                           "\n",
                           i);
    operation = R"({"op":"release","id":"r1"})";
    change = -1;
  }
  const Bench bench(setup);
  const Table table = bench.fresh(bench.start);
  const auto columns = static_cast<int>(table.stats().columns);
  run(table, operation);
  REQUIRE(table.stats().columns == columns + change);
  const Sweep sweep = bench.sweep(bench.start, applying(operation));
  CHECK(sweep.undone > 10);
  CHECK(sweep.done > 10);
  CHECK(!sweep.mid_job.empty());
}

TEST_CASE("recovery can itself be killed at any store") {
  const Bench bench;
  const Image torn =
      bench.sweep(bench.start, applying(R"({"op":"release","id":"d2"})")).most_to_undo;
  REQUIRE(!torn.empty());
  CHECK(bench.sweep(torn, recover).done > 20);
  CHECK(bench.sweep(mid_job_image(bench, jobs[0]), recover).done > 20);
}

TEST_CASE("the reaping of leases can be killed at any store") {
  const Bench bench(std::string(cluster) +
                    R"({"op":"allocate","id":"e","app":"web","node":"n1","lease_expiry_ms":1})");
  CHECK(bench.sweep(bench.start, recover).done > 20);
}

TEST_CASE("a death while the file grows leaves a table that can grow") {
  const Bench bench;
  const Sweep sweep = bench.sweep(bench.start, [](const Table& table) {
    const auto reserved = table.stats().reserved_bytes;
    detail::Internals::of(table).write(
        [](store::Transaction& transaction) { store::allocate(transaction, 300 << 10); });
    expect(table.stats().reserved_bytes > reserved, "the file grew");
  });
  CHECK(sweep.undone > 5);
}

TEST_CASE(
    "a reader neither waits nor sees half of a transaction whose writer is stopped or killed") {
  const Bench bench;
  const Action move = applying(
      R"({"op":"batch","ops":[{"op":"release","id":"d1"},{"op":"allocate","id":"d1","app":"db","node":"n2","tags":["x"]}]})");
  int holding = 0;
  for (std::uint64_t nth = 1;; nth += 23) {
    CAPTURE(nth);
    const Table table = bench.fresh(bench.start);
    const Version before = table.version();
    Scheduler reader(Table::open(bench.path(), {.read_only = true}), {.threads = 1});
    const auto look = [&] {
      NodeSet nodes;
      reader.query(reader.prepare({.expression = "in,node,all/x"}), nodes);
      CHECK(nodes.names() == std::vector<std::string>{nodes.version() == before ? "n1" : "n2"});
    };
    Child writer([&] {
      signal_at_store(nth, SIGSTOP);
      move(table);
    });
    if (writer.wait() == Fate::finished) break;
    look();
    if (table.stats().lock_holder == writer.id() && ++holding % 8 == 0) {
      CHECK(contains(message_of([&] { recover(table); }), fmt::format("process {} ", writer.id())));
    }
    REQUIRE(writer.signal(SIGKILL) == Fate::killed);
    look();
    recover(table);
    look();
  }
  CHECK(holding >= 8);
}

TEST_CASE("a creator that is killed leaves a whole table or none") {
  const Bench bench("");
  int absent = 0;
  for (std::uint64_t nth = 1;; ++nth) {
    std::remove(bench.path().c_str());
    Child creator([&] {
      signal_at_store(nth, SIGKILL);
      Table::create(bench.path(), tiny());
    });
    if (creator.wait() == Fate::finished) break;
    if (::access(bench.path().c_str(), F_OK) != 0) {
      ++absent;
      Table::create(bench.path(), tiny());
    }
    run(Table::open(bench.path()), cluster);
  }
  CHECK(absent >= 2);
}

TEST_CASE("a repair that is killed can be run again, and never leaves two tables in service") {
  const Bench bench(R"({"op":"partition","name":"gpu","exclusive":true})");
  const std::string before = dump_of(bench.fresh(bench.start));
  int retired = 0;
  for (std::uint64_t nth = 1;; ++nth) {
    CAPTURE(nth);
    const Table old = bench.fresh(bench.start);
    detail::Internals::of(old).write([](store::Transaction& transaction) {
      transaction.set(table::busy[&table::Busy::lease_count], 1);
    });
    Child repairer([&] {
      signal_at_store(nth, SIGKILL);
      Table::repair(bench.path());
    });
    if (repairer.wait() == Fate::finished) break;
    const bool in_service = !code_of([&] { std::ignore = old.version(); });
    retired += in_service ? 0 : 1;
    const bool was_replaced = Table::repair(bench.path()).problems.empty();
    CHECK(!(in_service && was_replaced));
    CHECK(dump_of(Table::open(bench.path())) == before);
  }
  CHECK(retired >= 2);
}

TEST_CASE("repair adopts a table whose boot ended in the middle of a job") {
  const Bench bench;
  for (const auto operation : jobs) {
    const Table whole = bench.fresh(bench.start);
    run(whole, operation);
    restore(bench.path(), from_another_boot(mid_job_image(bench, operation)));
    CHECK(code_of([&] { Table::open(bench.path()); }) == ErrorCode::bad_table);
    CHECK(Table::repair(bench.path()).problems.size() == 1);
    const Table adopted = Table::open(bench.path());
    recover(adopted);
    CHECK(dump_of(adopted) == dump_of(whole));
    CHECK(problems_of(adopted) == "");
  }
}

TEST_CASE("a standby that starts in the middle of a job ends as its primary does") {
  const Bench bench;
  for (const auto operation : jobs) {
    const Table primary = bench.fresh(mid_job_image(bench, operation));
    const ScratchTable standby;
    const auto apply = [&](std::string_view line) { run(standby.table(), line); };
    Feed feed(primary, primary.dump(apply));
    recover(primary);
    while (const auto update = feed.next()) std::ranges::for_each(update->operations, apply);
    CHECK(dump_of(standby.table()) == dump_of(primary));
  }
}

}  // namespace
}  // namespace berth::test::points_test
