// Schedulers that share a table, and what each remembers of it.

#include <sys/wait.h>

#include <random>

#include "cluster.hpp"
#include "internals.hpp"
#include "support/scale.hpp"

namespace berth::test {
namespace {

std::uint64_t searches(Scheduler& scheduler) {
  return detail::Internals::of(scheduler).granter.searches();
}

[[noreturn]] void schedule_and_exit(const std::string& path) {
  try {
    Scheduler(Table::open(path, {.lock_timeout = std::chrono::minutes(2)}), {.threads = 1})
        .schedule();
    _exit(0);
  } catch (const Error&) {
    _exit(1);
  }
}

TEST_CASE("four processes scheduling 50,000 containers grant exactly 50,000") {
  const ScratchTable scratch(CreateOptions{.max_bytes = 1 << 30});
  const Table& table = scratch.table();
  Producer producer(table);
  for (int i = 0; i < 510; ++i) {
    producer.put_node({.name = "h" + std::to_string(i),
                       .rack = "/r" + std::to_string(i / 30),
                       .capacity = cpus(100)});
  }
  for (int id = 0; id < 100; ++id) {
    producer.ask_at("a" + std::to_string(id % 10), {.resources = cpus(1), .count = 500, .id = id},
                    {"h" + std::to_string(id)});
  }
  std::array<pid_t, 4> children{};
  for (pid_t& child : children) {
    child = fork();
    if (child == 0) schedule_and_exit(scratch.path());
  }
  for (const pid_t child : children) {
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK(status == 0);
  }

  std::vector<int> by_id(100);
  for (const Allocation& each : table.allocations().items) ++by_id.at(each.grant->request_id);
  CHECK(by_id == std::vector<int>(100, 500));
  CHECK(table.stats().pending == 0);
  CHECK(table.stats().conflicts > 0);
  for (const NodeState& node : table.nodes().items) CHECK(node.allocations <= 100);
  CHECK(table.check().problems.empty());
}

TEST_CASE_FIXTURE(Cluster, "a strict request is tried again only when its own rack opens") {
  fill("h1");
  for (int id = 0; id < 100; ++id) {
    producer.ask_at("a", {.resources = cpus(2), .relax_locality = false, .id = id}, {"h1"});
  }
  CHECK(grants().empty());
  const std::uint64_t before = searches(scheduler);
  fill("h5");
  producer.release("h5");
  CHECK(grants().empty());
  CHECK(searches(scheduler) == before);

  producer.release("h1");
  SUBCASE("at once") {}
  SUBCASE("after more changes elsewhere than the table remembers") {
    for (std::size_t i = 0; i < table::remembered_signals / 2; ++i) {
      fill("h5");
      producer.release("h5");
    }
  }
  CHECK(grants() == Words{"h1 node"});
}

TEST_CASE_FIXTURE(Cluster, "a strict request with a zone's rule wakes for another rack") {
  producer.put_level({.name = "zone", .label = "zone"});
  for (const char* node : {"h1", "h5"})
    producer.update_node({.name = node, .labels = Labels{{"zone", "z"}}});
  producer.allocate({.id = "db", .app = "a", .node = "h5", .tags = {"db"}});
  producer.ask_at("a", {.relax_locality = false, .expression = "notin,zone,db"}, {"h1"});
  CHECK(grants().empty());
  producer.release("db");
  CHECK(grants() == Words{"h1 node"});
}

TEST_CASE_FIXTURE(Cluster, "blocked requests are not tried again while nothing opens") {
  for (int id = 0; id < 200; ++id) {
    producer.ask("big" + std::to_string(id), {{.resources = cpus(3)}});
    producer.ask_at("lost", {.relax_locality = false, .id = id}, {"h9"});
  }
  CHECK(grants().empty());
  const std::uint64_t before = searches(scheduler);
  producer.ask("a", {{.resources = cpus(1), .count = 3}});
  CHECK(grants().size() == 3);
  CHECK(searches(scheduler) == before + 3);

  producer.put_node({.name = "h9", .capacity = cpus(3)});
  CHECK(grants().size() == 201);
}

TEST_CASE_FIXTURE(Cluster, "a release on a full cluster costs its grant, not the queue behind it") {
  for (int id = 0; id < 400; ++id) {
    producer.ask("a" + std::to_string(id % 40), {{.resources = cpus(1), .id = id}});
  }
  const auto running = scheduler.schedule().items;
  REQUIRE(running.size() == 12);
  const std::uint64_t before = searches(scheduler);
  for (const Allocation& each : running) {
    producer.release(each.id);
    CHECK(grants().size() == 1);
  }
  CHECK(searches(scheduler) == before + (2 * running.size()));
}

// 100 applications wait, each with one request.
struct Crowd : Cluster {
  static std::string app(int number) { return "a" + std::to_string(number); }

