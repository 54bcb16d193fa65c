// Selectors of containers, and each way of counting them, held to the reference model.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "examiner.hpp"
#include "follower.hpp"
#include "generator.hpp"
#include "support/scale.hpp"

namespace berth::test::selector_test {
namespace {

using Kind = reference::Expression::Kind;
using Space = reference::Target::Space;
using Test = reference::Requirement::Test;

const reference::Target web_v1{
    .space = Space::all,
    .requirements = {{.test = Test::in, .key = "role", .values = {"web"}},
                     {.test = Test::in, .key = "v", .values = {"1"}}}};

reference::Request counting(const std::string& scope, std::int64_t min, std::int64_t max) {
  return {
      .expression = {
          .kind = Kind::cardinality, .scope = scope, .targets = {web_v1}, .min = min, .max = max}};
}

void compare_listing(const Mirror& mirror, const reference::Target& target) {
  INFO(target.text());
  const auto& model = mirror.model();
  std::multiset<std::string> nodes;
  for (const auto& each : mirror.table().allocations({.tag = target.text()}).items) {
    nodes.insert(each.node);
  }
  std::size_t place = 0;
  for (const auto& [name, node] : model.nodes) {
    const auto count = static_cast<std::int64_t>(nodes.count(name));
    const reference::Expression exactly{.kind = Kind::cardinality,
                                        .scope = "node",
                                        .targets = {target},
                                        .min = count,
                                        .max = count};
    REQUIRE(evaluate(model, {}, exactly)[place++]);
  }
}

TEST_CASE("selectors are answered as the model answers them, along a random history") {
  for (unsigned seed = 0; seed < scaled(60); ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    Generator generate(mirror, seed,
                       {.nodes = 3 + static_cast<int>(seed % 20), .has_labels = true});
    generate.add_nodes();
    Examiner examiner(mirror);
    std::vector<Question> questions;
    for (int round = 0; round < 30; ++round) {
      for (int i = 0; i < 6; ++i) generate.change();
      INFO(mirror.text());
      questions.push_back(examiner.prepare(generate.request()));
      examiner.examine(questions.back());
      examiner.examine(generate.pick(questions));
      if (round % 10 != 9) continue;
      compare_violations(mirror);
      compare_listing(mirror, generate.target());
      require_sound(mirror);
    }
  }
}

TEST_CASE("answers stay right while terms cross the threshold in both directions") {
  for (unsigned seed = 0; seed < 3; ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    Generator generate(
        mirror, seed,
        {.nodes = 150, .racks = 20, .bounds = {0, 1, 2, 4, 9, 40}, .has_labels = true});
    mirror.put_level("zone");
    mirror.put_application("app1", {"prod"});
    generate.add_nodes();
    Examiner examiner(mirror);
    std::vector<Question> questions;
    while (questions.size() < 12) questions.push_back(examiner.prepare(generate.request()));

    std::vector<Way> ways;
    for (const std::size_t size : {20, 900, 2200, 2200, 700, 30, 1500}) {
      while (mirror.model().containers.size() < size) {
        mirror.allocate(generate.container(generate.some_node()));
      }
      while (mirror.model().containers.size() > size) {
        mirror.release(generate.pick(mirror.model().containers).first);
      }
      ways.push_back(way_of(mirror.table(), {"a", {}, {}}));
      for (const Question& question : questions) {
        examiner.examine(question);
        generate.change();
        examiner.examine(question);
      }
      require_sound(mirror);
    }
    CHECK(ways[0] == Way::gathered);
    CHECK(ways[2] == Way::column);
    CHECK(ways[5] == Way::gathered);
    CHECK(ways[6] == Way::column);
    CHECK(examiner.counter().recounts() > 0);
    CHECK(examiner.counter().replays() > 0);
  }
}

// 600 containers match web_v1, and more have only one of its labels.
struct BroadSite {
  BroadSite() {
    for (int i = 0; i < 800; ++i) {
      mirror.put_node(fmt::format("n{}", i), {.rack = fmt::format("/r{}", i / 8)});
    }
    for (int i = 0; i < 700; ++i) ids.push_back(run(i, i < 600 ? "1" : "2"));
    questions = {examiner.prepare(counting("node", 0, 0)),
                 examiner.prepare(counting("rack", 1, 8))};
    REQUIRE(examiner.counter().recounts() == 2);
  }

