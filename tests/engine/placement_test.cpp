// The rules of docs/placement.md, by example.

#include <algorithm>
#include <chrono>
#include <thread>

#include "site.hpp"
#include "support/errors.hpp"

namespace berth::test {
namespace {

using namespace std::chrono_literals;

bool hints_at(const Outcome& outcome, std::string_view words) {
  return std::ranges::any_of(outcome.failure.value().explanation.hints,
                             [&](const std::string& hint) { return contains(hint, words); });
}

TEST_CASE_FIXTURE(Site, "a gang of 8, 16 and 16 cpu fits nodes of 16, 16 and 8 in any order") {
  add_rack("/r", {"a", "b"}, {{"cpu", 16}});
  add_rack("/r", {"c"}, {{"cpu", 8}});
  std::vector<int> sizes = {8, 16, 16};
  do {
    const auto sized = [&](int i) { return member(ask("w", "", {{"cpu", sizes[i]}})); };
    CHECK(nodes_of(scheduler.place({sized(0), sized(1), sized(2)}, {.dry_run = true})) == "a b c");
  } while (std::ranges::next_permutation(sizes).found);
}

TEST_CASE_FIXTURE(Site, "a member may be listed before the one that it needs") {
  add_rack("/r", {"a", "b", "c"});
  const Outcome outcome = scheduler.place(scheduler.prepare_spec("x(1),in,node,y:y(1)", {}));
  REQUIRE(outcome.placed());
  CHECK(outcome.allocations[0].tags == std::vector<std::string>{"x"});
  CHECK(outcome.allocations[0].node == outcome.allocations[1].node);
}

TEST_CASE_FIXTURE(Site, "two members that each need the other have no order") {
  add_rack("/r", {"a"});
  const auto gang = scheduler.prepare_spec("x(1),in,node,y:y(1),in,node,x", {});
  CHECK(scheduler.place(gang).failure.value().why == Refusal::impossible);
}

TEST_CASE_FIXTURE(Site, "notin and at-most hold in the finished gang, other terms when placed") {
  add_rack("/r", {"a"});
  const auto fits = [&](const std::string& expression) {
    const auto gang = scheduler.prepare_spec("y(2):x(1)," + expression, {});
    return scheduler.place(gang, {.dry_run = true}).placed();
  };
  CHECK_FALSE(fits("notin,node,y"));
  CHECK_FALSE(fits("at-most,node,y,1"));
  CHECK(fits("cardinality,node,y,0,1"));
  CHECK(fits("OR(notin,node,y:host=elsewhere)"));
  CHECK(fits("notin,node,x"));
}

TEST_CASE_FIXTURE(Site, "five of at most two a rack: as a gang none, one by one four") {
  add_rack("/r1", {"a", "b"});
  add_rack("/r2", {"c", "d"});
  const Request zk = ask("zk", "at-most,rack,zk,2");
  const Failure failure = scheduler.place({member(zk, 5)}).failure.value();
  CHECK(failure.why == Refusal::impossible);
  CHECK(failure.fitted == 4);
  CHECK(failure.wanted == 5);
  CHECK(failure.explanation.reasons.at(0).constraint == "at-most,rack,zk,2");
  CHECK(failure.explanation.reasons.at(0).rejected == 4);
  CHECK(ids().empty());
  for (int i = 0; i < 5; ++i) CHECK(place(zk).placed() == (i < 4));
}

TEST_CASE_FIXTURE(Site, "a refusal names the member that found no node") {
  add_rack("/r", {"a", "b"});
  const Outcome outcome =
      scheduler.place({member(ask("x")), member(ask("big", "", {{"gpu", 1}})), member(ask("y"))});
  CHECK(outcome.failure.value().member == 1);
  CHECK(outcome.failure.value().fitted == 2);
  CHECK(contains(outcome.explanation(), "gpu"));
}

TEST_CASE_FIXTURE(Site, "the first of a self-affine group needs bootstrap, and is told so") {
  add_rack("/r1", {"a"});
  add_rack("/r2", {"b"});
  Request cache = ask("cache", "in,rack,cache");
  CHECK(hints_at(place(cache), "bootstrap"));
  CHECK(hints_at(place(cache, 3), "bootstrap"));
  cache.bootstrap = true;
  CHECK(passing(cache) == "a b");
  const std::string home = nodes_of(place(cache));
  CHECK(passing(cache) == home);
  cache.expression = "in,rack,other";
  CHECK(passing(cache).empty());
}

TEST_CASE_FIXTURE(Site, "bootstrap ends once the tag is on any node, even one without a zone") {
  producer.put_level({.name = "zone", .label = "zone"});
  producer.put_node({.name = "a", .labels = {{"zone", "z1"}}});
  producer.put_node({.name = "stray"});
  Request cache = ask("cache", "in,zone,cache");
  cache.bootstrap = true;
  CHECK(passing(cache) == "a");
  run("first", "cache", "stray");
  CHECK(passing(cache).empty());
  cache.bootstrap = false;
  CHECK_FALSE(hints_at(place(cache), "bootstrap"));
}

TEST_CASE_FIXTURE(Site, "a hint names a resource, a label or a partition that no node has") {
  producer.put_node({.name = "a", .labels = {{"disk", "hdd"}}, .capacity = {{"cpu", 1}}});
  CHECK(hints_at(place({.resources = {{"cpus", 1}}}), "the resource 'cpus'"));
  CHECK(hints_at(place({.selector = "dsk=ssd"}), "the label 'dsk'"));
  CHECK(hints_at(place({.partition = "gpu"}), "the partition 'gpu'"));
  CHECK_FALSE(hints_at(place({.selector = "disk=ssd", .resources = {{"cpu", 2}}}), "no node has"));
}

TEST_CASE_FIXTURE(Site, "a hint names a global constraint that clashes, or a missing namespace") {
  add_rack("/r", {"a", "b"});
  producer.allocate({.id = "db", .app = "other", .node = "a", .tags = {"db"}});
  CHECK(hints_at(place(ask("web", "in,node,db")), "all/db"));
  producer.put_constraint({.expression = "notin,node,all/db"});
  CHECK(hints_at(place(ask("web", "in,node,all/db")), "global constraint 'notin,node,all/db'"));
}

TEST_CASE_FIXTURE(Site, "a constraint binds newcomers only with a guard, while its holder lives") {
  add_rack("/r", {"a", "b"});
  const Request batch{.app = "jobs", .tags = {"batch"}};
  Request db = ask("db", "notin,node,all/batch");
  REQUIRE(scheduler.place({member(db, 1, "a")}).placed());
  CHECK(passing(batch) == "a b");

  db.guard = true;
  const Outcome guarded = scheduler.place({member(db, 1, "a")});
  CHECK(nodes_of(place(batch, 3)) == "b b b");
  producer.release(guarded.allocations.at(0).id);
  CHECK(passing(batch) == "a b");
}

TEST_CASE_FIXTURE(Site, "a guard binds the namespace that it names") {
  add_rack("/r", {"a", "b"});
  Request db = ask("db", "at-most,node,web,1");
  db.guard = true;
  REQUIRE(scheduler.place({member(db, 1, "a")}).placed());
  CHECK(passing(ask("web")) == "a b");
  run("w1", "web", "a");
  CHECK(passing(ask("web")) == "b");
  CHECK(passing({.app = "other", .tags = {"web"}}) == "a b");
}

TEST_CASE_FIXTURE(Site, "a guard that guards nothing draws a warning") {
  const auto warnings = [&](const std::string& expression, bool guard) {
    Request db = ask("db", expression);
    db.guard = guard;
    return listed(scheduler.prepare(db).warnings());
  };
  for (const std::string idle : {"OR(notin,node,all/a:notin,node,all/b)", "in,rack,a", "k=v", ""}) {
    CAPTURE(idle);
    CHECK(contains(warnings(idle, true), "guards nothing"));
    CHECK(warnings(idle, false) == "");
  }
  CHECK(warnings("notin,node,all/a", true) == "");
  CHECK(warnings("in,rack,a:at-most,node,b,2", true) == "");
}

TEST_CASE_FIXTURE(Site, "a spread compares only the domains that the request could use") {
  add_rack("/r", {"a", "b", "c"});
  run("w1", "web", "a");
  run("w2", "web", "b");
  Request web = ask("web");
  web.spread = {{.scope = "node", .tag = "web"}};
  CHECK(passing(web) == "c");
  SUBCASE("an unschedulable node") {
    producer.update_node({.name = "c", .schedulable = false});
  }
  SUBCASE("a node that fails a label test") {
    web.expression = "host!=c";
  }
  SUBCASE("a node in a closed partition") {
    producer.put_partition({.name = "gpu"});
    producer.update_node({.name = "c", .partition = "gpu"});
  }
  CHECK(passing(web) == "a b");
  CHECK(nodes_of(place(web, 4)) == "a a b b");
}

TEST_CASE_FIXTURE(Site, "a spread counts all of a domain, and is held back by a full one") {
  add_rack("/r1", {"a", "cordoned"}, {{"cpu", 1}});
  add_rack("/r2", {"b"});
  producer.update_node({.name = "cordoned", .schedulable = false});
  run("w1", "web", "cordoned");
  Request web = ask("web");
  web.spread = {{.scope = "rack", .tag = "web"}};
  CHECK(passing(web) == "b");
  web.resources = {{"cpu", 1}};
  CHECK(passing(web).empty());
  web.spread[0].max_skew = INT32_MAX;
  CHECK(passing(web) == "a");
}

TEST_CASE_FIXTURE(Site, "a node that is removed and joins another rack leaves both counts at 0") {
  add_rack("/r1", {"a", "b"});
  add_rack("/r2", {"c"});
  run("x1", "x", "a");
  CHECK(producer.remove_node("a").ids == std::vector<std::string>{"x1"});
  add_rack("/r2", {"a"});
  CHECK(passing(ask("y", "notin,rack,x")) == "a b c");
}

TEST_CASE_FIXTURE(Site, "allocate may overcommit a node, and place never does") {
  add_rack("/r", {"a"}, {{"cpu", 2}});
  add_rack("/r", {"bare"});
  const Request half = ask("w", "", {{"cpu", "500m"}});
  CHECK_FALSE(place(half, 5).placed());
  CHECK(nodes_of(place(half, 3)) == "a a a");
  producer.allocate({.id = "hog", .app = "app", .node = "a", .resources = {{"cpu", 8}}});
  CHECK_FALSE(place(half).placed());
  producer.release("hog");
  CHECK(place(half).placed());
}

TEST_CASE_FIXTURE(Site, "an unschedulable node is in no answer, but its containers count") {
  add_rack("/r1", {"a", "b"});
  add_rack("/r2", {"c"});
  run("db1", "db", "a");
  producer.update_node({.name = "a", .schedulable = false});
  CHECK(passing(ask("web", "in,rack,db")) == "b");
  CHECK_FALSE(scheduler.place({member(ask("web"), 1, "a")}).placed());
}

TEST_CASE_FIXTURE(Site,
                  "a request without a partition shuns exclusive ones and takes others last") {
  add_rack("/r", {"plain", "shared", "closed"}, {{"cpu", 1}});
  producer.put_partition({.name = "gpu"});
  producer.put_partition({.name = "ssd", .exclusive = false});
  producer.update_node({.name = "closed", .partition = "gpu"});
  producer.update_node({.name = "shared", .partition = "ssd"});
  Request request = ask("w", "", {{"cpu", 1}});
  CHECK(nodes_of(place(request)) == "plain");
  CHECK(nodes_of(place(request)) == "shared");
  CHECK_FALSE(place(request).placed());
  CHECK(passing(ask("w", "yarn_node_partition/=gpu")) == "closed");
  CHECK(passing({.partition = "gpu"}) == "closed");
}

TEST_CASE_FIXTURE(Site,
                  "pack takes the least room, balance the most, and a preference beats both") {
  add_rack("/r", {"small"}, {{"cpu", 2}});
  add_rack("/r", {"middle"}, {{"cpu", 4}});
  add_rack("/r", {"large"}, {{"cpu", 8}});
  Request request = ask("w", "", {{"cpu", 1}});
  const auto chosen = [&](Strategy strategy, std::size_t count) {
    request.strategy = strategy;
    return nodes_of(place(request, count, {.dry_run = true}));
  };
  CHECK(chosen(Strategy::pack, 3) == "middle small small");
  CHECK(chosen(Strategy::balance, 6) == "large large large large large middle");
  request.prefer = {{"host=middle,small", 5}, {"host=small", -1}, {"host=large", 3}};
  CHECK(chosen(Strategy::pack, 1) == "middle");
  CHECK(chosen(Strategy::balance, 5) == "middle middle middle middle small");
}

TEST_CASE_FIXTURE(Site, "a dry run answers and changes nothing") {
  add_rack("/r", {"a"});
  run("old", "x", "a");
  const Version before = table.version();
  const Outcome outcome = place(ask("x", "notin,node,x"), 1, {.dry_run = true, .evict = {"old"}});
  CHECK(nodes_of(outcome) == "a");
  CHECK(listed(outcome.evicted) == "old");
  CHECK(table.version() == before);
}

TEST_CASE_FIXTURE(Site, "an eviction happens with its placement or not at all") {
  add_rack("/r", {"a"}, {{"gpu", 1}});
  add_rack("/r", {"b"});
  run("low", "l", "b");
  const Request high = ask("h", "notin,rack,l", {{"gpu", 1}});
  CHECK_FALSE(place(high).placed());
  CHECK_FALSE(place(high, 2, {.evict = {"low"}}).placed());
  CHECK(ids() == "low");

  const Version before = table.version();
  const Outcome outcome = place(high, 1, {.evict = {"low", "unknown"}});
  CHECK(nodes_of(outcome) == "a");
  CHECK(listed(outcome.evicted) == "low");
  CHECK(outcome.version == before + 1);
  CHECK(ids({.tag = "l"}).empty());
}

TEST_CASE_FIXTURE(Site, "an id listed twice is evicted once, in a dry run too") {
  add_rack("/r", {"a"});
  run("low", "l", "a");
  for (const bool dry_run : {true, false}) {
    CHECK(listed(place(ask("h"), 1, {.dry_run = dry_run, .evict = {"low", "low"}}).evicted) ==
          "low");
  }
}

TEST_CASE_FIXTURE(Site, "a retry with the same ids returns the first answer") {
  add_rack("/r", {"a", "b"});
  Member pair = member(ask("db", "notin,node,db"), 2);
  pair.ids = {"one", "two"};
  const Outcome first = scheduler.place({pair});
  const Outcome again = scheduler.place({pair});
  CHECK(again.allocations == first.allocations);
  CHECK(table.version() == first.version);

  const auto code_with = [&](const std::vector<std::string>& names) {
    pair.ids = names;
    return code_of([&] { scheduler.place({pair}); });
  };
  CHECK(code_with({"one", "three"}) == ErrorCode::conflict);
  CHECK(code_with({"three", "three"}) == ErrorCode::invalid_argument);
  CHECK(code_with({"three"}) == ErrorCode::invalid_argument);
  pair.request = scheduler.prepare(ask("web"));
  CHECK(code_with({"one", "two"}) == ErrorCode::conflict);
  CHECK(ids() == "one two");
}

TEST_CASE_FIXTURE(Site, "a repeat that names another node is a conflict") {
  add_rack("/r", {"a", "b"});
  const auto place_on = [&](const std::string& node) {
    return scheduler.place({{.request = scheduler.prepare(ask("db")), .ids = {"x"}, .node = node}});
  };
  const Outcome first = place_on("a");
  CHECK(code_of([&] { place_on("b"); }) == ErrorCode::conflict);
  CHECK(place_on("a").allocations == first.allocations);
  CHECK(table.version() == first.version);
}

TEST_CASE_FIXTURE(Site, "a move is safe to retry") {
  add_rack("/r", {"a", "b", "c"}, {{"cpu", 1}});
  Member move = member(ask("db", "", {{"cpu", 1}}), 1, "a");
  move.ids = {"x"};
  REQUIRE(scheduler.place({move}).placed());
  move.node = "b";
  SUBCASE("to a named node") {}
  SUBCASE("under a new id") {
    move.ids = {"y"};
  }
  SUBCASE("by an expression") {
    move = {.request = scheduler.prepare(ask("db", "host!=a", {{"cpu", 1}})), .ids = {"x"}};
  }
  const Outcome first = scheduler.place({move}, {.evict = {"x"}});
  REQUIRE(first.allocations.at(0).node != "a");
  const Outcome again = scheduler.place({move}, {.evict = {"x"}});
  CHECK(again.allocations == first.allocations);
  CHECK(listed(again.evicted) == "x");
  CHECK(table.version() == first.version);
}

TEST_CASE_FIXTURE(Site, "a made-up id never takes one that another member asked for") {
  add_rack("/r", {"a"});
  const auto preview = place(ask("x"), 1, {.dry_run = true});
  Member named = member(ask("y"));
  named.ids = {preview.allocations.at(0).id};
  const Outcome outcome = scheduler.place({member(ask("x")), named});
  CHECK(outcome.allocations.at(0).id != outcome.allocations.at(1).id);
  CHECK(table.check().problems.empty());
}

TEST_CASE_FIXTURE(Site, "a scheduler scores a view itself, and its choice is checked") {
  add_rack("/r", {"a", "b"}, {{"cpu", 4}});
  producer.allocate(
      {.id = "w1", .app = "other", .node = "a", .tags = {"web"}, .resources = {{"cpu", 3}}});
  const Request web = ask("web", "host=a", {{"cpu", 1}});
  Columns view;
  scheduler.view_columns(scheduler.prepare(web), {{"rack", "all/web"}, {"node", "web"}}, view);
  REQUIRE(view.size() == 1);
  CHECK(view.version() == table.version());
  CHECK(view.free("cpu")[0] == 1);
  CHECK(view.counts(0)[0] == 1);
  CHECK(view.counts(1)[0] == 0);
  CHECK(nodes_of(scheduler.place({member(web, 1, "a")})) == "a");
  CHECK(contains(scheduler.place({member(web, 1, "a")}).explanation(), "has 0 of cpu free"));
  CHECK(code_of([&] { scheduler.place({member(web, 1, "nowhere")}); }) == ErrorCode::not_found);
}

TEST_CASE_FIXTURE(Site, "an expired lease is reaped by the next place, and cannot be confirmed") {
  add_rack("/r", {"a"}, {{"cpu", 2}});
  const Request request = ask("w", "", {{"cpu", 1}});
  const Allocation kept = place(request, 1, {.lease = 1h}).allocations.at(0);
  const Allocation lost = place(request, 1, {.lease = 1ms}).allocations.at(0);
  std::this_thread::sleep_until(lost.lease_expiry.value() + 2ms);
  CHECK(place(request).placed());
  CHECK(code_of([&] { producer.confirm(lost.id); }) == ErrorCode::not_found);
  producer.confirm(kept.id);
  CHECK_FALSE(table.allocation(kept.id).value().lease_expiry);
}

TEST_CASE_FIXTURE(Site, "a wait ends with a change, a lease's expiry or its timeout") {
  add_rack("/r", {"a"});
  const Version seen = table.version();
  CHECK(table.wait(seen, 1ms) == seen);
  std::thread writer([&] {
    std::this_thread::sleep_for(20ms);
    run("x1", "x", "a");
  });
  CHECK(table.wait(seen, 1h) == seen + 1);
  writer.join();

  const Version leased = place(ask("w"), 1, {.lease = 30ms}).version;
  CHECK(table.wait(leased, 1h) == leased + 1);
  CHECK(ids() == "x1");
}

TEST_CASE_FIXTURE(Site, "sync frees what ended, and spares leases and what came after as_of") {
  add_rack("/r", {"a"});
  run("ended", "x", "a");
  run("running", "x", "a");
  const std::string leased = place(ask("x"), 1, {.lease = 1h}).allocations.at(0).id;
  const Version as_of = table.version();
  const std::string later = place(ask("x")).allocations.at(0).id;
  CHECK(ids({.since = as_of}) == later);
  const auto released = producer.sync("a", {{.id = "running", .app = "app", .tags = {"x"}}}, as_of);
  CHECK(listed(released.ids) == "ended");
  CHECK(ids() == listed({"running", leased, later}));
}

TEST_CASE_FIXTURE(Site, "nothing is evicted for a later violation, and list finds it") {
  add_rack("/r", {"a"});
  const std::string db = place(ask("db", "notin,node,db,batch")).allocations.at(0).id;
  CHECK(ids({.violating = true}).empty());
  run("intruder", "batch", "a");
  CHECK(ids({.violating = true}) == db);
  producer.put_constraint({.source_tags = {"batch"}, .expression = "at-most,node,all/*,1"});
  CHECK(ids({.violating = true}) == listed({db, "intruder"}));
}

TEST_CASE("names that a query looked up stay whole, however the table changes") {
  Site site({.journal_bytes = 64 << 10});
  site.add_rack("/r", {"a", "b", "c"});
  const auto request = site.scheduler.prepare({.expression = "host!=c"});
  NodeSet early;
  NodeSet late;
  site.scheduler.query_with_names(request, early);
  site.scheduler.query(request, late);
  site.producer.remove_node("a");
  for (int i = 0; i < 500; ++i) site.producer.put_node({.name = "n" + std::to_string(i)});
  REQUIRE(listed(late.names()) == "b");  // so the journal has moved on
  CHECK(listed(early.names()) == "a b");
  CHECK(early.names(1).size() == 1);
  CHECK(early.contains("a"));
  CHECK(!early.contains("c"));
  site.scheduler.query(request, early);
  CHECK(early.names().size() == 501);
}

}  // namespace
}  // namespace berth::test
