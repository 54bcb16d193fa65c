#include <berth/error.hpp>
#include <berth/operations.hpp>
#include <berth/progress.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include "site.hpp"
#include "support/errors.hpp"

namespace berth::test {
namespace {

using namespace std::chrono_literals;

std::string routes(const Moves& moves) {
  std::vector<std::string> words;
  words.reserve(moves.moves.size());
  for (const auto& [id, from, to] : moves.moves) words.push_back(fmt::format("{}>{}", id, to));
  return listed(words);
}

struct MovingSite : Site {
  void start(const std::string& id, const Request& request, const std::string& node,
             const PlaceOptions& options = {}) {
    REQUIRE(
        scheduler
            .place({{.request = scheduler.prepare(request), .ids = {id}, .node = node}}, options)
            .placed());
  }
};

TEST_CASE_FIXTURE(MovingSite,
                  "a move keeps all but the node, and one that finds none changes nothing") {
  add_rack("/r", {"a", "b", "c"}, {{"cpu", 2}});
  Request web = ask("web", "notin,node,web", {{"cpu", 2}});
  web.guard = true;
  web.precedence = 3;
  start("w0", web, "a", {.lease = 1h});
  start("w1", web, "b");
  Allocation expected = *table.allocation("w0");
  expected.node = "c";
  CHECK(scheduler.move("w0", {.dry_run = true}).allocations.at(0) == expected);
  CHECK(table.allocation("w0")->node == "a");
  CHECK(scheduler.move("w0").allocations.at(0) == expected);

  const Version version = table.version();
  CHECK(scheduler.move("w0", {.node = "c"}).placed());
  CHECK(contains(scheduler.move("w0", {.node = "b"}).explanation(), "in the way: w1"));
  CHECK(code_of([&] { scheduler.move("nobody"); }) == ErrorCode::not_found);
  CHECK(table.version() == version);
  producer.remove_node("a");
  CHECK_FALSE(scheduler.move("w0").placed());
  CHECK(table.allocation("w0") == expected);
}

TEST_CASE("a rebalance that is overtaken puts no other container in violation") {
  using Overtaker = std::function<void(MovingSite&)>;
  const auto newcomer = [](const char* expression, const char* node) -> Overtaker {
    return [=](MovingSite& site) { site.start("new", Site::ask("new", expression), node); };
  };
  const Overtaker new_constraint = [](MovingSite& site) {
    site.producer.put_constraint({.source_tags = {"old"}, .expression = "notin,node,mover"});
  };
  const Overtaker lapping = [&](MovingSite& site) {
    newcomer("notin,rack,mover", "beside")(site);
    for (int i = 0; i < 5000; ++i) {
      site.run("passing", "other", "beside");
      site.producer.release("passing");
    }
  };
  const Overtaker harmless = newcomer("notin,rack,other", "beside");
  for (const Goal goal : {Goal::violations, Goal::pack}) {
    for (const auto& [overtake, moves] : std::initializer_list<std::pair<Overtaker, bool>>{
             {newcomer("notin,node,mover", "large"), false},
             {newcomer("notin,rack,mover", "beside"), false},
             {newcomer("in,node,mover", "small"), false},
             {new_constraint, false},
             {lapping, false},
             {harmless, true}}) {
      MovingSite site;
      site.producer.put_node(
          {.name = "large", .rack = "/r1", .labels = {{"disk", "ssd"}}, .capacity = {{"cpu", 16}}});
      site.add_rack("/r1", {"beside"});
      site.add_rack("/r2", {"small"}, {{"cpu", 8}});
      site.start("old", Site::ask("old", {}, {{"cpu", 9}}), "large");
      site.producer.allocate({.id = "mover",
                              .app = "app",
                              .node = "small",
                              .tags = {"mover"},
                              .resources = {{"cpu", 1}},
                              .selector = "disk=ssd"});
      bool is_overtaken = false;
      const Progress hook([&](std::string_view doing, std::uint64_t, std::uint64_t) {
        if (doing == "moving containers" && !std::exchange(is_overtaken, true)) overtake(site);
      });
      site.scheduler.rebalance({.goal = goal, .max_moves = 1});
      REQUIRE(is_overtaken);
      CHECK(site.ids({.violating = true}) == (moves ? "" : "mover"));
    }
  }
}

TEST_CASE_FIXTURE(MovingSite,
                  "a member of a gang that shares a rack moves inside it, or is stuck") {
  add_rack("/r1", {"a", "b"});
  add_rack("/r2", {"c"});
  start("worker", ask("job"), "a", {.within = "RACK"});
  CHECK(table.allocation("worker")->within == "rack");
  CHECK_FALSE(scheduler.move("worker", {.node = "c"}).placed());
  CHECK(routes(scheduler.drain({.node = "a"})) == "worker>b");
  const Moves moves = scheduler.drain({.rack = "/r1"});
  CHECK(moves.moves.empty());
  CHECK(moves.stuck.at(0).reasons.back().constraint == "within rack /r1");
  CHECK(passing({}) == "c");
}

TEST_CASE_FIXTURE(MovingSite, "a grant for a host is stuck, and one for anywhere is not") {
  add_rack("/r", {"a", "b"});
  producer.allocate(
      {.id = "local", .app = "app", .node = "a", .grant = Grant{Locality::node_local}});
  producer.allocate({.id = "any", .app = "app", .node = "a", .grant = Grant{}});
  CHECK(scheduler.rebalance({.goal = Goal::pack}).moves.empty());
  const Moves moves = scheduler.drain({.node = "a"});
  CHECK(routes(moves) == "any>b");
  CHECK(moves.stuck.at(0).id == "local");
  CHECK_FALSE(scheduler.move("local").placed());
  CHECK(scheduler.move("local", {.node = "b"}).allocations.at(0).grant->locality ==
        Locality::off_switch);
}

TEST_CASE_FIXTURE(MovingSite, "nothing moves that a strict budget cannot spare for a moment") {
  add_rack("/r", {"a", "b"});
  for (const char* id : {"db0", "db1"}) run(id, "db", "a");
  producer.put_budget({.name = "quorum", .target = "db", .min_running = 2, .strict = true});
  CHECK(contains(scheduler.move("db0", {.node = "b"}).explanation(), "strict budget quorum"));
  CHECK(scheduler.drain({.node = "a"}).stuck.size() == 2);
  producer.put_budget({.name = "quorum", .target = "db", .min_running = 1, .strict = true});
  CHECK(routes(scheduler.drain({.node = "a"})) == "db0>b db1>b");
}

TEST_CASE_FIXTURE(MovingSite, "a container follows the one whose company it needs") {
  add_rack("/r", {"a", "b"});
  start("cache", ask("cache"), "a");
  start("web", ask("web", "in,node,cache"), "a");
  const Moves moves = scheduler.drain({.node = "a"});
  CHECK(moves.moves == std::vector<Move>{{"cache", "a", "b"}, {"web", "a", "b"}});
}

TEST_CASE_FIXTURE(MovingSite, "a drain gives scarce room to the higher precedence") {
  add_rack("/r", {"a", "b"}, {{"cpu", 2}});
  for (const int precedence : {1, 2, 0}) {
    producer.allocate({.id = fmt::format("p{}", precedence),
                       .app = "app",
                       .node = "a",
                       .resources = {{"cpu", 2}},
                       .precedence = precedence});
  }
  CHECK(routes(scheduler.drain({.node = "a"})) == "p2>b");
}

TEST_CASE_FIXTURE(MovingSite, "a long drain commits in steps, and in a batch as one") {
  add_rack("/r", {"a", "b"});
  for (int i = 0; i < 200; ++i) run(fmt::format("c{}", i), "x", "a");
  const Version before = table.version();
  CHECK(scheduler.drain({.node = "a"}).version >= before + 4);
  producer.update_node({.name = "a", .schedulable = true});
  const Version between = table.version();
  table.batch([&] { CHECK(scheduler.drain({.node = "b"}).moves.size() == 200); });
  CHECK(table.version() == between + 1);
  CHECK(table.node("a")->allocations == 200);
}

TEST_CASE_FIXTURE(MovingSite, "a drain of what is not there is an error, and cordons nothing") {
  add_rack("/r", {"a"});
  CHECK(code_of([&] { scheduler.drain({.node = "b"}); }) == ErrorCode::not_found);
  CHECK(code_of([&] { scheduler.drain({.rack = "/b"}); }) == ErrorCode::not_found);
  CHECK(code_of([&] { scheduler.drain({.node = "a", .rack = "/r"}); }) ==
        ErrorCode::invalid_argument);
  CHECK(passing({}) == "a");
}

TEST_CASE_FIXTURE(MovingSite, "of two that must part, the one of lower precedence moves") {
  add_rack("/r", {"a", "b"});
  for (const int precedence : {1, 0}) {
    producer.allocate({.id = fmt::format("p{}", precedence),
                       .app = "app",
                       .node = "a",
                       .tags = {"web"},
                       .expression = "notin,node,web",
                       .precedence = precedence});
  }
  CHECK(listed(table.violations().items.at(0).reasons.at(0).on_node->blockers) == "p1");
  CHECK(routes(scheduler.rebalance({.goal = Goal::violations})) == "p0>b");
}

TEST_CASE_FIXTURE(MovingSite, "packing does not put a container beside one that shuns it") {
  add_rack("/r", {"a", "b", "c"}, {{"cpu", 8}});
  start("db", ask("db", "notin,node,batch", {{"cpu", 6}}), "a");
  start("web", ask("web", "", {{"cpu", 4}}), "b");
  start("batch", ask("batch", "", {{"cpu", 2}}), "c");
  CHECK(routes(scheduler.rebalance({.goal = Goal::pack})) == "batch>b");
}

TEST_CASE_FIXTURE(MovingSite, "a dry run sees its own writes, takes no lock and keeps nothing") {
  add_rack("/r", {"a"}, {{"cpu", 1}});
  const Version before = table.version();
  const Table reader = Table::open(scratch.path(), {.read_only = true});
  Scheduler own(reader, {.threads = 1});
  const PreparedRequest request = own.prepare(ask("x", "", {{"cpu", 1}}));
  table.batch([&] {
    reader.dry_run([&] {
      Producer(reader).put_node({.name = "b", .capacity = {{"cpu", 2}}});
      Producer(reader).put_constraint({.expression = "host=b"});
      CHECK(nodes_of(own.place(request, 2)) == "b b");
      CHECK(reader.version() == before + 1);
    });
  });
  CHECK(table.version() == before);
  CHECK(nodes_of(own.place(request, 1, {.dry_run = true})) == "a");
}

TEST_CASE_FIXTURE(
    MovingSite, "a dry run that writers outrun starts again, on a state that they cannot change") {
  add_rack("/r", {"a"});
  Producer other(Table::open(scratch.path()));
  int runs = 0;
  table.dry_run([&] {
    ++runs;
    run("own", "x", "a");
    const std::uint64_t start = table.stats().journal_written_bytes;
    for (int i = 0;
         table.stats().journal_written_bytes - start < 2 * table.stats().journal_bytes && i < 5000;
         ++i) {
      other.put_node(
          {.name = fmt::format("n{}", i % 100), .labels = {{"turn", std::to_string(i)}}});
    }
    producer.sync("a", {{.id = "seen", .app = "app"}}, 0);
    CHECK(scheduler.place(scheduler.prepare(ask("y")), 2).placed());
    CHECK(table.allocations().items.size() == 4);
  });
  CHECK(runs == 2);
  CHECK(ids().empty());
}

TEST_CASE_FIXTURE(MovingSite, "a drain finds the one harmless node among many") {
  add_rack("/r", {"old"});
  run("crunch", "noisy", "old");
  for (int i = 0; i < 200; ++i) {
    const std::string node = fmt::format("n{}", i);
    add_rack("/r", {node.c_str()});
    if (i != 77) start(node, ask("db", "notin,node,noisy"), node);
  }
  CHECK(routes(scheduler.drain({.node = "old"})) == "crunch>n77");
  // With no such node it goes all the same.
  CHECK(scheduler.drain({.node = "n77"}).moves.size() == 1);
}

TEST_CASE_FIXTURE(MovingSite, "a drain keeps a container in the rack where another needs it") {
  for (int i = 0; i < 100; ++i) add_rack(fmt::format("/r{}", i), {fmt::format("n{}", i).c_str()});
  add_rack("/r50", {"old"});
  run("cache", "cache", "old");
  start("web", ask("web", "in,rack,cache"), "n50");
  CHECK(routes(scheduler.drain({.node = "old"})) == "cache>n50");
}

TEST_CASE_FIXTURE(MovingSite, "a drain fits all that it can, though one container fits nowhere") {
  add_rack("/r", {"old"}, {{"cpu", 100}});
  add_rack("/r", {"five"}, {{"cpu", 5}});
  add_rack("/r", {"seven"}, {{"cpu", 7}});
  for (const int cpu : {50, 5, 4, 3}) {
    Request request = ask("any", {}, {{"cpu", cpu}});
    request.strategy = Strategy::balance;
    start(fmt::format("c{}", cpu), request, "old");
  }
  const Moves moves = scheduler.drain({.node = "old"});
  CHECK(routes(moves) == "c3>seven c4>seven c5>five");
  CHECK(moves.stuck.at(0).id == "c50");
}

TEST_CASE_FIXTURE(MovingSite, "a role's instance is stuck, unless its group is on every node") {
  add_rack("/r", {"a", "b"});
  Operations session(table);
  REQUIRE(session
              .apply(R"({"op":"roles","app":"x","document":
      "{agent: {selectors: {all: {}}}, quorum: {selectors: {all: {instances: 2}}}}"})")
              .ok);
  const Moves moves = scheduler.drain({.node = "a"});
  REQUIRE(moves.stuck.size() == 1);
  CHECK(moves.stuck[0].id.starts_with("x/quorum"));
}

TEST_CASE_FIXTURE(MovingSite, "a role's tolerations and its group's both count") {
  producer.put_node({.name = "a", .taints = {{.key = "one"}, {.key = "two"}}});
  Operations session(table);
  REQUIRE(session
              .apply(R"({"op":"roles","app":"x","document":
      "{r: {tolerations: [{key: one}], selectors: {g: {tolerations: [{key: two}]}, h: {}}}}"})")
              .ok);
  CHECK(ids() == "x/r-g-0");
}

