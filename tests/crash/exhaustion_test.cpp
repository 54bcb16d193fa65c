// Every kind of write runs out of journal, and of memory, at each step in turn.

#include <berth/berth.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "internals.hpp"
#include "rig.hpp"
#include "store/arena.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test {
namespace {

using store::Transaction;
using Verdict = std::optional<ErrorCode>;

constexpr std::size_t journal_records = 1024;

CreateOptions scant(std::uint64_t max_bytes = 512 << 10) {
  return {.max_bytes = max_bytes,
          .journal_bytes = journal_records * sizeof(store::UndoRecord),
          .change_log_bytes = 4096};
}

constexpr std::string_view small_cluster = R"(
{"op":"partition","name":"probe","exclusive":false}
{"op":"node","name":"n1","rack":"/r1","labels":{"z":"a"},"capacity":{"cpu":8}}
{"op":"node","name":"n2","rack":"/r1","labels":{"z":"b"},"capacity":{"cpu":8}}
{"op":"node","name":"n3","rack":"/r2","labels":{"z":"b","n":"3"},"capacity":{"cpu":8}}
{"op":"node","name":"g","rack":"/r2","devices":{"tpu":2},"taints":[{"key":"t","effect":"NoSchedule"}]}
{"op":"allocate","id":"g1","app":"db","node":"g","resources":{"tpu":0.5}}
{"op":"app","id":"db","tags":["prod"]}
{"op":"constraint","app":"db","expression":"at-most,node,all/*,900"}
{"op":"allocate","id":"d1","app":"db","node":"n1","tags":["x"],"resources":{"cpu":1}}
{"op":"allocate","id":"d2","app":"db","node":"n3","tags":["y"],"labels":{"k":"v"}}
{"op":"allocate","id":"d3","app":"db","node":"n3","expression":"notin,node,all/q","guard":true}
{"op":"allocate","id":"w1","app":"web","node":"n2","lease_expiry_ms":8000000000000}
{"op":"ask","app":"db","requests":[{"name":"*","count":1,"tags":["asked"]}]}
)";

constexpr auto writes_that_take_memory = std::to_array<std::string_view>({
    R"({"op":"node","name":"n4","rack":"/r3","labels":{"n":"7"},"capacity":{"gpu":1}})",
    R"({"op":"node","name":"n3","rack":"/r4","labels":{"z":"c"},"schedulable":false})",
    R"({"op":"node","name":"n1","devices":{"cpu":8},"taints":[{"key":"u","effect":"NoExecute"}]})",
    R"({"op":"level","name":"zone","label":"z"})",
    R"({"op":"partition","name":"gpu","exclusive":true})",
    R"({"op":"app","id":"new","tags":["test"]})",
    R"({"op":"app","id":"db","tags":["test","a-tag-that-makes-the-record-longer"]})",
    R"({"op":"queues","config":"<allocations/>","created":["root.a"]})",
    R"({"op":"constraint","app":"new","source_tags":["x"],"expression":"notin,node,x"})",
    R"({"op":"constraint","app":"db","expression":"notin,node,x:notin,rack,y:in,rack,z"})",
    R"({"op":"allocate","id":"a","app":"db","node":"n2","tags":["x"],"resources":{"cpu":1}})",
    R"({"op":"allocate","id":"a","app":"new","node":"n1","lease_expiry_ms":7000000000000})",
    R"({"op":"allocate","id":"a","app":"db","node":"n1","labels":{"k":"w"},"expression":"notin,node,[k=w]","guard":true})",
    R"({"op":"update","id":"d1","tags":["u"],"labels":{"k":"v"},"resources":{"gpu":1}})",
    R"({"op":"sync","node":"n3","allocations":[{"id":"s","app":"new","tags":["s","t"]},{"id":"d2","app":"db"}]})",
    R"({"op":"place","app":"web","tags":["p"],"node":"n2"})",
    R"({"op":"place","app":"web","tags":["p"],"count":2,"expression":"at-most,node,p,2:n=3","guard":true})",
    R"({"op":"place","app":"new","members":[{"tags":["m"],"node":"n1"},{"expression":"in,node,m"}]})",
    R"({"op":"place","app":"new","tags":["e","f"],"resources":{"cpu":8},"node":"n1","evict":["d1"]})",
    R"({"op":"place","app":"db","ids":["d1"],"tags":["x","moved"],"node":"n2","evict":["d1"]})",
    R"({"op":"ask","app":"new","requests":[{"name":"n1","count":1},{"name":"/r1","count":1},{"name":"*","count":2}]})",
    R"({"op":"schedule","node":"n2"})",
    R"({"op":"batch","ops":[{"op":"release","id":"w1"},{"op":"node","name":"n5"},{"op":"allocate","id":"b","app":"new","node":"n5"}]})",
});