  std::string run(int node, const std::string& version, const std::string& app = "app0") {
    return mirror.allocate({.app = app,
                            .node = fmt::format("n{}", node),
                            .labels = {{"role", "web"}, {"v", version}}});
  }

  // Returns how often a census had to start afresh.
  std::uint64_t examine() {
    const std::uint64_t before = examiner.counter().recounts();
    for (const Question& question : questions) examiner.examine(question);
    return examiner.counter().recounts() - before;
  }

  Mirror mirror;
  Examiner examiner{mirror};
  std::vector<std::string> ids;
  std::vector<Question> questions;
};

TEST_CASE_FIXTURE(BroadSite, "a census follows members and classes without counting again") {
  CHECK(examine() == 0);
  mirror.release(ids[0]);
  run(799, "1");
  CHECK(examine() == 0);
  const std::string founder = run(798, "1", "app1");
  CHECK(examine() == 0);
  // The block of each class that goes is taken by the next.
  mirror.release(founder);
  mirror.release(run(797, "2", "app2"));
  mirror.release(run(796, "1", "app3"));
  run(795, "2", "app4");
  CHECK(examine() == 0);
  mirror.update(ids[650], mirror.model().containers.at(ids[1]));
  CHECK(examine() == 0);
}

TEST_CASE_FIXTURE(BroadSite, "a census counts again after a lap, or a node's move or removal") {
  SUBCASE("a lap") {
    for (std::size_t i = 0; i < table::remembered_movements / 2; ++i) mirror.release(run(1, "1"));
    run(799, "1");
  }
  SUBCASE("a move") {
    mirror.put_node("n0", {.rack = "/r99"});
  }
  SUBCASE("a removal") {
    mirror.remove_node("n0");
    mirror.put_node("new", {.rack = "/r0"});
  }
  CHECK(examine() == 2);
  CHECK(examine() == 0);
}

TEST_CASE_FIXTURE(BroadSite, "a census sees a batch and a draft, and forgets them") {
  Scheduler scheduler(mirror.table(), {.threads = 1});
  const engine::Counter& counter = Internals::of(scheduler).runner.evaluator().counter();
  const auto request = scheduler.prepare({.app = "new",
                                          .expression = "notin,node," + web_v1.text(),
                                          .labels = {{"role", "web"}, {"v", "1"}}});
  const auto passing = [&] {
    NodeSet nodes;
    scheduler.query(request, nodes);
    return nodes.size();
  };
  CHECK(scheduler.place(request, 200, {.dry_run = true}).placed());
  CHECK(scheduler.place(request, 201).failure.value().fitted == 200);
  CHECK(scheduler.place(request, 201, {.dry_run = true, .evict = {ids[0]}}).placed());
  CHECK(passing() == 200);

  struct Abort {};
  const auto batch = [&] {
    Producer(mirror.table()).remove_application("app0");
    CHECK(scheduler.place(request, 600).placed());
    CHECK(scheduler.place(request).placed());
    CHECK(passing() == 199);
    throw Abort();
  };
  CHECK_THROWS_AS(mirror.table().batch(batch), Abort);
  CHECK(passing() == 200);
  const std::uint64_t recounts = counter.recounts();
  CHECK(scheduler.place(request, 150).placed());
  CHECK(passing() == 50);
  CHECK(counter.recounts() == recounts);
}

TEST_CASE("a set of classes agrees with std::set") {
  std::mt19937 random(1);
  engine::ClassSet set;
  std::set<std::uint32_t> model;
  for (int i = 0; i < 20'000; ++i) {
    const engine::ClassSet::Item item{static_cast<std::uint32_t>(1 + (random() % 300))};
    REQUIRE(set.contains(item) == model.contains(item.word));
    if (model.insert(item.word).second) {
      set.insert(item);
    } else {
      REQUIRE(set.erase(item) == (model.erase(item.word) == 1));
    }
  }
  CHECK(set.size() == model.size());
}

}  // namespace
}  // namespace berth::test::selector_test