  void ask(const ResourceRequest& request, const Words& hosts = {}) {
    for (int i = 0; i < 100; ++i) producer.ask_at(app(i), request, hosts);
    REQUIRE(grants().empty());
  }

  // The searches that a call takes, which must grant exactly this.
  std::uint64_t cost_of(const Words& expected) {
    const std::uint64_t before = searches(scheduler);
    CHECK(grants() == expected);
    return searches(scheduler) - before;
  }

  std::uint64_t cost_of_a_passer_by(const std::string& node) {
    producer.allocate({.id = "by", .app = "by", .node = node, .tags = {"by"}});
    const std::uint64_t cost = cost_of({});
    producer.release("by");
    return cost + cost_of({});
  }
};

TEST_CASE_FIXTURE(Crowd, "requests with affinity wake for the containers that they wait for") {
  ask({.resources = cpus(1), .expression = "in,node,cache"});
  CHECK(cost_of_a_passer_by("h1") == 0);
  producer.allocate({.id = "cache", .app = app(7), .node = "h3", .tags = {"cache"}});
  CHECK(cost_of({"h3 any"}) == 1);
}

TEST_CASE_FIXTURE(Crowd, "requests that one rule blocks cost one search, however they differ") {
  for (const char* node : {"h1", "h3", "h5"}) {
    producer.allocate({.id = node, .app = "db", .node = node, .tags = {"db"}});
  }
  ask({.tags = {"db"}, .expression = "notin,rack,all/db:notin,node,own"});
  CHECK(cost_of_a_passer_by("h1") == 0);
  fill("h4");
  producer.update_node({.name = "h4", .schedulable = false});
  CHECK(cost_of({}) == 1);
  producer.release("h3");
  CHECK(cost_of({"h3 any"}) == 2);
}

TEST_CASE_FIXTURE(Crowd, "requests for labelled nodes that are full wake for those nodes") {
  producer.update_node({.name = "h1", .labels = Labels{{"gpu", "yes"}}});
  fill("h1");
  ask({.resources = cpus(2), .expression = "gpu=yes:notin,node,own"});
  CHECK(cost_of_a_passer_by("h5") == 0);
  producer.release("h1");
  CHECK(cost_of({"h1 any"}) == 2);
}

TEST_CASE_FIXTURE(Crowd, "a release that leaves too little room costs no search") {
  // More racks than are watched one by one.
  for (int i = 0; i < 20; ++i) {
    const std::string name = "extra" + std::to_string(i);
    producer.put_node({.name = name, .rack = "/" + name, .capacity = cpus(i == 0 ? 3 : 1)});
  }
  fill("extra0");
  ask({.resources = cpus(3)});
  CHECK(cost_of_a_passer_by("extra0") == 0);
  producer.release("extra0");
  CHECK(cost_of({"extra0 any"}) == 2);
}

TEST_CASE_FIXTURE(Cluster, "under a cap on a rack, a release on one node makes room on another") {
  fill("h1");
  producer.ask_at("a", {.relax_locality = false, .expression = "at-most,rack,all/*,1"}, {"h2"});
  CHECK(grants().empty());
  producer.release("h1");
  CHECK(grants() == Words{"h2 node"});
}

TEST_CASE_FIXTURE(Crowd, "requests that hold out for a host wake for that host") {
  fill("h1");
  ask({.resources = cpus(2), .locality_wait = std::chrono::hours(1)}, {"h1"});
  CHECK(cost_of_a_passer_by("h5") == 0);
  SUBCASE("and one takes it") {
    producer.release("h1");
    CHECK(cost_of({"h1 node"}) == 2);
  }
  SUBCASE("or for its removal") {
    producer.remove_node("h1");
    CHECK(grants() == Words{"h2 rack"});
  }
}

TEST_CASE_FIXTURE(Cluster, "a request stops holding out when another scheduler uses up its host") {
  fill("h1");
  const auto hour = std::chrono::hours(1);
  producer.ask(
      "a",
      {{.name = "h1", .locality_wait = hour}, {.name = "/r1"}, {.resources = cpus(2), .count = 2}});
  CHECK(grants().empty());
  producer.release("h1");
  CHECK(Scheduler(table).schedule({.limit = 1}).items.size() == 1);
  CHECK(grants().size() == 1);
}

TEST_CASE_FIXTURE(Cluster, "a host entry that names an exclusive partition wakes for that host") {
  producer.put_partition({.name = "gpu"});
  producer.update_node({.name = "h1", .partition = "gpu"});
  producer.allocate({.id = "x", .app = "other", .node = "h1", .tags = {"x"}});
  producer.ask("a", {{.name = "h1", .expression = "yarn_node_partition/=gpu"},
                     {.name = "/r1", .relax_locality = false},
                     {.relax_locality = false, .expression = "notin,node,all/x"}});
  CHECK(grants().empty());
  producer.release("x");
  CHECK(grants() == Words{"h1 node"});
}

TEST_CASE_FIXTURE(Cluster,
                  "a request that a grant unblocks goes before those of a later priority") {
  for (const char* node : {"h2", "h3", "h4", "h5", "h6"}) fill(node);
  producer.ask("a", {{.priority = 1, .resources = cpus(1), .expression = "in,node,db"}});
  SUBCASE("though it was asleep") {
    CHECK(grants().empty());
  }
  SUBCASE("though it was passed over in this call") {}
  producer.ask("a", {{.priority = 2, .resources = cpus(1), .tags = {"db"}},
                     {.priority = 3, .resources = cpus(1)}});
  const auto priorities = [](Scheduler& own, bool dry_run) {
    std::vector<int> served;
    for (const Allocation& each : own.schedule({.dry_run = dry_run}).items) {
      served.push_back(each.grant->priority);
    }
    return served;
  };
  Scheduler other(table);
  CHECK(priorities(other, true) == std::vector{2, 1});
  CHECK(priorities(scheduler, false) == std::vector{2, 1});
}

TEST_CASE_FIXTURE(Cluster, "room that opens while nothing is outstanding is noticed") {
  producer.ask("a", {{.resources = cpus(3)}});
  CHECK(grants().empty());
  producer.ask("a", {{.count = 0}});
  producer.update_node({.name = "h1", .capacity = cpus(3)});
  producer.ask("b", {{.resources = cpus(3)}});
  CHECK(grants() == Words{"h1 any"});
}

// Makes any kind of change that could block or unblock a request.
class Churn : public Cluster {
 public:
  explicit Churn(unsigned seed) : random_(seed) {
    producer.put_partition({.name = "p"});
    producer.put_level({.name = "zone", .label = "zone"});
    for (int i = 1; i <= 6; ++i) {
      producer.update_node({.name = "h" + std::to_string(i), .labels = zone()});
    }
  }