constexpr auto writes_that_need_no_memory = std::to_array<std::string_view>({
    R"({"op":"release","id":"d1"})",
    R"({"op":"release","id":"g1"})",
    R"({"op":"remove_node","name":"g"})",
    R"({"op":"release","id":"d3"})",
    R"({"op":"release","id":"w1"})",
    R"({"op":"confirm","id":"w1"})",
    R"({"op":"sync","node":"n3","allocations":[]})",
    R"({"op":"constraint","app":"db","expression":null})",
    R"({"op":"ask","app":"db","requests":[{"name":"*","count":0}]})",
    R"({"op":"remove_node","name":"n3"})",
    R"({"op":"remove_app","id":"db"})",
    R"({"op":"remove_app","id":"web"})",
});

// A table, and one session for all its writes: what that remembers of a failed one must not matter.
class Trial {
 public:
  explicit Trial(std::string_view setup, const CreateOptions& options = scant())
      : scratch_(options) {
    run(table(), setup);
  }

  [[nodiscard]] const Table& table() const { return scratch_.table(); }

  template <class Change>
  void write(const Change& change) const {
    detail::Internals::of(table()).write(change);
  }

  // Throws what the reply says, so that a batch around it fails for the same reason.
  void apply(std::string_view operation) {
    const Reply reply = session_.apply(operation);
    if (reply.ok) return;
    if (contains(reply.line, R"("code":"limit")")) throw Error(ErrorCode::limit, reply.line);
    if (contains(reply.line, R"("code":"no_space")")) throw Error(ErrorCode::no_space, reply.line);
    FAIL(reply.line);
  }

  // Whether `write` failed. It may only for that cause, and must leave no trace.
  bool fails_cleanly(ErrorCode cause, const std::function<void()>& write) {
    const std::string before = state();
    const Verdict verdict = code_of(write);
    REQUIRE(problems_of(table()) == "");
    if (!verdict) return false;
    REQUIRE(verdict == cause);
    REQUIRE(state() == before);
    require_writable();
    return true;
  }

  // With writes that take no memory, and that leave the table as it was but for its version.
  void require_writable() const {
    const Version before = table().version();
    Producer(table()).put_partition({.name = "probe", .exclusive = true});
    REQUIRE(Producer(table()).put_partition({.name = "probe", .exclusive = false}) == before + 2);
  }

  [[nodiscard]] std::uint64_t records_written() const {
    return table().stats().journal_written_bytes / sizeof(store::UndoRecord);
  }

 private:
  // The memory in use shows a leak.
  [[nodiscard]] std::string state() const {
    const Stats stats = table().stats();
    return fmt::format("{}version {}, {} bytes", dump_of(table()), stats.version, stats.used_bytes);
  }

  ScratchTable scratch_;
  Operations session_{table(), {.threads = 1, .seed = 1}};
};

struct Failures {
  int count = 0;
  int after_a_commit = 0;  // of a job, so that it had steps to undo
};

// Made-up ids depend on the version, so the twin's is brought level first.
void require_as_if_unhindered(const Trial& trial, std::string_view setup,
                              std::string_view operation, int failures) {
  Trial twin(setup, scant(8 << 20));
  for (int i = 0; i < failures; ++i) twin.require_writable();
  const std::string before = dump_of(twin.table());
  twin.apply(operation);
  REQUIRE(dump_of(twin.table()) != before);
  REQUIRE(dump_of(trial.table()) == dump_of(twin.table()));
}

// Leaves the write 0, 1, 2... records of journal until it succeeds: its batch spends the rest
// first.
int failures_for_lack_of_journal(std::string_view operation) {
  Trial trial(small_cluster);
  const std::string filler(journal_records * store::word_bytes, 'x');
  store::Offset ballast = 0;
  trial.write([&](Transaction& transaction) { ballast = allocate(transaction, filler.size()); });
  std::size_t left = 0;
  const auto spend = [&](Transaction& transaction) {
    transaction.write(ballast, filler.data(), (journal_records - 1 - left) * store::word_bytes);
  };
  const auto attempt = [&] {
    trial.table().batch([&] {
      REQUIRE(!code_of([&] { trial.write(spend); }));
      trial.apply(operation);
    });
  };
  for (; trial.fails_cleanly(ErrorCode::limit, attempt); ++left) {
    REQUIRE(left + 1 < journal_records);
  }
  require_as_if_unhindered(trial, small_cluster, operation, static_cast<int>(left));
  return static_cast<int>(left);
}

// One transaction and its undoing write fewer records than this.
constexpr std::uint64_t several_transactions = 2 * journal_records;

