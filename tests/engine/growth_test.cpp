// How the work of each operation grows from a table of size n to one of 8n. It is counted and never
// timed: the journal records that it writes, the bytes that it takes from the process's heap, and
// the basic blocks that it runs.

#include <berth/operations.hpp>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "store/layout.hpp"
#include "support/counted_blocks.hpp"
#include "support/counted_heap.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test::growth_test {
namespace {

constexpr int small_size = 200;
constexpr int large_size = 8 * small_size;

struct Work {
  std::uint64_t records = 0;
  std::uint64_t heap_bytes = 0;
  std::uint64_t blocks = 0;
};

// '#' becomes the number, in so many digits that whoever reads the name must use the heap.
std::string numbered(std::string_view pattern, int number) {
  const std::string digits = fmt::format("{:020}", number);
  std::string text;
  for (const char letter : pattern) letter == '#' ? text += digits : text += letter;
  return text;
}

// `size` of everything, each unrelated to the rest but for a tag, a label and a resource.
constexpr std::string_view bystander = R"({"op":"batch","ops":[
{"op":"node","name":"n#","rack":"/r#","labels":{"own":"v#","zone":"z"},"capacity":{"cpu":10000}},
{"op":"app","id":"a#","tags":["at#"]},
{"op":"constraint","app":"a#","expression":"notin,node,absent#"},
{"op":"constraint","source_tags":["t#"],"expression":"notin,node,all/absent#"},
{"op":"allocate","id":"c#","app":"a#","node":"n#","tags":["t#","common"],"labels":{"k":"v#"},
 "resources":{"cpu":1},"expression":"notin,node,all/enemy#","guard":true},
{"op":"allocate","id":"l#","app":"a#","node":"n#","lease_expiry_ms":8000000000000}]})";

// Valgrind is slow, so the table of each size is filled once, and every case gets a copy.
Table copy_of_crowded_table(int size, const std::string& path) {
  static std::map<int, ScratchTable> originals;
  const CreateOptions options{.max_bytes = 1 << 30, .journal_bytes = 4 << 20};
  const auto [original, is_new] = originals.try_emplace(size, options);
  if (is_new) {
    Operations session(original->second.table(), {.threads = 1, .seed = 1});
    for (int number = 0; number < size; ++number) {
      REQUIRE(session.apply(numbered(bystander, number)).ok);
    }
  }
  std::filesystem::remove(path);
  std::filesystem::copy_file(original->second.path(), path);
  return Table::open(path);
}

class Crowd {
 public:
  explicit Crowd(int count) : size(count) {}

  // The reply must have `expected` in it.
  Work apply(std::string_view operation, std::string_view expected = {}) {
    Reply reply;
    const Work work = work_of([&] { reply = session_.apply(operation); });
    check_reply(operation, reply, expected);
    return work;
  }

  // The total, for each number below the size.
  Work for_each(std::string_view pattern, std::string_view expected = {}) {
    std::vector<std::string> operations(size);
    for (int number = 0; number < size; ++number) operations[number] = numbered(pattern, number);
    std::vector<Reply> replies(size);
    const Work total = work_of([&] {
      for (int number = 0; number < size; ++number) {
        replies[number] = session_.apply(operations[number]);
      }
    });
    for (int number = 0; number < size; ++number) {
      check_reply(operations[number], replies[number], numbered(expected, number));
    }
    return total;
  }

  // The median of a few, since the first warms the session and any may be the one to grow an index.
  Work typical(std::string_view pattern, std::string_view expected = {}) {
    std::array<Work, 15> samples;
    for (int number = 0; number < std::ssize(samples); ++number) {
      samples[number] = apply(numbered(pattern, number), numbered(expected, number));
    }
    const auto median = [&](std::uint64_t Work::* count) {
      std::ranges::sort(samples, {}, count);
      return samples[samples.size() / 2].*count;
    };
    return {.records = median(&Work::records),
            .heap_bytes = median(&Work::heap_bytes),
            .blocks = median(&Work::blocks)};
  }

  // With commas between them.
  [[nodiscard]] std::string list_of(std::string_view pattern) const {
    std::string list = numbered(pattern, 0);
    for (int number = 1; number < size; ++number) list += "," + numbered(pattern, number);
    return list;
  }

  [[nodiscard]] const Table& table() const { return table_; }

  const int size;