  int below(int bound) { return static_cast<int>(random_() % bound); }

  void change() {
    const std::string app = one_of({"a", "b", "c"});
    const int kind = below(18);
    if (kind < 7) return ask(app);
    if (kind < 11) {
      const auto running = table.allocations().items;
      if (!running.empty()) producer.release(running[random_() % running.size()].id);
    } else if (kind == 11) {
      producer.put_node({.name = host(),
                         .rack = rack(),
                         .partition = one_of({"", "", "p"}),
                         .labels = zone(),
                         .capacity = cpus(below(5)),
                         .schedulable = below(5) != 0});
    } else if (kind == 12) {
      producer.put_constraint({.app = app, .expression = one_of({"notin,node,x", "notin,node,z"})});
    } else if (kind == 13) {
      producer.allocate(
          {.id = std::to_string(random_()), .app = app, .node = "h1", .tags = {"x", "y"}});
    } else if (kind == 14) {
      producer.put_partition({.name = "p", .exclusive = below(2) == 0});
    } else if (kind == 15) {
      producer.put_application({.id = app, .tags = {one_of({"t", "u"})}});
    } else if (kind == 16) {
      scheduler.place(scheduler.prepare({.app = app, .expression = "notin,rack,y", .guard = true}));
    } else {
      producer.remove_application(app);
    }
  }