// Leaves the write 0, 1, 2... frames of memory until it succeeds.
Failures failures_for_lack_of_memory(Trial& trial, std::string_view operation) {
  std::vector<std::uint64_t> frames = exhaust_memory(trial.table());
  Failures failures;
  for (;; frames.pop_back()) {
    CAPTURE(failures.count);
    const std::uint64_t records = trial.records_written();
    if (!trial.fails_cleanly(ErrorCode::no_space, [&] { trial.apply(operation); })) return failures;
    ++failures.count;
    if (trial.records_written() > records + several_transactions) ++failures.after_a_commit;
    REQUIRE(!frames.empty());
    trial.write([&](Transaction& transaction) {
      store::deallocate(transaction, frames.back(), store::frame_bytes);
    });
  }
}

Failures failures_for_lack_of_memory(std::string_view setup, std::string_view operation) {
  Trial trial(setup, scant(1 << 20));
  const Failures failures = failures_for_lack_of_memory(trial, operation);
  require_as_if_unhindered(trial, setup, operation, failures.count);
  return failures;
}

TEST_CASE("a write that runs out of journal at any record changes nothing") {
  const auto sweep = [](std::string_view operation) {
    CAPTURE(std::string(operation));
    CHECK(failures_for_lack_of_journal(operation) > 2);
  };
  std::ranges::for_each(writes_that_take_memory, sweep);
  std::ranges::for_each(writes_that_need_no_memory, sweep);
}

TEST_CASE("a write that runs out of memory at any frame changes nothing") {
  for (const auto operation : writes_that_take_memory) {
    CAPTURE(std::string(operation));
    CHECK(failures_for_lack_of_memory(small_cluster, operation).count > 0);
  }
}

// Enough containers of one tag for it to have a column, or with 127 one too few. Few are on n3,
// as a sync must release them all in one transaction.
std::string with_replicas(int count) {
  std::string setup(small_cluster);
  for (int i = 0; i < count; ++i) {
    setup += fmt::format(R"({{"op":"allocate","id":"r{}","app":"db","node":"n{}","tags":["r"]}})",
                         i, i % 20 == 0 ? 3 : 1 + (i % 2));
    setup += '\n';
  }
  return setup;
}

TEST_CASE("a table without a free byte takes every removal") {
  for (const int replicas : {0, 200}) {
    for (const auto operation : writes_that_need_no_memory) {
      CAPTURE(replicas);
      CAPTURE(std::string(operation));
      CHECK(failures_for_lack_of_memory(with_replicas(replicas), operation).count == 0);
    }
  }
}

TEST_CASE("a table without a free byte removes an application, whatever the length of its id") {
  for (const std::size_t length : {8, 40, 200, 650}) {
    CAPTURE(length);
    const ScratchTable scratch(scant());
    Producer producer(scratch.table());
    const std::string app(length, 'a');
    producer.put_node({.name = "n"});
    std::size_t count = 0;
    const auto add = [&] {
      producer.allocate({.id = std::to_string(count), .app = app, .node = "n"});
    };
    while (!code_of(add)) ++count;
    exhaust_memory(scratch.table());
    REQUIRE(code_of(add) == ErrorCode::no_space);
    REQUIRE(count > 1000);
    CHECK(producer.remove_application(app).ids.size() == count);
    CHECK(problems_of(scratch.table()) == "");
  }
}

TEST_CASE("a column that finds no memory at any frame is given up, and its write is kept") {
  const std::string setup = with_replicas(127);
  int given_up = 0;
  for (std::size_t left = 0;; ++left) {
    CAPTURE(left);
    Trial trial(setup);
    const std::uint64_t columns = trial.table().stats().columns;
    const auto frames = exhaust_memory(trial.table());
    trial.write([&](Transaction& transaction) {
      for (std::size_t i = 0; i < left; ++i)
        deallocate(transaction, frames.at(i), store::frame_bytes);
    });
    const auto add = [&] {
      trial.apply(R"({"op":"allocate","id":"last","app":"db","node":"n1","tags":["r"]})");
    };
    if (trial.fails_cleanly(ErrorCode::no_space, add)) continue;
    REQUIRE(trial.table().allocation("last"));
    trial.require_writable();
    if (trial.table().stats().columns > columns) break;
    ++given_up;
  }
  CHECK(given_up > 0);
}

constexpr std::string_view zone_level = R"({"op":"level","name":"zone","label":"zone"})";

// Each node is a zone of its own.
std::string with_zones(int count) {
  std::string setup = with_replicas(128);
  for (int i = 0; i < count; ++i) {
    setup += fmt::format(R"({{"op":"node","name":"z{0}","labels":{{"zone":"{0:060}"}}}})"
                         "\n"
                         R"({{"op":"allocate","id":"z{0}","app":"db","node":"z{0}","tags":["r"]}})"
                         "\n",
                         i);
  }
  return setup;
}