TEST_CASE_FIXTURE(MovingSite, "of taints, only an untolerated NoExecute is a violation") {
  add_rack("/r", {"a", "b"});
  run("on-a", "web", "a");
  run("on-b", "web", "b");
  producer.update_node({.name = "a", .taints = {{{.key = "full"}}}});
  producer.update_node(
      {.name = "b",
       .taints = {{{.key = "full"}, {.key = "ill", .effect = TaintEffect::no_execute}}}});
  const auto found = table.violations().items;
  REQUIRE(found.size() == 1);
  CHECK(found[0].reasons.at(0).on_node->detail == "node b has the untolerated taint ill:NoExecute");
}

TEST_CASE_FIXTURE(MovingSite,
                  "classes with one rule differ in whether it counts their own labels") {
  add_rack("/r", {"large"}, {{"cpu", 16}});
  add_rack("/r", {"small"}, {{"cpu", 8}});
  const auto capped = [](const char* kind) {
    Request request = ask("pod", "at-most,node,all/[kind=a],1", {{"cpu", 1}});
    request.labels = {{"kind", kind}};
    return request;
  };
  start("first", capped("b"), "large");
  start("second", capped("a"), "large");
  producer.allocate({.id = "mover", .app = "app", .node = "small", .labels = {{"kind", "a"}}});
  CHECK(scheduler.rebalance({.goal = Goal::pack}).moves.empty());
  producer.release("second");
  CHECK(routes(scheduler.rebalance({.goal = Goal::pack})) == "mover>large");
}

