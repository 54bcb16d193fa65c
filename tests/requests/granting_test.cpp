#include <algorithm>
#include <thread>

#include "cluster.hpp"
#include "queues/configs.hpp"

namespace berth::test {
namespace {

using namespace std::chrono_literals;

Words sorted(Words words) {
  std::ranges::sort(words);
  return words;
}

TEST_CASE_FIXTURE(Cluster, "a strict node request is granted on that node alone") {
  producer.ask("a", {{.name = "h3", .resources = cpus(2), .count = 2},
                     {.name = "/r2", .resources = cpus(2), .count = 2, .relax_locality = false},
                     {.resources = cpus(2), .count = 2, .relax_locality = false}});
  const auto first = scheduler.schedule().items;
  REQUIRE(first.size() == 1);
  CHECK(first[0].node == "h3");
  CHECK(grants().empty());
  producer.release(first[0].id);
  CHECK(grants() == Words{"h3 node"});
  CHECK(outstanding().empty());
}

TEST_CASE_FIXTURE(Cluster, "a strict rack request is granted at once, in that rack alone") {
  producer.ask("a", {{.name = "/r2", .resources = cpus(2), .count = 3},
                     {.resources = cpus(2), .count = 3, .relax_locality = false}});
  CHECK(sorted(grants()) == Words{"h3 rack", "h4 rack"});
  CHECK(outstanding() == Counts{{"/r2", 1}, {"*", 1}});
}

TEST_CASE_FIXTURE(Cluster, "a free host beats its rack, which beats anywhere") {
  for (const char* node : {"h1", "h2", "h3"}) fill(node);
  producer.ask_at("a", {.resources = cpus(2), .count = 4}, {"h6"});
  CHECK(grants() == Words{"h6 node", "h5 rack", "h4 any"});
  CHECK(outstanding() == Counts{{"h6", 3}, {"/r3", 2}, {"*", 1}});
}

TEST_CASE_FIXTURE(Cluster, "a strict rack entry bars its rack until it is used up") {
  for (const char* node : {"h1", "h3", "h4", "h5", "h6"}) fill(node);
  producer.ask("a", {{.name = "h1"},
                     {.name = "/r1", .relax_locality = false},
                     {.resources = cpus(2), .count = 2}});
  CHECK(grants().empty());
  producer.release("h1");
  CHECK(grants() == Words{"h1 node", "h2 any"});
}

TEST_CASE_FIXTURE(Cluster, "a labelled request with host preferences stays in its partition") {
  producer.put_partition({.name = "gpu"});
  for (const char* node : {"h1", "h3", "h6"}) {
    producer.update_node({.name = node, .partition = "gpu"});
  }
  producer.ask_at("a", {.resources = cpus(2), .count = 6, .partition = "gpu"}, {"h2", "h3"});
  CHECK(grants() == Words{"h3 node", "h1 rack", "h6 any"});
}

TEST_CASE_FIXTURE(Cluster, "an unlabelled request borrows a shared partition last") {
  producer.put_partition({.name = "gpu"});
  producer.put_partition({.name = "spot", .exclusive = false});
  producer.update_node({.name = "h1", .partition = "gpu"});
  producer.update_node({.name = "h2", .partition = "spot"});
  producer.ask("a", {{.resources = cpus(2), .count = 6}});
  const Words granted = grants();
  REQUIRE(granted.size() == 5);
  CHECK(granted.back() == "h2 any");
}

TEST_CASE_FIXTURE(Cluster, "a request holds out for its host until its wait is over") {
  fill("h1");
  producer.ask_at("a", {.resources = cpus(2), .locality_wait = 1h}, {"h1"});
  CHECK(grants().empty());
  producer.release("h1");
  CHECK(grants() == Words{"h1 node"});

  producer.ask_at("a", {.resources = cpus(2), .locality_wait = 50ms}, {"h1"});
  Words granted = grants();
  if (granted.empty()) {
    std::this_thread::sleep_for(60ms);
    granted = grants();
  }
  CHECK(granted == Words{"h2 rack"});
}

TEST_CASE_FIXTURE(Cluster, "the size is that of the entry used") {
  producer.ask("a", {{.name = "/r1", .resources = cpus(2)}, {.resources = cpus(1), .count = 2}});
  const auto granted = scheduler.schedule().items;
  REQUIRE(granted.size() == 2);
  CHECK(granted[0].resources == cpus(2));
  CHECK(granted[1].resources == cpus(1));
}

TEST_CASE_FIXTURE(Cluster, "opportunistic containers reserve no capacity") {
  fill("h1");
  producer.ask_at("a", {.resources = cpus(2), .execution_type = ExecutionType::opportunistic},
                  {"h1"});
  CHECK(grants() == Words{"h1 node"});
  CHECK(table.node("h1")->used == cpus(2));
}

TEST_CASE_FIXTURE(Cluster, "applications take turns, each with its lowest priority number first") {
  producer.ask("a", {{.priority = 5}, {.priority = 1, .resources = cpus(1), .count = 2}});
  producer.ask("b", {{.priority = 3, .id = 8}, {.priority = 3, .resources = cpus(1), .id = 7}});
  Words order;
  const auto note = [&](const Listing<Allocation>& granted) {
    for (const Allocation& each : granted.items) {
      order.push_back(each.app + std::to_string(each.grant->priority) + "/" +
                      std::to_string(each.grant->request_id));
    }
  };
  SUBCASE("in one call") {
    note(scheduler.schedule());
  }
  SUBCASE("in a dry run") {
    note(scheduler.schedule({.dry_run = true}));
  }
  SUBCASE("across calls and schedulers") {
    Scheduler other(table);
    for (int i = 0; i < 5; ++i) note((i % 3 == 0 ? other : scheduler).schedule({.limit = 1}));
  }
  CHECK(order == Words{"a1/-1", "b3/7", "a1/-1", "b3/8", "a5/-1"});
}

TEST_CASE_FIXTURE(Cluster, "a grant obeys the global, application and request constraints") {
  producer.put_constraint({.expression = "notin,node,host=h1"});
  producer.put_constraint({.app = "a", .source_tags = {"zk"}, .expression = "notin,node,host=h3"});
  fill("h5");
  producer.ask("a",
               {{.name = "h1"},
                {.name = "/r1"},
                {.resources = cpus(1), .count = 4, .tags = {"zk"}, .expression = "notin,rack,zk"}});
  CHECK(sorted(grants()) == Words{"h2 rack", "h4 any", "h6 any"});
}

TEST_CASE_FIXTURE(Cluster, "a request waits for the container that it has affinity to") {
  producer.ask("a", {{.priority = 1, .expression = "in,node,db"}});
  CHECK(grants().empty());
  producer.ask_at("a", {.priority = 2, .tags = {"db"}}, {"h4"});
  CHECK(grants({.dry_run = true}) == Words{"h4 node", "h4 any"});
  CHECK(grants() == Words{"h4 node", "h4 any"});
}

TEST_CASE_FIXTURE(Cluster, "the asker collects its grants by version") {
  const Version asked = producer.ask("a", {{.count = 3}}).version;
  producer.ask("b", {{}});
  const auto granted = scheduler.schedule({.app = "a"});
  CHECK(table.wait(asked, 0ms) == granted.version);
  CHECK(table.allocations({.app = "a", .since = asked}).items == granted.items);
  CHECK(granted.items.size() == 3);
  CHECK(table.stats().pending == 1);
}

TEST_CASE_FIXTURE(Cluster, "what is true only of a dry run, an offer or a batch is forgotten") {
  producer.ask("a", {{.resources = cpus(2), .count = 7}});
  SUBCASE("dry run") {
    CHECK(grants({.dry_run = true}).size() == 6);
  }
  SUBCASE("offer") {
    fill("h1");
    producer.update_node({.name = "h2", .capacity = cpus(4)});
    CHECK(grants({.node = "h1"}).empty());
    CHECK(code_of([&] { grants({.node = "h9"}); }) == ErrorCode::not_found);
  }
  SUBCASE("batch") {
    const auto abandoned = [&] {
      CHECK(grants().size() == 6);
      producer.confirm("nothing");
    };
    CHECK(code_of([&] { table.batch(abandoned); }) == ErrorCode::not_found);
  }
  CHECK(grants().size() == 6);
}

TEST_CASE_FIXTURE(Cluster, "an expired lease makes room for a blocked request") {
  const auto all = scheduler.prepare({.resources = cpus(2)});
  REQUIRE(scheduler.place(all, 6, {.lease = 30ms}).placed());
  producer.ask("a", {{.resources = cpus(1)}});
  const std::size_t early = grants().size();
  std::this_thread::sleep_for(40ms);
  CHECK(early + grants().size() == 1);
}

TEST_CASE_FIXTURE(Cluster, "a request that later queue rules refuse blocks no other") {
  producer.ask("early", {{}});
  producer.put_queues(QueueRules::parse({capacity()}));
  REQUIRE_FALSE(producer.put_application({.id = "late", .queue = "root.auto.q"}).rejection);
  producer.ask("late", {{}});
  CHECK(grants().size() == 1);
  CHECK(scheduler.pending().items.at(0).why == Wait::queue);
  producer.put_application({.id = "early", .queue = "root.auto.q"});
  CHECK(grants().size() == 1);
}

}  // namespace
}  // namespace berth::test
