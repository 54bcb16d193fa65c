// Queries on clusters of many shapes, held to the reference model.

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <hwy/targets.h>

#include <algorithm>

#include "examiner.hpp"
#include "generator.hpp"
#include "support/scale.hpp"
#include "table/index/topology.hpp"

namespace berth::test::query_test {
namespace {

using reference::Expression;
using Kind = Expression::Kind;
using Space = reference::Target::Space;

std::size_t tiles_of(const Mirror& mirror) {
  return Internals::of(mirror.table()).read(table::tile_count);
}

Way way_for(const Mirror& mirror, const std::string& app, const char* tag = "a") {
  return way_of(mirror.table(), {tag, {}, {.app = app}});
}

std::string node_name(int number) {
  return fmt::format("n{}", number);
}

reference::Request counting(const std::string& scope, Space space, std::int64_t min,
                            std::int64_t max) {
  return {.app = "app0",
          .expression = {.kind = Kind::cardinality,
                         .scope = scope,
                         .targets = {{.space = space, .tag = "a"}},
                         .min = min,
                         .max = max}};
}

// Gives each of the nodes `copies` containers with the tag `a`.
void stack(Mirror& mirror, const std::string& app, int first_node, int end_node, int copies = 1) {
  for (int node = first_node; node < end_node; ++node) {
    for (int copy = 0; copy < copies; ++copy) {
      mirror.allocate({.app = app, .tags = {"a"}, .node = node_name(node)});
    }
  }
}

void examine_ranges(const Mirror& mirror, Space space, const std::vector<std::int64_t>& bounds) {
  Examiner examiner(mirror);
  for (const std::int64_t min : bounds) {
    for (const std::int64_t max : bounds) {
      if (min > max) continue;
      examiner.examine(counting("node", space, min, max));
      examiner.examine(counting("rack", space, min, max));
    }
  }
}

void add_racks_of_one(Mirror& mirror, int count) {
  for (int i = 0; i < count; ++i) mirror.put_node(node_name(i), {.rack = fmt::format("/r{}", i)});
}

TEST_CASE("the targets under test reach down to the one that every processor has") {
  std::vector<std::string> names;
  on_every_target([&] { names.emplace_back(instruction_set()); });
  CHECK(names.front() == instruction_set());
  CHECK(names.back() == hwy::TargetName(HWY_STATIC_TARGET));
}

TEST_CASE("requests prepared along a random history are answered as the model answers them") {
  for (unsigned seed = 0; seed < scaled(60); ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    Generator generate(mirror, seed, {.nodes = 3 + static_cast<int>(seed % 30)});
    Examiner examiner(mirror);
    std::vector<Question> questions = {examiner.prepare(generate.request())};
    examiner.examine(questions[0]);
    generate.add_nodes();
    for (int round = 0; round < 30; ++round) {
      for (int i = 0; i < 5; ++i) generate.change();
      INFO(mirror.text());
      questions.push_back(examiner.prepare(generate.request()));
      examiner.examine(questions.back());
      examiner.examine(generate.pick(questions));
      if (round % 10 == 9) compare_violations(mirror);
    }
    require_sound(mirror);
    CHECK(examiner.has_used_threads());
  }
}

TEST_CASE("clusters that end at the edge of a word, a tile, a family, a chunk or a block") {
  struct Shape {
    int nodes;
    int racks;  // 0: one for each node, which then takes eight slots
    std::size_t tiles;
  };
  for (const Shape shape : std::vector<Shape>{{63, 1, 1},
                                              {64, 1, 1},
                                              {65, 1, 1},
                                              {511, 1, 1},
                                              {512, 1, 1},
                                              {513, 1, 2},
                                              {127, 0, 2},
                                              {128, 0, 2},
                                              {129, 0, 3},
                                              {512, 0, 8},
                                              {513, 0, 9},
                                              {4096, 0, 64},
                                              {4097, 0, 65}}) {
    CAPTURE(shape.nodes);
    CAPTURE(shape.racks);
    Mirror mirror;
    Generator generate(mirror, shape.nodes + shape.racks, {.nodes = shape.nodes, .shelves = 700});
    mirror.put_level("zone");
    mirror.put_application("app1", {"prod"});
    for (int i = 0; i < shape.nodes; ++i) {
      reference::Node node = generate.node();
      node.rack = fmt::format("/r{}", shape.racks == 0 ? i : 0);
      mirror.put_node(node_name(i), node);
      while (generate.one_in(2)) mirror.allocate(generate.container(node_name(i)));
    }
    mirror.put_level("shelf");
    REQUIRE(tiles_of(mirror) == shape.tiles);
    Examiner examiner(mirror);
    for (int i = 0; i < 30; ++i) examiner.examine(generate.request());
    CHECK(examiner.was_telling());
    require_sound(mirror);
  }
}

TEST_CASE("a large cluster joined in shuffled order, through a history, on one thread and on two") {
  Mirror mirror;
  Generator generate(mirror, 1,
                     {.nodes = 1500, .racks = 300, .shelves = 400, .bounds = {0, 1, 2, 4, 9, 300}});
  mirror.put_level("zone");
  mirror.put_level("shelf");
  generate.add_nodes();
  REQUIRE(mirror.table().stats().racks > 2 * table::family_racks);
  Examiner examiner(mirror);
  for (int round = 0; round < 12; ++round) {
    CAPTURE(round);
    for (int i = 0; i < 400; ++i) mirror.allocate(generate.container(generate.some_node()));
    for (int i = 0; i < 60; ++i) generate.change();
    for (int i = 0; i < 12; ++i) examiner.examine(generate.request());
  }
  CHECK(examiner.was_telling());
  require_sound(mirror);
}

TEST_CASE("not-self is right for each mix of the ways of counting") {
  Mirror mirror;
  add_racks_of_one(mirror, 600);
  const auto examine_when = [&](Way all, Way own) {
    REQUIRE(way_for(mirror, "") == all);
    REQUIRE(way_for(mirror, "app0") == own);
    examine_ranges(mirror, Space::not_self, {0, 1, 2, reference::no_bound});
  };
  stack(mirror, "app1", 5, 20, 2);
  examine_when(Way::gathered, Way::gathered);
  stack(mirror, "app0", 0, 10);
  examine_when(Way::gathered, Way::gathered);
  stack(mirror, "app0", 100, 590);
  examine_when(Way::census, Way::gathered);
  stack(mirror, "app0", 200, 240);
  examine_when(Way::census, Way::census);
  stack(mirror, "app1", 100, 560);
  examine_when(Way::column, Way::census);

  stack(mirror, "app0", 200, 600);
  REQUIRE(way_for(mirror, "app0", "*") == Way::column);
  reference::Request any = counting("node", Space::not_self, 1, 1);
  any.expression.targets[0].tag = "*";
  CHECK(Examiner(mirror).examine(any) == 460);

  mirror.remove_application("app0");
  stack(mirror, "app0", 0, 110);
  examine_when(Way::column, Way::gathered);
  require_sound(mirror);
}

TEST_CASE("counts are exact on either side of 255") {
  for (const int others : {0, 400}) {
    CAPTURE(others);
    Mirror mirror;
    add_racks_of_one(mirror, 10 + others);
    stack(mirror, "app0", 10, 10 + others);
    for (int i = 0; i < 4; ++i) stack(mirror, "app0", i, i + 1, 254 + i);
    stack(mirror, "app1", 2, 3, 1);
    stack(mirror, "app1", 3, 5, 256);
    REQUIRE(way_for(mirror, "") == Way::column);
    REQUIRE(way_for(mirror, "app0") == Way::census);
    for (const Space space : {Space::self, Space::all, Space::not_self}) {
      examine_ranges(mirror, space, {0, 1, 254, 255, 256, 257, reference::no_bound});
    }
    mirror.remove_application("app1");
    examine_ranges(mirror, Space::all, {0, 255, 256});
    require_sound(mirror);
  }
}

TEST_CASE("a prepared request follows a change of an application's tags") {
  Mirror mirror;
  add_racks_of_one(mirror, 600);
  mirror.put_application("app0", {"prod"});
  stack(mirror, "app0", 0, 250);
  stack(mirror, "app1", 200, 600);
  reference::Request request = counting("node", Space::app_tag, 1, 1);
  request.expression.targets[0].owner = "prod";
  Examiner examiner(mirror);
  const Question question = examiner.prepare(request);
  CHECK(examiner.examine(question) == 250);
  mirror.put_application("app1", {"prod"});
  CHECK(examiner.examine(question) == 550);
  CHECK(examiner.counter().recounts() == 1);
  mirror.put_application("app1", {"batch"});
  CHECK(examiner.examine(question) == 250);
  require_sound(mirror);
}

TEST_CASE("a prepared request follows a tag that appears, vanishes and gives up its column") {
  Mirror mirror;
  add_racks_of_one(mirror, 3);
  Examiner examiner(mirror);
  const Question question = examiner.prepare(counting("node", Space::all, 1, 1));
  CHECK(examiner.examine(question) == 0);

  const auto columns = mirror.table().stats().columns;
  const auto id = mirror.allocate({.app = "app0", .tags = {"a"}, .node = "n0"});
  CHECK(examiner.examine(question) == 1);
  mirror.release(id);
  REQUIRE(mirror.table().stats().columns == columns);
  mirror.allocate({.app = "app0", .tags = {"b"}, .node = "n1"});
  CHECK(examiner.examine(question) == 0);
  stack(mirror, "app0", 1, 3);
  CHECK(examiner.examine(question) == 2);
}

}  // namespace
}  // namespace berth::test::query_test