TEST_CASE_FIXTURE(MovingSite, "packing opens the large nodes that it can half fill, and no more") {
  add_rack("/r", {"large0", "large1", "large2"}, {{"cpu", 24}});
  for (int i = 0; i < 10; ++i) {
    const std::string node = fmt::format("small{}", i);
    add_rack("/r", {node.c_str()}, {{"cpu", 4}});
    start(node, ask("web", {}, {{"cpu", 3}}), node);
  }
  const Moves moves = scheduler.rebalance({.goal = Goal::pack});
  REQUIRE(moves.moves.size() == 8);
  CHECK(std::ranges::count(moves.moves, moves.moves[0].to, &Move::to) == 8);
}

TEST_CASE_FIXTURE(MovingSite,
                  "a pack that is overtaken names what it left on a half-emptied node") {
  add_rack("/r", {"large"}, {{"cpu", 16}});
  add_rack("/r", {"small"}, {{"cpu", 8}});
  start("old", ask("old", {}, {{"cpu", 9}}), "large");
  start("first", ask("web", {}, {{"cpu", 3}}), "small");
  start("second", ask("web", {}, {{"cpu", 2}}), "small");
  bool is_overtaken = false;
  const Progress hook([&](std::string_view doing, std::uint64_t, std::uint64_t) {
    if (doing == "moving containers" && !std::exchange(is_overtaken, true))
      start("new", ask("new", {}, {{"cpu", 4}}), "large");
  });
  const Moves moves = scheduler.rebalance({.goal = Goal::pack});
  CHECK(routes(moves) == "first>large");
  REQUIRE(moves.stuck.size() == 1);
  CHECK(moves.stuck[0].id == "second");
}

