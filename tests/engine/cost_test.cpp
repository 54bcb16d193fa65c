// What a query or a search may spend, counted and never timed.

#include <fmt/core.h>

#include <set>

#include "site.hpp"
#include "support/counted_heap.hpp"

namespace berth::test {
namespace {

struct LargeSite : Site {
  LargeSite() : Site({.max_bytes = 1 << 30}) {}

  void add_nodes(int nodes, int racks, int cpu) {
    for (int i = 0; i < nodes; ++i) {
      producer.put_node({.name = fmt::format("n{}", i),
                         .rack = fmt::format("/r{}", i % racks),
                         .labels = {{"zone", std::to_string(i % 3)}},
                         .capacity = {{"cpu", cpu}}});
    }
  }

  Scheduler greedy{table, {.threads = 1, .seed = 1, .backtrack_budget = 0}};
};

TEST_CASE_FIXTURE(LargeSite, "a warm query allocates nothing, though counts come and go") {
  producer.put_level({.name = "zone", .label = "zone"});
  producer.put_constraint({.expression = "at-most,node,all/*,9"});
  add_nodes(700, 70, 4);
  for (int i = 0; i < 400; ++i) run(fmt::format("w{}", i), "web", fmt::format("n{}", i));
  run("db1", "db", "n1");
  run("db2", "db", "n2");
  const auto request =
      scheduler.prepare({.app = "an-application-with-a-long-name",
                         .expression = "OR(in,zone,all/db:host=n5):at-most,rack,not-self/web,5",
                         .selector = "zone>0",
                         .resources = {{"cpu", 1}},
                         .spread = {{.scope = "rack", .tag = "all/db"}}});
  NodeSet nodes;
  const auto allocations_by_query = [&] {
    const std::size_t before = heap_allocations;
    scheduler.query(request, nodes);
    return heap_allocations - before;
  };
  REQUIRE(allocations_by_query() > 0);
  CHECK(allocations_by_query() == 0);
  const std::size_t passed = nodes.size();
  producer.release("w1");
  producer.release("db2");
  CHECK(allocations_by_query() == 0);
  CHECK(nodes.size() < passed);
  run("db3", "db", "n8");
  CHECK(allocations_by_query() == 0);
}

TEST_CASE_FIXTURE(LargeSite, "a warm query of a broad selector allocates nothing") {
  add_nodes(700, 70, 4);
  const auto run_labelled = [&](int number, const char* app) {
    producer.allocate({.id = std::to_string(number),
                       .app = app,
                       .node = fmt::format("n{}", number),
                       .labels = {{"a", "x"}, {"b", "y"}}});
  };
  for (int i = 0; i < 600; ++i) run_labelled(i, "old");
  const auto request = scheduler.prepare({.expression = "notin,node,all/[a=x,b=y]"});
  NodeSet nodes;
  std::size_t allocated = 0;
  for (const char* app : {"warm", "old", "new", "newer"}) {
    run_labelled(static_cast<int>(table.stats().allocations), app);
    const std::size_t before = heap_allocations;
    scheduler.query(request, nodes);
    if (std::string_view(app) != "warm") allocated += heap_allocations - before;
  }
  CHECK(allocated == 0);
  CHECK(nodes.size() == 96);
}

TEST_CASE_FIXTURE(LargeSite,
                  "a warm allocate takes nothing from the heap, nor a release but its reply") {
  add_nodes(1, 1, 4);
  Allocation container{.id = "a-container-with-a-long-id",
                       .app = "an-application-with-a-long-name",
                       .node = "n0",
                       .tags = {"the-tag-of-the-container"}};
  SUBCASE("with one tag") {}
  SUBCASE("as a replica with labels and a guard") {
    container.tags = {"z", "y", "x"};
    container.labels = {{"app.kubernetes.io/name", "a-service-with-a-long-name"}};
    container.resources = {{"cpu", 1}};
    container.expression = "notin,node,x:notin,rack,all/[app=web]";
    container.guard = true;
    producer.allocate(container);
    container.id += '2';
  }
  producer.allocate(container);
  producer.release(container.id);
  std::size_t before = heap_allocations;
  producer.allocate(container);
  CHECK(heap_allocations == before);
  before = heap_allocations;
  producer.release(container.id);
  CHECK(heap_allocations == before + 2);  // Released::ids, and the id in it
}

TEST_CASE_FIXTURE(LargeSite, "on 10,000 nodes a large gang is settled without backtracking") {
  add_nodes(10'000, 1'000, 4);
  const auto request = greedy.prepare(ask("zk", "notin,rack,zk", {{"cpu", 1}}));
  const Failure failure = greedy.place(request, 1'001).failure.value();
  CHECK(failure.why == Refusal::impossible);
  CHECK(failure.fitted == 1'000);

  std::set<std::string> racks;
  for (const Allocation& allocation : greedy.place(request, 1'000).allocations) {
    racks.insert(table.node(allocation.node).value().node.rack);
  }
  CHECK(racks.size() == 1'000);
}

TEST_CASE_FIXTURE(LargeSite, "members that differ and share one cap are proved too many at once") {
  add_nodes(200, 20, 100);
  std::vector<Member> gang;
  for (int cpu = 1; cpu <= 21; ++cpu) {
    gang.push_back(member(ask("zk", "notin,rack,zk", {{"cpu", cpu}})));
  }
  CHECK(greedy.place(gang).failure.value().why == Refusal::impossible);
}

TEST_CASE_FIXTURE(LargeSite, "groups that exclude each other are proved too many for the racks") {
  add_nodes(600, 30, 4);
  const auto gang = greedy.prepare_spec("x(15),notin,rack,x,y:y(16),notin,rack,x,y", {});
  CHECK(greedy.place(gang).failure.value().why == Refusal::impossible);
  CHECK(
      greedy.place(greedy.prepare_spec("x(15),notin,rack,x,y:y(15),notin,rack,x,y", {})).placed());
}

TEST_CASE_FIXTURE(LargeSite, "a rack-affine gang finds the one rack of many that has room") {
  // No two nodes are alike, and each holds ten containers.
  for (int i = 0; i < 400; ++i) {
    producer.put_node({.name = fmt::format("n{}", i),
                       .rack = fmt::format("/r{}", i / 4),
                       .capacity = {{"cpu", Quantity::from_thousandths(10'000 + i)}}});
  }
  add_rack("/r99", {"extra"}, {{"cpu", 1}});
  Request worker = ask("w", "in,rack,w", {{"cpu", 1}});
  worker.bootstrap = true;
  // The search starts on the first node, and needs about two steps for each of the others.
  worker.prefer = {{"host=n0"}};
  Scheduler thrifty(table, {.threads = 1, .backtrack_budget = 2'000});
  REQUIRE(thrifty.place(thrifty.prepare(worker), 41).placed());
  CHECK(ids({.rack = "/r99"}) == ids());
}

TEST_CASE_FIXTURE(LargeSite, "a search that runs out of budget says so, and claims no proof") {
  add_nodes(2, 1, 10);
  const auto sized = [&](int cpu, std::size_t count) {
    Request request = ask("w", "", {{"cpu", cpu}});
    request.strategy = Strategy::pack;
    return member(request, count);
  };
  // Packing the largest first leaves 2 and 1 free, and one member over.
  const std::vector<Member> gang = {sized(4, 2), sized(3, 4)};
  CHECK(greedy.place(gang).failure.value().why == Refusal::gave_up);
  CHECK(ids().empty());
  CHECK(nodes_of(scheduler.place(gang)) == "n0 n0 n0 n1 n1 n1");
}

}  // namespace
}  // namespace berth::test
