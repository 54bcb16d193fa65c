// Containers with labels, by example.

#include <berth/limits.hpp>

#include "internals.hpp"
#include "site.hpp"
#include "support/errors.hpp"
#include "table/index/terms.hpp"
#include "table/index/topology.hpp"

namespace berth::test {
namespace {

const ContainerLabels web_v2 = {{"app", "web"}, {"version", "v2"}};

struct LabelledSite : Site {
  LabelledSite() {
    add_rack("/r1", {"a", "b"}, {{"cpu", 4}});
    add_rack("/r2", {"c", "d"}, {{"cpu", 4}});
  }

  void run_with(const std::string& id, const std::string& node, const ContainerLabels& labels,
                const std::vector<std::string>& tags = {}) {
    producer.allocate({.id = id, .app = "app", .node = node, .tags = tags, .labels = labels});
  }

  std::string having(const std::string& target) { return passing(ask("x", "in,node," + target)); }
};

TEST_CASE_FIXTURE(Site, "a term of 16,384 containers is broad in a cluster of any size") {
  for (int i = 0; i < 17'000; ++i) {
    producer.put_node({.name = "n" + std::to_string(i), .rack = "/r" + std::to_string(i)});
  }
  detail::Internals::of(table).read([](const store::Snapshot& view) {
    CHECK(table::tile_count(view) * table::tile_slots / 8 > 16'384);
    CHECK(table::broad_from(view) == 16'384);
  });
}

TEST_CASE_FIXTURE(LabelledSite, "a selector counts the containers that match all of it") {
  run_with("1", "a", web_v2);
  run_with("2", "b", {{"app", "web"}, {"version", "v1"}}, {"canary"});
  run_with("3", "c", {{"app", "db"}, {"version", "v2"}, {"shard", "12"}});
  run_with("4", "d", {}, {"app"});
  CHECK(having("[app=web,version=v2]") == "a");
  CHECK(having("all/[version in (v1,v2),!canary]") == "a c");
  CHECK(having("[app]") == "a b c d");
  CHECK(having("app") == "d");
  CHECK(having("[app!=web]") == "c d");
  CHECK(having("[shard>9]") == "c");
  CHECK(having("[]") == "a b c d");
  CHECK(having("not-self/[app=web]").empty());
  CHECK(ids({.tag = "all/[app=web]"}) == "1 2");
  CHECK(ids({.app = "other", .tag = "[app=web]"}).empty());
}

TEST_CASE_FIXTURE(LabelledSite, "replicas share a class, which goes with the last") {
  const auto used = [&] { return table.stats().used_bytes; };
  run_with("warm", "a", {{"k", "v"}});
  producer.release("warm");
  const auto empty = used();
  for (const char* node : {"a", "b", "c"}) run_with(node, node, web_v2);
  run_with("d", "d", {{"app", "web"}});
  CHECK(table.stats().classes == 2);
  for (const char* id : {"b", "d", "a", "c"}) producer.release(id);
  CHECK(table.stats().classes == 0);
  CHECK(used() == empty);
}

TEST_CASE_FIXTURE(LabelledSite, "a guard, a stored constraint and bootstrap take selectors") {
  Request holder = ask("db", "notin,rack,all/[app=web,version=v2]");
  holder.guard = true;
  REQUIRE(scheduler.place({member(holder, 1, "a")}).placed());
  CHECK(passing({.labels = web_v2}) == "c d");
  CHECK(passing({.labels = {{"app", "web"}}}) == "a b c d");

  producer.put_constraint({.expression = "at-most,node,all/[app=web],1"});
  const Request together{.expression = "in,rack,[app=web]", .bootstrap = true, .labels = web_v2};
  CHECK(place(together, 3).failure.value().why == Refusal::impossible);
  CHECK(nodes_of(place(together, 2)) == "c d");
}

TEST_CASE_FIXTURE(LabelledSite, "an allocation keeps all that it was placed under") {
  producer.update_node({.name = "a", .partition = "gpu"});
  const Request request{.app = "app",
                        .expression = "notin,node,[app=web]",
                        .partition = "gpu",
                        .spread = {{.scope = "rack", .tag = "all/[app=web]", .max_skew = 2}},
                        .prefer = {{.expression = "host=a", .weight = -3}},
                        .strategy = Strategy::pack,
                        .labels = web_v2};
  const Allocation placed = place(request).allocations.at(0);
  CHECK(table.allocation(placed.id) == placed);
  CHECK(placed.partition == "gpu");
  CHECK(placed.spread == request.spread);
  CHECK(placed.prefer == request.prefer);
  CHECK(placed.strategy == Strategy::pack);

  // A producer that knows nothing of these erases none of them.
  const Version version = table.version();
  Allocation seen{.id = placed.id, .app = "app", .node = "a"};
  producer.allocate(seen);
  producer.sync("a", {seen});
  seen.expression = request.expression;
  producer.allocate(seen);
  CHECK(table.version() == version);
  seen.tags = {"corrected"};
  producer.sync("a", {seen});
  Allocation corrected = placed;
  corrected.tags = seen.tags;
  CHECK(table.allocation(placed.id) == corrected);

  seen.labels = {{"app", "other"}};
  CHECK(code_of([&] { producer.allocate(seen); }) == ErrorCode::conflict);
  producer.sync("a", {seen});
  CHECK(table.allocation(placed.id).value().labels == seen.labels);
}

TEST_CASE_FIXTURE(LabelledSite, "a word that no container could have as a tag lists nothing") {
  run_with("1", "a", web_v2, {"t"});
  for (const char* word : {"a/b", "t[", "a b", "/"}) CHECK(ids({.tag = word}).empty());
  CHECK(code_of([&] { std::ignore = ids({.tag = "all/[app"}); }) == ErrorCode::syntax);
}

TEST_CASE_FIXTURE(LabelledSite, "the longest expression is kept, though it gains namespaces") {
  std::string longest = "notin,node";
  for (int i = 1000; longest.size() + 251 <= limits::expression_bytes; ++i) {
    longest += "," + std::string(246, 't') + std::to_string(i);
  }
  const Allocation placed = place({.expression = longest}).allocations.at(0);
  REQUIRE(placed.expression.size() > limits::expression_bytes);
  CHECK(ids({.violating = true}).empty());
  CHECK(table.check().problems.empty());
}

TEST_CASE_FIXTURE(LabelledSite, "an update replaces the fields that it is given, in place") {
  Request request = ask("db", "notin,node,all/batch", {{"cpu", 1}});
  request.guard = true;
  Allocation expected = scheduler.place({member(request, 1, "a")}, {.lease = std::chrono::hours(1)})
                            .allocations.at(0);
  const Version before = table.version();
  producer.update({.id = expected.id, .labels = web_v2, .resources = Resources{{"cpu", 9}}});
  expected.labels = web_v2;
  expected.resources = {{"cpu", 9}};
  CHECK(table.allocation(expected.id) == expected);
  CHECK(ids({.app = "app", .since = before}) == expected.id);
  CHECK(passing({.resources = {{"cpu", 1}}}) == "b c d");
  CHECK(passing({.tags = {"batch"}}) == "b c d");

  CHECK(producer.update({.id = expected.id, .labels = web_v2}) == before + 1);
  CHECK(code_of([&] { producer.update({.id = "none"}); }) == ErrorCode::not_found);
  CHECK(code_of([&] { producer.update({.id = expected.id, .tags = {{"a b"}}}); }));
  CHECK(table.allocation(expected.id) == expected);
  CHECK(table.check().problems.empty());
}

TEST_CASE_FIXTURE(LabelledSite, "too many labels are refused") {
  ContainerLabels labels;
  while (labels.size() < limits::container_labels) labels["k" + std::to_string(labels.size())];
  run_with("most", "a", labels);
  labels["one-more"];
  CHECK(code_of([&] { run_with("more", "a", labels); }) == ErrorCode::limit);
  CHECK(code_of([&] { passing({.labels = labels}); }) == ErrorCode::limit);
}

TEST_CASE_FIXTURE(LabelledSite,
                  "rules that name a level of a batch that was not kept are refused") {
  const Allocation zoned{.id = "z", .app = "app", .node = "a", .expression = "notin,zone,x"};
  const auto batch = [&] {
    producer.put_level({.name = "zone", .label = "zone"});
    producer.allocate(zoned);
    producer.remove_node("none");
  };
  REQUIRE(code_of([&] { table.batch(batch); }) == ErrorCode::not_found);
  CHECK(contains(message_of([&] { producer.allocate(zoned); }), "unknown scope"));
}

TEST_CASE_FIXTURE(LabelledSite, "nodes are listed by name, rack and selector") {
  producer.update_node({.name = "c", .labels = Labels{{"disk", "ssd"}}, .schedulable = false});
  const auto names = [&](const NodeFilter& filter) {
    std::vector<std::string> found;
    for (const NodeState& state : table.nodes(filter).items) found.push_back(state.node.name);
    return listed(found);
  };
  CHECK(names({}) == "a b c d");
  CHECK(names({.rack = "/r2"}) == "c d");
  CHECK(names({.selector = "disk=ssd"}) == "c");
  CHECK(names({.rack = "/r2", .selector = "!disk"}) == "d");
  CHECK(names({.name = "b"}) == "b");
  CHECK(names({.name = "b", .rack = "/r2"}).empty());
}

}  // namespace
}  // namespace berth::test