TEST_CASE_FIXTURE(MovingSite, "when the time is up, the plan so far is carried out") {
  add_rack("/r", {"large"}, {{"cpu", 16}});
  for (const char* node : {"a", "b"}) {
    add_rack("/r", {node}, {{"cpu", 4}});
    for (const char* id : {"0", "1"})
      start(std::string(node) + id, ask("web", {}, {{"cpu", 1}}), node);
  }
  start("old", ask("old", {}, {{"cpu", 1}}), "large");
  CHECK_FALSE(scheduler.rebalance({.goal = Goal::pack, .time_limit = 0ms}).finished);
  CHECK(code_of([&] { scheduler.drain({.node = "a", .time_limit = -1ms}); }) ==
        ErrorCode::invalid_argument);

  std::uint64_t slow_move = 2;
  const Progress hook([&](std::string_view doing, std::uint64_t done, std::uint64_t) {
    if (doing == "planning moves" && done == slow_move) std::this_thread::sleep_for(500ms);
  });
  const Moves packed = scheduler.rebalance({.goal = Goal::pack, .time_limit = 500ms});
  CHECK_FALSE(packed.finished);
  CHECK(packed.moves.size() == 2);  // The second node is left whole.
  slow_move = 0;
  const Moves drained = scheduler.drain({.node = "large", .time_limit = 500ms});
  CHECK_FALSE(drained.finished);
  CHECK(drained.moves.size() == 1);
  CHECK(drained.stuck.empty());
}

}  // namespace
}  // namespace berth::test