TEST_CASE("a level that runs out of memory at any frame is undone") {
  CHECK(failures_for_lack_of_memory(with_zones(150), zone_level).after_a_commit > 1);
}

// Gives the node 128 containers with 20 tags of their own, each of which then has a column.
void add_columns(const Table& table, const std::string& node, int group) {
  Allocation replica{.app = "db", .node = node};
  for (int tag = 0; tag < 20; ++tag) replica.tags.push_back(fmt::format("t{}-{}", group, tag));
  for (int i = 0; i < 128; ++i) {
    replica.id = fmt::format("g{}-{}", group, i);
    Producer(table).allocate(replica);
  }
}

TEST_CASE("a level that runs out of journal at a late node is undone, and the table goes on") {
  // The nodes are ever heavier, so the last that the level enters are the hardest to leave.
  Trial trial(with_zones(60), scant(16 << 20));
  int groups = 0;
  for (int weight = 1; weight <= 10; ++weight) {
    for (int i = 0; i < weight; ++i) {
      add_columns(trial.table(), fmt::format("z{}", 49 + weight), groups++);
    }
  }
  const std::uint64_t records = trial.records_written();
  REQUIRE(trial.fails_cleanly(ErrorCode::limit, [&] { trial.apply(zone_level); }));
  CHECK(trial.records_written() > records + several_transactions);
  trial.apply(R"({"op":"remove_app","id":"db"})");
  trial.apply(zone_level);
  CHECK(problems_of(trial.table()) == "");
}

TEST_CASE("a small journal takes the last member of a column, and the last user of a resource") {
  constexpr int nodes = 20'000;
  const ScratchTable scratch({.max_bytes = 64 << 20, .journal_bytes = 16 << 10});
  Producer producer(scratch.table());
  for (int i = 0; i < nodes; ++i) {
    const std::string name = std::to_string(i);
    producer.put_node({.name = name, .rack = "/" + name, .capacity = {{"cpu", 1}}});
    producer.allocate({.id = name, .app = "a", .node = name, .tags = {"t"}});
  }
  REQUIRE(scratch.table().stats().columns > 0);
  CHECK(producer.remove_application("a").ids.size() == nodes);
  for (int i = 0; i < nodes; ++i) producer.remove_node(std::to_string(i));
  CHECK(scratch.table().stats().columns == 0);
  CHECK(problems_of(scratch.table()) == "");
}

TEST_CASE("a small journal releases a resource's last user that has many labels") {
  const ScratchTable scratch({.max_bytes = 64 << 20, .journal_bytes = 8 << 10});
  Producer producer(scratch.table());
  const auto put_nodes = [&](const Resources& capacity) {
    for (int i = 0; i < 4'000; ++i) {
      const std::string name = std::to_string(i);
      producer.put_node({.name = name, .rack = "/" + name, .capacity = capacity});
    }
  };
  Allocation last{.id = "last", .app = "a", .node = "0", .resources = {{"cpu", 1}}};
  for (int i = 0; i < 24; ++i) last.labels.emplace(fmt::format("k{}", i), "v");
  put_nodes({{"cpu", 1}});
  producer.allocate(last);
  put_nodes({});
  CHECK(producer.release("last").ids.size() == 1);
  CHECK(problems_of(scratch.table()) == "");
}

// Returns their ids.
std::vector<std::string> fill_with_ids_of(const Table& table, std::size_t bytes) {
  Producer producer(table);
  producer.put_node({.name = "n"});
  std::vector<std::string> ids;
  for (;;) {
    const std::string id = fmt::format("{:0{}}", ids.size(), bytes);
    const Verdict verdict =
        code_of([&] { producer.allocate({.id = id, .app = "a", .node = "n"}); });
    if (verdict == ErrorCode::no_space) return ids;
    REQUIRE(!verdict);
    ids.push_back(id);
  }
}

TEST_CASE("an emptied table has room for records of another size") {
  for (const auto& sizes : {std::pair(800, 150), std::pair(150, 800), std::pair(10, 300)}) {
    CAPTURE(sizes.first);
    const ScratchTable fresh(scant(1 << 20));
    const ScratchTable used(scant(1 << 20));
    auto ids = fill_with_ids_of(used.table(), sizes.first);
    std::shuffle(ids.begin(), ids.end(), std::mt19937(1));
    for (const auto& id : ids) Producer(used.table()).release(id);
    const std::size_t room = fill_with_ids_of(fresh.table(), sizes.second).size();
    REQUIRE(room > 500);
    CHECK(fill_with_ids_of(used.table(), sizes.second).size() >= room * 3 / 4);
    CHECK(problems_of(used.table()) == "");
  }
}

}  // namespace
}  // namespace berth::test
