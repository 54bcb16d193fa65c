// Holds every way of answering a query to the reference model.

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <hwy/targets.h>

#include <algorithm>

#include "generator.hpp"
#include "internals.hpp"
#include "table/cells.hpp"
#include "table/columns.hpp"
#include "table/jobs.hpp"
#include "table/topology.hpp"

namespace berth::test {
namespace {

using detail::Internals;
using reference::Expression;
using Kind = Expression::Kind;
using Space = reference::Target::Space;
using Rejections = std::multiset<std::pair<int, std::uint64_t>>;  // the level and the nodes

template <class Work>
void on_every_target(const Work& work) {
  static const auto targets = hwy::SupportedAndGeneratedTargets();
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } const restore;
  for (const auto target : targets) {
    hwy::SetSupportedTargetsForTest(target);
    const std::string name = hwy::TargetName(target);
    CAPTURE(name);
    REQUIRE(instruction_set() == name);
    work();
  }
}

struct Question {
  reference::Request request;
  PreparedRequest prepared;
};

class Examiner {
 public:
  explicit Examiner(const Mirror& mirror) : mirror_(mirror) {}

  Question prepare(const reference::Request& request) {
    return {request, scheduler_.prepare(to_berth(request))};
  }

  // Returns how many nodes pass.
  std::size_t examine(const Question& question) {
    INFO(question.request.text());
    const auto expected = reference::answer(mirror_.model(), question.request);
    scheduler_.query(question.prepared, nodes_);
    auto names = nodes_.names();
    std::ranges::sort(names);
    REQUIRE(nodes_.size() == expected.size());
    REQUIRE(names == expected);
    compare_other_paths(question.prepared, Internals::of(nodes_).slots);
    compare_explanation(question);
    ++asked_;
    telling_ += !expected.empty() && expected.size() < mirror_.model().nodes.size() ? 1 : 0;
    return expected.size();
  }

  std::size_t examine(const reference::Request& request) { return examine(prepare(request)); }

  // Answers of no node or of every node would show little.
  [[nodiscard]] bool was_telling() const { return telling_ * 4 >= asked_; }
  [[nodiscard]] bool has_used_threads() const { return threaded_.has_used_threads(); }