 private:
  [[nodiscard]] std::uint64_t records() const {
    return table().stats().journal_written_bytes / sizeof(store::UndoRecord);
  }

  Work work_of(const std::function<void()>& action) const {
    const std::uint64_t records_before = records();
    Work work;
    work.blocks = blocks_entered_by([&] {
      const std::uint64_t bytes_before = heap_bytes_taken;
      action();
      work.heap_bytes = heap_bytes_taken - bytes_before;
    });
    work.records = records() - records_before;
    return work;
  }

  static void check_reply(std::string_view operation, const Reply& reply,
                          std::string_view expected) {
    const bool is_refusal = contains(reply.line, R"("placed":false)");
    if (!reply.ok || is_refusal != contains(expected, R"("placed":false)") ||
        !contains(reply.line, expected)) {
      FAIL(std::string(operation), " gave ", reply.line);
    }
  }

  ScratchTable scratch_;
  Table table_ = copy_of_crowded_table(size, scratch_.path());
  Operations session_{table(), {.threads = 1, .seed = 1}};
};

struct Growth {
  using Measure = std::function<Work(Crowd&)>;

  // A scan of the records adds only a few blocks for each, so the bound on blocks is tight.
  void check_flat(const Measure& measure) { check_within(2, 1.125, measure); }
  // Quadratic work would grow 64 times.
  void check_linear(const Measure& measure) { check_within(16, 16, measure); }

  void check_flat(std::string_view pattern, std::string_view expected = {}) {
    CAPTURE(std::string(pattern));
    check_flat([&](Crowd& crowd) { return crowd.typical(pattern, expected); });
  }

  void check_linear_for_each(std::string_view pattern, std::string_view expected = {}) {
    CAPTURE(std::string(pattern));
    check_linear([&](Crowd& crowd) { return crowd.for_each(pattern, expected); });
  }

  void check_linear(std::string_view operation, std::string_view expected = {}) {
    CAPTURE(std::string(operation));
    check_linear([&](Crowd& crowd) { return crowd.apply(operation, expected); });
  }

  // Of one operation that has a list as long as the size.
  void check_linear(std::string_view head, std::string_view item, std::string_view tail) {
    CAPTURE(fmt::format("{}{}{}", head, item, tail));
    check_linear([&](Crowd& crowd) {
      return crowd.apply(fmt::format("{}{}{}", head, crowd.list_of(item), tail));
    });
  }

  void check_within(std::uint64_t factor, double block_factor, const Measure& measure) {
    const Work little = measure(small);
    const Work much = measure(large);
    CHECK(little.records + little.heap_bytes > 0);
    CHECK(much.records <= factor * little.records);
    CHECK(much.heap_bytes <= factor * little.heap_bytes);
    // A query's passes over the bitmaps do grow, but by less than a visit to each node would.
    const std::uint64_t leeway = (large_size - small_size) * blocks_to_visit_a_record;
    CHECK(much.blocks <= (block_factor * little.blocks) + leeway);
  }

  Crowd small{small_size};
  Crowd large{large_size};
};

