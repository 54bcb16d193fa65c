// What is kept from one request or placement to the next changes no answer.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <tuple>

#include "internals.hpp"
#include "site.hpp"
#include "support/errors.hpp"
#include "table/records/nodes.hpp"

namespace berth::test {
namespace {

using detail::Internals;

struct Reuse : Site {
  Reuse() : Site({.max_bytes = 1 << 30}) {}

  const engine::Merged& merged(const PreparedRequest& request) {
    return Internals::of(request, Internals::of(scheduler)).merged();
  }
  std::string choice(const Request& request) {
    return nodes_of(place(request, 1, {.dry_run = true}));
  }

  void add_nodes(unsigned nodes) {
    for (unsigned i = 0; i < nodes; ++i) put_node(i, 8 + (i % 5));
  }
  void put_node(unsigned number, unsigned cpu) {
    producer.put_node({.name = fmt::format("n{}", number),
                       .rack = fmt::format("/r{}", number % 16),
                       .labels = {{"third", std::to_string(number % 3)}},
                       .capacity = {{"cpu", std::int64_t{cpu}}}});
  }
};

TEST_CASE_FIXTURE(Reuse, "different requests share a selector, preferences and a score") {
  Request request{.app = "a", .selector = "os=linux", .prefer = {{"disk=ssd"}}, .score = "free(x)"};
  const auto first = scheduler.prepare(request);
  request.app = "b";
  request.resources = {{"cpu", 2}};
  const auto second = scheduler.prepare(request);
  CHECK(merged(first).selector == merged(second).selector);
  CHECK(merged(first).preferences == merged(second).preferences);
  CHECK(merged(first).score == merged(second).score);
}

TEST_CASE_FIXTURE(Reuse, "a part that depends on who asks is not shared with another") {
  add_rack("/r", {"n1", "n2"}, {{"cpu", 8}});
  producer.allocate(
      {.id = "1", .app = "a", .node = "n1", .tags = {"db"}, .resources = {{"cpu", 6}}});
  producer.allocate({.id = "2", .app = "b", .node = "n2", .tags = {"db"}});
  for (const auto& [app, node] : {std::pair{"a", "n1"}, {"b", "n2"}, {"a", "n1"}}) {
    CHECK(choice({.app = app, .prefer = {{"in,node,db"}}}) == node);
    CHECK(choice({.app = app, .score = "count(node,db)"}) == node);
    CHECK(choice({.app = app, .score = "holds(in,node,db)"}) == node);
  }
  for (const auto& [cpu, node] : {std::pair{1, "n1"}, {2, "n2"}, {1, "n1"}}) {
    CHECK(choice({.resources = {{"cpu", cpu}}, .score = "free(cpu) * (need(cpu) - 1.5)"}) == node);
  }
  producer.put_node({.name = "n2", .rack = "/r", .schedulable = false});
  CHECK(passing({.selector = "!x"}) == "n1");
  CHECK(passing({.selector = "!x", .ignore_cordon = true}) == "n1 n2");
}

TEST_CASE("a shared part follows the levels of the table that it is used on") {
  for (const bool zone_is_first : {true, false}) {
    Reuse site;
    for (const char* level : {zone_is_first ? "zone" : "row", zone_is_first ? "row" : "zone"}) {
      site.producer.put_level({.name = level, .label = level});
    }
    site.producer.put_node({.name = "lit", .labels = {{"zone", "1"}, {"row", "1"}, {"k", "v"}}});
    site.producer.put_node({.name = "zone-mate", .labels = {{"zone", "1"}, {"row", "2"}}});
    site.producer.put_node({.name = "row-mate", .labels = {{"zone", "2"}, {"row", "1"}}});
    CHECK(site.choice({.selector = "!k", .prefer = {{"in,zone,k=v"}}}) == "zone-mate");
    CHECK(site.choice({.selector = "!k", .score = "holds(in,zone,k=v)"}) == "zone-mate");
  }
}

TEST_CASE_FIXTURE(Reuse, "nothing that is kept for a freed scope serves the one that follows it") {
  producer.put_node({.name = "a", .labels = {{"row", "1"}, {"aisle", "1"}}});
  producer.put_node({.name = "row-mate", .labels = {{"row", "1"}, {"aisle", "2"}}});
  producer.put_node({.name = "aisle-mate", .labels = {{"row", "2"}, {"aisle", "1"}}});
  // So many containers, found by two labels, are counted in a census.
  for (int i = 0; i < 600; ++i) {
    producer.allocate(
        {.id = std::to_string(i), .app = "x", .node = "a", .labels = {{"k", "v"}, {"l", "w"}}});
  }
  const Allocation guard{.id = "g", .app = "x", .node = "a", .expression = "apart,label/row,db"};
  producer.put_level({.name = "label/row", .label = "row"});
  producer.allocate(guard);
  const auto by_row = scheduler.prepare({.expression = "notin,label/row,all/[k=v,l=w]"});
  const auto only_node = [&](const PreparedRequest& request) {
    NodeSet nodes;
    scheduler.query(request, nodes);
    return listed(nodes.names());
  };
  CHECK(only_node(by_row) == "aisle-mate");

  producer.release("g");
  producer.remove_level("label/row");
  producer.put_level({.name = "label/aisle", .label = "aisle"});
  CHECK(passing({.expression = "notin,label/aisle,all/[k=v,l=w]"}) == "row-mate");
  CHECK(code_of([&] { only_node(by_row); }) == ErrorCode::not_found);
  CHECK(code_of([&] { producer.allocate(guard); }) == ErrorCode::not_found);

  producer.put_level({.name = "label/row", .label = "row"});
  CHECK(only_node(by_row) == "aisle-mate");
}

TEST_CASE_FIXTURE(Reuse, "a request outlives the cache's memory of its parts") {
  add_nodes(3);
  const auto early = scheduler.prepare({.selector = "third=1"});
  for (int i = 0; i < 2'000; ++i)
    std::ignore = scheduler.prepare({.selector = fmt::format("k={}{:4000}", i, "")});
  REQUIRE(merged(scheduler.prepare({.selector = "third=1"})).selector != merged(early).selector);
  CHECK(nodes_of(scheduler.place(early)) == "n1");
}

TEST_CASE("a cache keeps within its budget, and drops what has gone unused for longest") {
  struct Value {
    std::size_t size;
    [[nodiscard]] std::size_t bytes() const { return size; }
  };
  engine::Cache cache(100'000);
  std::size_t made = 0;
  const auto get = [&](int key) {
    return cache.get<Value>([&] { return ++made, std::make_shared<Value>(Value{10'000}); }, key);
  };
  for (int key = 1; key <= 50; ++key) {
    get(0);
    get(key);
    REQUIRE(cache.bytes() <= 100'000);
  }
  CHECK(made == 51);
  CHECK(!cache.find<Value>(1));
  get(0)->size = 95'000;
  CHECK(get(0)->size == 95'000);
  CHECK(!cache.find<Value>(50));
}

TEST_CASE_FIXTURE(Reuse, "first-fit goes on from its last choice among the most preferred") {
  add_nodes(600);
  const Request request{.prefer = {{"third=0,1", 5}, {"third=1", -1}}};
  const std::string first = nodes_of(place(request));
  CHECK(std::stoi(first.substr(1)) % 3 == 0);
  for (unsigned i = 600; i < 630; ++i) {
    put_node(i, 1);
    CHECK(nodes_of(place(request)) == first);
  }
}

TEST_CASE_FIXTURE(Reuse, "a choice follows every change to a node") {
  add_nodes(5);
  const Request request{.selector = "!broken", .prefer = {{"old!=yes"}}, .score = "free(cpu)"};
  using Labels = decltype(Node::labels);
  const auto relabel = [&](const char* node, const Labels& labels) {
    producer.update_node({.name = node, .labels = labels});
  };
  CHECK(choice(request) == "n4");
  relabel("n4", {{"broken", "yes"}});
  CHECK(choice(request) == "n3");
  relabel("n3", {{"old", "yes"}});
  CHECK(choice(request) == "n2");
  producer.update_node({.name = "n2", .schedulable = false});
  CHECK(choice(request) == "n1");
  producer.remove_node("n1");
  CHECK(choice(request) == "n0");
  producer.put_node({.name = "n5", .rack = "/new", .capacity = {{"cpu", 20}}});
  CHECK(choice(request) == "n5");
  const auto abandoned = [&] {
    relabel("n5", {{"broken", "yes"}});
    CHECK(choice(request) == "n0");
    throw std::runtime_error("abandoned");
  };
  CHECK_THROWS_AS(table.batch(abandoned), std::runtime_error);
  CHECK(choice(request) == "n5");
}

TEST_CASE_FIXTURE(Reuse, "a preference outranks the avoidance of a partition") {
  add_nodes(5);
  producer.put_partition({.name = "spare", .exclusive = false});
  producer.update_node({.name = "n4", .partition = "spare"});
  for (const char* app : {"a", "b", "c"}) {
    CHECK(choice({.app = app, .prefer = {{"third=1"}}, .score = "free(cpu)"}) == "n1");
  }
}

TEST_CASE_FIXTURE(Reuse, "a preference that counts containers follows each placement") {
  add_nodes(5);
  const auto request = scheduler.prepare(
      {.app = "a", .tags = {"db"}, .prefer = {{"notin,node,db"}}, .score = "capacity(cpu)"});
  for (const char* node : {"n4", "n3", "n2"}) CHECK(nodes_of(scheduler.place(request)) == node);
}

TEST_CASE_FIXTURE(Reuse, "scores on two threads follow each placement") {
  add_nodes(1'100);
  const auto request = scheduler.prepare({.resources = {{"cpu", 1}}, .score = "free(cpu)"});
  const engine::Query& query = Internals::of(request, Internals::of(scheduler));
  engine::Runner two(2, {.batch_work = 0, .scan_work = 0, .scan_tiles = 0});
  engine::Ranker ranker(two);
  engine::Binding binding;
  engine::Bitmap slots;
  for (std::size_t largest_left = 220; largest_left > 200; --largest_left) {
    Internals::of(table).read([&](const store::Snapshot& view) {
      two.evaluator().bind(binding, view, query.plan());
      const engine::Window tiles =
          ranker.find_best(binding, {query.ranking().keys, query.request().resources}, slots);
      CHECK(engine::count_bits(slots) == largest_left);
      CHECK(engine::count_bits(part_of(slots, tiles)) == largest_left);
    });
    scheduler.place(request);
  }
  CHECK(two.has_used_threads());
}

// `top` keeps no score.
TEST_CASE_FIXTURE(Reuse, "a placement takes a best node, whatever has changed since the last") {
  constexpr unsigned nodes = 1'100;
  add_nodes(nodes);
  std::mt19937 random(1);
  const auto below = [&](unsigned end) { return static_cast<unsigned>(random() % end); };
  const std::vector<std::string> scores = {"free(cpu) / capacity(cpu) - free(gpu)", "free(cpu)"};
  std::vector<std::string> running;
  const auto place_best = [&](const std::string& score) {
    const auto request = scheduler.prepare({.selector = fmt::format("third!={}", below(4)),
                                            .resources = {{"cpu", std::int64_t{1} + below(3)}},
                                            .score = score});
    const TopNodes top = scheduler.top(request, nodes);
    const Allocation placed = scheduler.place(request).allocations.at(0);
    const auto rank = std::ranges::find(top.nodes, placed.node) - top.nodes.begin();
    REQUIRE(top.scores.at(rank) == top.scores.at(0));
    return placed.id;
  };
  for (unsigned step = 0; step < 600; ++step) {
    CAPTURE(step);
    const std::string& score = scores[step / 50 % 2];
    running.push_back(place_best(score));
    const unsigned change = below(20);
    if (change < 5) producer.release(running[below(running.size())]);
    if (change == 5) put_node(below(nodes + 600), 4 + below(20));
    if (change == 6)
      producer.put_node({.name = "g", .capacity = {{"gpu", std::int64_t{below(3)}}}});
    if (change != 7) continue;
    const auto abandoned = [&] {
      place_best(score);
      place_best(score);
      throw std::runtime_error("abandoned");
    };
    CHECK_THROWS_AS(table.batch(abandoned), std::runtime_error);
  }
}

TEST_CASE("a query on two threads uses the census that its scheduler has") {
  Site site({.max_bytes = 1 << 30});
  for (int i = 0; i < 1'100; ++i) {
    const std::string node = fmt::format("n{}", i);
    site.producer.put_node({.name = node});
    site.producer.allocate(
        {.id = node, .app = i % 10 == 0 ? "b" : "a", .node = node, .tags = {"t"}});
  }
  const auto request = site.scheduler.prepare({.app = "a", .expression = "in,node,t"});
  const table::SharedTable& table = Internals::of(site.table);
  const engine::Plan& plan = Internals::of(request, Internals::of(site.scheduler)).plan();
  engine::Runner two(2, {.batch_work = 0, .scan_work = 0, .scan_tiles = 0});
  engine::Bitmap passing;
  table.read([&](const store::Snapshot& view) {
    SUBCASE("taken when the request was prepared") {
      two.evaluator().reserve(view, plan);
    }
    SUBCASE("taken once a thread has needed one") {
      two.run(view, {&plan, &passing});
      two.run(view, {&plan, &passing});
    }
    two.run(view, {&plan, &passing});
  });
  CHECK(engine::count_bits(passing) == 990);
  CHECK(two.has_used_threads());
  CHECK(two.evaluator().counter().recounts() == 1);
  CHECK(two.evaluator().counter().replays() == 1);
}

}  // namespace
}  // namespace berth::test