 private:
  void compare_other_paths(const PreparedRequest& request, const engine::Bitmap& expected) {
    const table::SharedTable& table = Internals::of(mirror_.table());
    const engine::Plan& plan = Internals::of(request, table).plan();
    table.read([&](const store::Snapshot& view) {
      on_every_target([&] {
        // Stale bits show a word that no kernel wrote.
        std::vector<engine::Bitmap> bits(4, engine::Bitmap(expected.size(), 0x5555'5555'5555'5555));
        serial_.run(view, {&plan, bits.data()});
        threaded_.run(view, {&plan, &bits[1]});
        threaded_.run(view, std::vector<engine::Task>{{&plan, &bits[2]}, {&plan, &bits[3]}});
        for (const engine::Bitmap& each : bits) REQUIRE(each == expected);
        REQUIRE(engine::count_bits(expected) == nodes_.size());
      });
      REQUIRE(one_by_one(view, plan) == expected);
    });
  }

  // A placement also tries the vacant slot next to a node.
  engine::Bitmap one_by_one(const store::Snapshot& view, const engine::Plan& plan) {
    engine::Binding binding;
    serial_.evaluator().bind(binding, view, plan);
    const engine::Bitmap present = engine::present_nodes(view);
    engine::Bitmap bits(present.size());
    const auto judge = [&](table::Slot slot) {
      if (serial_.evaluator().holds(binding, slot)) bits.at(slot / 64) |= 1ULL << (slot % 64);
    };
    engine::for_each_bit(present, [&](table::Slot slot) {
      judge(slot);
      if (!engine::has_bit(present, slot + 1)) judge(slot + 1);
    });
    return bits;
  }

  void compare_explanation(const Question& question) {
    const auto& nodes = mirror_.model().nodes;
    if (nodes.empty()) return;
    const std::size_t place = asked_ % nodes.size();
    Rejections expected;
    int expected_objections = 0;
    for (const auto& rule : reference::rules_for(mirror_.model(), question.request)) {
      const auto rejected = std::count(rule.verdicts.begin(), rule.verdicts.end(), false);
      if (rule.written || rejected != 0) expected.emplace(static_cast<int>(rule.level), rejected);
      expected_objections += rule.verdicts[place] ? 0 : 1;
    }

    const std::string& node = std::next(nodes.begin(), static_cast<int>(place))->first;
    const Explanation explanation = scheduler_.explain(question.prepared, node);
    Rejections seen;
    int objections = 0;
    for (const Reason& reason : explanation.reasons) {
      seen.emplace(static_cast<int>(reason.level), reason.rejected);
      objections += reason.on_node.value().holds ? 0 : 1;
    }
    INFO(explanation);
    REQUIRE(explanation.total == nodes.size());
    REQUIRE(explanation.count == nodes_.size());
    REQUIRE(seen == expected);
    REQUIRE(objections == expected_objections);
    REQUIRE(scheduler_.objections(question.prepared, {&node, 1})[0].has_value() ==
            (objections > 0));
  }

  const Mirror& mirror_;
  Scheduler scheduler_{mirror_.table(), {.threads = 1}};
  engine::Runner serial_{1};
  engine::Runner threaded_{2, {.batch_work = 0, .scan_work = 0, .scan_tiles = 0}};
  NodeSet nodes_;
  std::size_t asked_ = 0;
  std::size_t telling_ = 0;
};

void require_sound(const Mirror& mirror) {
  for (const auto& problem : mirror.table().check().problems) FAIL(problem);
  REQUIRE(mirror.table().stats().nodes == mirror.model().nodes.size());
  REQUIRE(mirror.table().stats().allocations == mirror.model().containers.size());
}

void compare_violations(const Mirror& mirror) {
  reference::Names violating;
  for (const auto& each : mirror.table().allocations({.violating = true}).items) {
    violating.insert(each.id);
  }
  for (const auto& entry : mirror.model().containers) {
    INFO(entry.second.text());
    REQUIRE(violating.contains(entry.first) == is_violating(mirror.model(), entry.first));
  }
}

std::size_t tiles_of(const Mirror& mirror) {
  return Internals::of(mirror.table()).read(table::tile_count);
}

bool is_paged(const Mirror& mirror, const std::string& app, table::Scope scope) {
  const auto kind = app.empty() ? table::ColumnKind::all_tag : table::ColumnKind::app_tag;
  return Internals::of(mirror.table()).read([&](const store::Snapshot& view) {
    const auto column = table::column_index().find(view, table::column_key(kind, app, "a"));
    return column && table::is_paged(view.get(column[&table::Column::cells][scope]));
  });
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
  for (unsigned seed = 0; seed < 60; ++seed) {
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

TEST_CASE("a large cluster whose racks were joined in shuffled order, through a random history") {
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

TEST_CASE("not-self is right for each mix of sparse and paged columns") {
  Mirror mirror;
  add_racks_of_one(mirror, 600);
  const auto examine_when = [&](bool all_paged, bool own_paged) {
    for (const table::Scope scope : {table::node_scope, table::rack_scope}) {
      REQUIRE(is_paged(mirror, "", scope) == all_paged);
      REQUIRE(is_paged(mirror, "app0", scope) == own_paged);
    }
    examine_ranges(mirror, Space::not_self, {0, 1, 2, reference::no_bound});
  };
  stack(mirror, "app1", 5, 20, 2);
  examine_when(false, false);
  stack(mirror, "app0", 0, 10);
  examine_when(false, false);
  stack(mirror, "app1", 100, 560);
  examine_when(true, false);
  stack(mirror, "app0", 200, 600);
  examine_when(true, true);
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
    REQUIRE(is_paged(mirror, "app0", table::node_scope) == (others > 0));
    for (const Space space : {Space::self, Space::all, Space::not_self}) {
      examine_ranges(mirror, space, {0, 1, 254, 255, 256, 257, reference::no_bound});
    }
    mirror.remove_application("app1");
    examine_ranges(mirror, Space::all, {0, 255, 256});
    require_sound(mirror);
  }
}

TEST_CASE("at each step of a change of an application's tags, the old or the new are in force") {
  Mirror mirror;
  add_racks_of_one(mirror, 600);
  mirror.put_application("app0", {"prod"});
  stack(mirror, "app0", 0, 250);
  stack(mirror, "app1", 200, 600);
  engine::Query query({.expression = "cardinality,node,app-tag/prod/a,1,1"});
  engine::Runner runner(1);
  const auto answers_while_tagging = [&](const std::vector<std::string>& tags) {
    std::vector<std::size_t> answers;
    std::size_t part_way = 0;
    Internals::of(mirror.table()).write([&](store::Transaction& transaction) {
      table::start_declaring_app(transaction, {.id = "app1", .tags = tags});
      for (engine::Bitmap bits;; table::advance_job(transaction)) {
        query.refresh(transaction);
        runner.run(transaction, {&query.plan(), &bits});
        const std::size_t count = engine::count_bits(bits);
        if (answers.empty() || answers.back() != count) answers.push_back(count);
        part_way += table::is_retagging(transaction) ? 1 : 0;
        if (!table::has_job(transaction)) return;
      }
    });
    REQUIRE(part_way > 1);
    return answers;
  };
  CHECK(answers_while_tagging({"prod"}) == std::vector<std::size_t>{250, 550});
  CHECK(answers_while_tagging({"batch"}) == std::vector<std::size_t>{550, 250});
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
}  // namespace berth::test