TEST_CASE_FIXTURE(Growth, "a write of one thing costs the same in a larger table") {
  check_flat(
      R"({"op":"node","name":"m#","rack":"/r#","labels":{"zone":"z"},"capacity":{"cpu":1}})");
  check_flat(R"({"op":"node","name":"n#","schedulable":false})");
  check_flat(R"({"op":"node","name":"n#","rack":"/s#","labels":{"own":"w#"},"schedulable":true})");
  check_flat(R"({"op":"partition","name":"p#","exclusive":true})");
  check_flat(R"({"op":"app","id":"b#","tags":["new"]})");
  check_flat(R"({"op":"app","id":"a#","tags":["changed"]})");
  check_flat(R"({"op":"constraint","name":"k#","source_tags":["s"],"expression":"own=v#"})");
  check_flat(R"({"op":"constraint","app":"a#","expression":"own=v#"})", R"("replaced":true)");
  check_flat(R"({"op":"allocate","id":"d#","app":"a#","node":"n#","tags":["common"]})");
  check_flat(
      R"({"op":"allocate","id":"e#","app":"b#","node":"n#","lease_expiry_ms":7000000000000})");
  check_flat(R"({"op":"update","id":"d#","tags":["u#"],"resources":{"cpu":2}})");
  check_flat(R"({"op":"confirm","id":"l#"})");
  check_flat(R"({"op":"sync","node":"m#","allocations":[{"id":"s#","app":"b#"}]})");
  check_flat(R"({"op":"batch","ops":[{"op":"release","id":"s#"},{"op":"app","id":"x#"}]})");
}

TEST_CASE_FIXTURE(Growth, "a removal of one thing costs the same in a larger table") {
  check_flat(R"({"op":"release","id":"l#"})", R"(["l#"])");
  check_flat(R"({"op":"constraint","source_tags":["t#"],"expression":null})", R"("removed":true)");
  SUBCASE("an application") {
    check_flat(R"({"op":"remove_app","id":"a#"})", R"(["c#"])");
  }
  SUBCASE("a node") {
    check_flat(R"({"op":"remove_node","name":"n#"})", R"(["c#"])");
  }
  SUBCASE("by sync") {
    check_flat(R"({"op":"sync","node":"n#","allocations":[]})", R"(["c#"])");
  }
}

TEST_CASE_FIXTURE(Growth, "a placement costs the same in a larger table") {
  check_flat(R"({"op":"place","app":"a#","tags":["t#"],"resources":{"cpu":1}})");
  check_flat(R"({"op":"place","app":"b#","ids":["p#"],"node":"n#","lease_ms":9000000})");
  check_flat(R"({"op":"place","app":"b#","ids":["p#"],"node":"n#","lease_ms":9000000})");
  check_flat(R"({"op":"place","app":"b#","ids":["p#"],"expression":"host!=n#","evict":["p#"]})");
  check_flat(R"({"op":"place","app":"b#","node":"n#","evict":["l#"]})", R"("evicted":["l#"])");
  check_flat(R"({"op":"place","app":"b#","tags":["g"],"expression":"notin,rack,g","guard":true})");
  check_flat(R"({"op":"place","app":"g#","spec":"x(2),notin,node,x:y(2),in,rack,x"})");
  check_flat(R"({"op":"place","app":"b#","expression":"in,node,all/absent"})", R"("placed":false)");
}

TEST_CASE_FIXTURE(Growth, "a narrow question costs the same in a larger table") {
  check_flat(R"({"op":"query","app":"a#","expression":"in,node,t#"})", R"(["n#"])");
  check_flat(R"({"op":"query","expression":"in,node,all/[k=v#]"})", R"(["n#"])");
  check_flat(R"({"op":"query","tags":["enemy#"],"count_only":true})");
  check_flat(R"({"op":"explain","app":"a#","node":"n#","expression":"notin,rack,t#"})");
  check_flat(R"({"op":"list","app":"a#"})", "c#");
  check_flat(R"({"op":"list","node":"n#"})", "c#");
  check_flat(R"({"op":"list","rack":"/r#"})", "c#");
  check_flat(R"({"op":"list","tag":"t#"})", "c#");
  check_flat(R"({"op":"nodes","name":"n#"})", "n#");
  check_flat(R"({"op":"nodes","rack":"/r#"})", "n#");
  check_flat(R"({"op":"nodes","selector":"own=v#"})", "n#");
}

TEST_CASE_FIXTURE(Growth, "work on the whole table is in proportion to it") {
  check_linear(R"({"op":"level","name":"own","label":"own"})");
  check_linear(R"({"op":"level","name":"zone","label":"zone"})");
  check_linear(R"({"op":"query"})");
  check_linear(R"({"op":"list"})");
  check_linear(R"({"op":"list","violating":true})", R"("allocations":[])");
  check_linear(R"({"op":"nodes"})");
}

TEST_CASE_FIXTURE(Growth, "work on many containers is in proportion to them") {
  check_linear(R"({"op":"batch","ops":[)",
               R"({"op":"allocate","id":"b#","app":"big","node":"n#","tags":["b#","b"]})", "]}");
  check_flat(R"({"op":"app","id":"big","tags":["retagged#"]})");
  check_linear(R"({"op":"place","app":"big","evict":[)", R"("b#")", "]}");
  check_linear(R"({"op":"place","app":"big","tags":["g"],"expression":"notin,node,g","ids":[)",
               R"("g#")", "]}");
  check_linear(R"({"op":"place","app":"big","members":[)", R"({"tags":["m#"],"node":"n#"})", "]}");
  check_linear(R"({"op":"remove_app","id":"big"})", numbered("g#", 0));
}

TEST_CASE_FIXTURE(Growth, "work on a crowded node is in proportion to its containers") {
  check_flat(R"({"op":"node","name":"full","rack":"/r#"})");
  for (int repeat = 0; repeat < 2; ++repeat) {
    check_linear(R"({"op":"sync","node":"full","allocations":[)",
                 R"({"id":"s#","app":"a#","tags":["s#","common"]})", "]}");
  }
  check_flat(R"({"op":"allocate","id":"d#","app":"a#","node":"full"})");
  check_flat(R"({"op":"release","id":"d#"})", R"(["d#"])");
  check_linear(R"({"op":"node","name":"full","rack":"/elsewhere"})");
  check_linear(R"({"op":"remove_node","name":"full"})", numbered("s#", 0));
}

TEST_CASE_FIXTURE(Growth, "guards against other applications cost in proportion to their number") {
  check_linear_for_each(
      R"({"op":"place","app":"g#","tags":["solo"],"expression":"notin,node,not-self/solo","guard":true})");
  check_flat(R"({"op":"query","app":"late#","tags":["solo"]})", R"("count":0,)");
  check_flat(R"({"op":"query","app":"g#","tags":["solo"]})", R"("count":1,)");
  check_linear_for_each(R"({"op":"remove_app","id":"g#"})");
}

TEST_CASE_FIXTURE(Growth, "a sweep of syncs as of one version costs in proportion to the nodes") {
  check_linear([](Crowd& crowd) {
    const Version as_of = crowd.table().version();
    crowd.for_each(R"({"op":"release","id":"c#"})", R"(["c#"])");
    const Work sweep = crowd.for_each(fmt::format(
        R"({{"op":"sync","node":"n#","as_of":{},"allocations":[{{"id":"c#","app":"a#"}},{{"id":"s#","app":"a#"}}]}})",
        as_of));
    CHECK(!crowd.table().allocation(numbered("c#", 0)));
    CHECK(crowd.table().stats().allocations == 2 * crowd.size);
    return sweep;
  });
}

TEST_CASE_FIXTURE(Growth, "a request pays nothing for constraints that only share a tag with it") {
  // The shared tags sort before and after each constraint's own.
  check_linear_for_each(
      R"({"op":"constraint","source_tags":["a","m#","z"],"expression":"host=n#"})");
  check_flat(R"({"op":"query","app":"q#","tags":["a","m#","z"]})", R"(["n#"])");
  check_flat(R"({"op":"place","app":"p#","tags":["a","m#","z"]})", R"("node":"n#")");
  check_linear_for_each(R"({"op":"constraint","source_tags":["a","m#","z"],"expression":null})",
                        R"("removed":true)");
}

TEST_CASE_FIXTURE(Growth,
                  "a batch of gangs, and a gang that preempts devices, cost in proportion") {
  check_linear(
      R"({"op":"batch","ops":[)",
      R"({"op":"place","app":"w","tags":["w"],"count":2,"expression":"at-most,node,w,99"})", "]}");
  check_linear([](Crowd& crowd) {
    crowd.for_each(R"({"op":"node","name":"n#","devices":{"gpu":2}})");
    crowd.for_each(R"({"op":"place","app":"low","count":2,"node":"n#","resources":{"gpu":1}})");
    return crowd.apply(
        fmt::format(
            R"({{"op":"place","count":{},"resources":{{"gpu":2}},"precedence":1,"preempt":true}})",
            crowd.size / 20),
        R"("placed":true)");
  });
}

TEST_CASE_FIXTURE(Growth, "listing and mending one service's violations cost in proportion to it") {
  for (Crowd* crowd : {&small, &large}) {
    crowd->apply(R"({"op":"level","name":"zone","label":"zone"})");
    crowd->apply(R"({"op":"node","name":"other","labels":{"zone":"other"}})");
    crowd->for_each(
        R"({"op":"allocate","id":"s#","app":"s","node":"n#","tags":["s"],"labels":{"pod":"s#"},
                        "spread":[{"scope":"zone","tag":"s","max_skew":1}]})");
  }
  check_linear(R"({"op":"list","violating":true,"with_spread":true})", R"("blockers")");
  check_linear(R"({"op":"rebalance","goal":"violations","dry_run":true})", R"("to":"other")");
}

}  // namespace
}  // namespace berth::test::growth_test
