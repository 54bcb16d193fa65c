// Node labels, states and templates, as a table applies them to its applications.

#include <berth/berth.hpp>

#include "internals.hpp"
#include "queues/configs.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"
#include "table/records/queues.hpp"

#include <doctest/doctest.h>

namespace berth::test {
namespace {

std::string labels(const std::string& owner, const std::string& value) {
  return property(owner + ".accessible-node-labels", value);
}

std::string usual(const std::string& owner, const std::string& value) {
  return property(owner + ".default-node-label-expression", value);
}

std::string v2(const std::string& path, const std::string& name) {
  return path + ".auto-queue-creation-v2." + name;
}

PartitionAccess access_in(const ScratchTable& scratch, const std::string& queue) {
  return detail::Internals::of(scratch.table()).read([&](const store::Snapshot& view) {
    return table::queue_access(view, queue);
  });
}

std::string default_label(const std::string& properties, const std::string& queue) {
  const ScratchTable scratch;
  Producer(scratch.table()).put_queues(QueueRules::parse({capacity(properties)}));
  return access_in(scratch, queue).default_partition;
}

std::string rejection(const std::string& properties, const std::string& queue) {
  return QueueRules::parse({capacity(properties)})
      .resolve(by("zed", {}, queue))
      .rejection.value_or("");
}

TEST_CASE("a default label passes only to a child that reaches all that its parent does") {
  const std::string open = usual("root.teams", "gpu");
  CHECK(default_label(open, "root.teams.ops.dave") == "gpu");
  CHECK(default_label(open + labels("root.teams.ops", "*"), "root.teams.ops.dave") == "gpu");
  CHECK(default_label(open + labels("root.teams.ops", "gpu"), "root.teams.ops.dave").empty());
  const std::string listed = open + labels("root.teams", "gpu,ssd");
  CHECK(default_label(listed + labels("root.teams.devs", "ssd,gpu,ssd"), "root.teams.devs") ==
        "gpu");
  CHECK(default_label(listed + usual("root.teams.devs", " "), "root.teams.devs").empty());
}

TEST_CASE("only a leaf must reach its default label") {
  const std::string parent = labels("root.teams.ops", "ssd") + usual("root.teams.ops", "gpu");
  CHECK(contains(findings_of({capacity(parent)}),
                 "error: the default label 'gpu' of 'root.teams.ops.dave'"));
  CHECK(default_label(parent + usual("root.teams.ops.dave", "ssd"), "root.teams.ops.dave") ==
        "ssd");
}

TEST_CASE("what Hadoop refuses of a declared queue is an error") {
  const std::vector<std::pair<std::string, std::string>> faults{
      {labels("root.teams", "ssd") + labels("root.teams.ops.dave", "*"), "among its parent's"},
      {labels("root.teams", " ") + labels("root.teams.devs", "ssd"), "among its parent's"},
      {property("root.state", "STOPPED") + property("root.teams.devs.state", "running"),
       "cannot be RUNNING"},
      {property("root.tmp.state", "DRAINING"), "must be RUNNING or STOPPED"},
      {property("root.teams.reservable", "true"), "only a leaf"},
      {property("root.auto.reservable", "true"), "only a leaf"}};
  for (const auto& fault : faults) {
    const std::string lines = findings_of({capacity(fault.first)});
    CHECK(contains(lines, ": error: "));
    CHECK(contains(lines, fault.second));
  }
}

TEST_CASE("a created queue takes its own property, then the most exact template of its kind") {
  std::string properties;
  for (const std::string& owner :
       {v2("root.*.*", "template"), v2("root.auto.*", "template"), v2("root.auto.x", "template"),
        v2("root.*.*", "leaf-template"), v2("root.auto.x", "leaf-template"),
        std::string("root.auto.x.y")}) {
    properties += usual(owner, owner);
    CHECK(default_label(properties, "root.auto.x.y") == owner);
  }
  CHECK(default_label(properties, "root.auto.x.z") == v2("root.auto.x", "leaf-template"));
  CHECK(default_label(properties, "root.auto.w.y") == v2("root.*.*", "leaf-template"));
  CHECK(default_label(properties, "root.auto.x").empty());
}

TEST_CASE("each level of created queues has its own template, and no declared queue has any") {
  const std::string properties = property("auto-queue-creation-v2.maximum-queue-depth", "9") +
                                 property("root.auto.queues", "fixed") +
                                 usual(v2("root.*", "leaf-template"), "one") +
                                 usual(v2("root.auto", "parent-template"), "two") +
                                 usual(v2("root.auto.*.*", "template"), "three");
  CHECK(default_label(properties, "root.auto.a") == "one");
  CHECK(default_label(properties, "root.auto.a.b") == "two");
  CHECK(default_label(properties, "root.auto.a.b.c") == "three");
  CHECK(default_label(properties, "root.auto.a.b.c.d.e.f") == "three");
  CHECK(default_label(properties, "root.auto.fixed").empty());
  CHECK(default_label(properties, "root.users.a").empty());
  CHECK(default_label(usual("root.auto.*", "gpu"), "root.auto.a").empty());
}

TEST_CASE("a managed parent's template wins over a created leaf's own property") {
  const std::string own = usual("root.users.zed", "own");
  CHECK(default_label(own, "root.users.zed") == "own");
  CHECK(default_label(own + usual("root.users.leaf-queue-template", "all"), "root.users.zed") ==
        "all");
}

TEST_CASE("a template may stop the queues that it creates") {
  const std::string stopped = property(v2("root.auto", "parent-template.state"), "STOPPED");
  CHECK(rejection(stopped, "root.auto.a").empty());
  CHECK(contains(rejection(stopped, "root.auto.a.b"), "is stopped"));
  CHECK(contains(rejection(property("root.auto.a.state", "STOPPED"), "root.auto.a"), "is stopped"));
}

TEST_CASE("a template that reaches past its parent's labels loads, and creates nothing") {
  const std::string wide =
      labels("root.auto", "ssd") + labels(v2("root.auto", "leaf-template"), "gpu");
  CHECK(contains(findings_of({capacity(wide)}), "warning: the accessible-node-labels"));
  CHECK(contains(rejection(wide, "root.auto.a"), "among its parent's"));
  CHECK(rejection(wide, "root.auto.a.b").empty());
  const std::string closed = labels("root.auto", "ssd") + usual(v2("root.auto", "template"), "gpu");
  CHECK(contains(rejection(closed, "root.auto.a"), "the default label 'gpu'"));
  CHECK(default_label(closed, "root.auto.a").empty());
}

TEST_CASE("a named queue is created as deep as the tree allows, and a rule's two levels deep") {
  const std::string deep = property(v2("root.auto", "maximum-queue-depth"), "4");
  CHECK(rejection(deep, "root.auto.a.b.c.d").empty());
  CHECK(contains(rejection(deep, "root.auto.a.b.c.d.e"), "depth of 4"));
  CHECK(answer_of({capacity(deep), "u:%user:root.auto.%user.b.c"}, by("zed")) == "root.default");
}

TEST_CASE("max-queues counts declared and created children") {
  const ScratchTable scratch;
  Producer producer(scratch.table());
  producer.put_queues(
      QueueRules::parse({capacity(property("root.users.auto-create-child-queue.max-queues", "5") +
                                  property(v2("root.auto", "max-queues"), "1")),
                         "u:%user:root.users.%user"}));
  const auto admits = [&](const std::string& user, const std::string& queue = {}) {
    return !producer.put_application({.id = user + queue, .user = user, .queue = queue}).rejection;
  };
  CHECK(admits("fifth"));
  CHECK_FALSE(admits("sixth"));
  CHECK(admits("zed", "root.auto.a.b"));
  CHECK(admits("zed", "root.auto.a.c"));
  CHECK(admits("ann", "root.auto.a.c"));
  CHECK_FALSE(admits("zed", "root.auto.d.e"));
  CHECK_FALSE(admits("zed", "fifth"));  // a managed leaf, by its short name
}

TEST_CASE("a reservable queue hands its applications to its default child") {
  const std::string config = capacity(property("root.tmp.reservable", "true"));
  CHECK(answer_of({config}, by("zed", {}, "root.tmp")) == "root.tmp.tmp-default");
  CHECK(answer_of({config}, by("zed", {}, "tmp-default")) == "root.tmp.tmp-default");
  CHECK(answer_of({config, "u:%user:%user"}, by("tmp")) == "root.default");

  const QueueText fair{"<allocations><queue name='a'><reservation/></queue></allocations>"};
  CHECK(answer_of(QueueRules::parse(fair).text(), by("a")) == "root.a.a-default");
  CHECK(contains(
      findings_of(
          {"<allocations><queue name='a' type='parent'><reservation/></queue></allocations>"}),
      "error: a parent queue"));
}

TEST_CASE("loading the same text again replaces the access that an earlier release derived") {
  const ScratchTable scratch;
  const auto rules =
      QueueRules::parse({capacity(usual("root", "gpu") + labels("root.tmp", "gpu"))});
  const PartitionAccess old{.default_partition = "gpu"};
  detail::Internals::of(scratch.table()).write([&](store::Transaction& transaction) {
    table::put_queue_rules(transaction, rules.text().config, {}, {{"root", old, {old}}});
  });
  CHECK(access_in(scratch, "root.tmp.any.depth") == old);
  Producer(scratch.table()).put_queues(rules);
  CHECK(access_in(scratch, "root.tmp").default_partition.empty());
}

}  // namespace
}  // namespace berth::test