 private:
  std::string one_of(const Words& words) { return words[random_() % words.size()]; }
  Labels zone() { return {{"zone", one_of({"z1", "z2"})}}; }
  std::string host() { return "h" + std::to_string(1 + below(7)); }
  std::string rack() { return "/r" + std::to_string(1 + below(3)); }

  void ask(const std::string& app) {
    std::vector<ResourceRequest> entries;
    const int priority = below(3);
    for (const auto& name : {host(), rack(), rack(), std::string("*")}) {
      if (below(4) == 0) continue;
      entries.push_back({.priority = priority,
                         .name = name,
                         .resources = cpus(below(3)),
                         .count = below(4),
                         .relax_locality = below(3) != 0,
                         .locality_wait = std::chrono::hours(below(10) / 9),
                         .tags = {one_of({"x", "y"})},
                         .expression = one_of(expressions_)});
      if (name == "*" && below(5) == 0) entries.back().partition = "p";
    }
    producer.ask(app, entries);
  }

  const Words expressions_ = {"",
                              "",
                              "",
                              "",
                              "notin,rack,x",
                              "yarn_node_partition/=p",
                              "in,node,all/y",
                              "notin,zone,not-self/y",
                              "at-most,node,all/*,1",
                              "at-most,rack,all/*,2",
                              "OR(in,zone,x:zone=z1):notin,node,app-tag/t/x"};
  std::mt19937 random_;
};

TEST_CASE("a scheduler with a memory serves what a new one would, and leaves nothing that fits") {
  std::size_t granted = 0;
  for (unsigned seed = 0; seed < scaled(16); ++seed) {
    CAPTURE(seed);
    Churn churn(seed);
    Scheduler rival(churn.table, {.threads = 1, .seed = 2});
    const auto next_of = [](Scheduler& scheduler) {
      const auto next = scheduler.schedule({.limit = 1, .dry_run = true}).items;
      return next.empty() ? std::nullopt : std::optional(std::pair(next[0].app, next[0].grant));
    };
    for (int step = 0; step < 300; ++step) {
      CAPTURE(step);
      churn.change();
      if (churn.below(4) == 0) rival.schedule({.limit = 1});
      if (churn.below(2) == 0) continue;
      Scheduler fresh(churn.table, {.threads = 1, .seed = 3});
      // A dry run wakes more than a real one does, so it is sometimes left out.
      if (seed % 2 == 0) REQUIRE(next_of(churn.scheduler) == next_of(fresh));
      granted += churn.grants().size();
      for (const Pending& each : fresh.pending().items) REQUIRE(each.why != Wait::scheduler);
    }
  }
  CHECK(granted > scaled(300));
}

TEST_CASE("heartbeats serve what a new scheduler would, and leave nothing that fits") {
  std::size_t granted = 0;
  for (unsigned seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    Churn churn(seed);
    const auto next_of = [](Scheduler& scheduler, const std::string& node, bool dry_run) {
      const auto next = scheduler.schedule({.node = node, .limit = 1, .dry_run = dry_run}).items;
      return next.empty() ? std::nullopt : std::optional(std::pair(next[0].app, next[0].grant));
    };
    for (int step = 0; step < 300; ++step) {
      CAPTURE(step);
      churn.change();
      if (churn.below(8) == 0) churn.grants();  // which closes lines
      if (churn.below(3) != 0) continue;
      Scheduler fresh(churn.table, {.threads = 1, .seed = 3});
      for (bool any_granted = true; std::exchange(any_granted, false);) {
        for (const NodeState& each : churn.table.nodes().items) {
          const auto expected = next_of(fresh, each.node.name, true);
          REQUIRE(next_of(churn.scheduler, each.node.name, false) == expected);
          any_granted = any_granted || expected;
          granted += expected ? 1 : 0;
        }
      }
      for (const Pending& each : fresh.pending().items) REQUIRE(each.why != Wait::scheduler);
    }
  }
  CHECK(granted > 100);
}

}  // namespace
}  // namespace berth::test
