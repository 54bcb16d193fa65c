// Scores, the whole ranking, taints and views, held to the reference model.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "examiner.hpp"
#include "generator.hpp"
#include "site.hpp"
#include "support/errors.hpp"

namespace berth::test {
namespace {

using Round = std::function<void(const Mirror&, Generator&, Scheduler&)>;

// On clusters of one tile and of several, with counts that are sparse and paged.
void for_random_clusters(int rounds, const Round& round) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    Mirror mirror;
    const int nodes = seed % 4 == 0 ? 300 : 10;
    Generator generate(
        mirror, seed,
        {.nodes = nodes, .racks = seed == 0 ? 600 : 4, .has_labels = true, .has_taints = true});
    mirror.put_level("zone");
    generate.add_nodes();
    for (int i = 0; i < 2 * nodes; ++i) mirror.allocate(generate.container(generate.some_node()));
    Scheduler scheduler(mirror.table(), {.threads = 1, .seed = seed});
    for (int number = 0; number < (nodes > 10 ? rounds / 4 : rounds); ++number) {
      CAPTURE(number);
      round(mirror, generate, scheduler);
      generate.change();
    }
    require_sound(mirror);
  }
}

// One that many nodes pass.
reference::Request lenient_request(Generator& generate) {
  reference::Request request = generate.request();
  request.expression = {};
  return request;
}

TEST_CASE("taints and every option of a spread pass the nodes that the model passes") {
  int telling = 0;
  for_random_clusters(60, [&](const Mirror& mirror, Generator& generate, Scheduler&) {
    const auto request = generate.one_in(3) ? generate.request() : lenient_request(generate);
    telling += Examiner(mirror).examine(request) > 0 ? 1 : 0;
  });
  CHECK(telling > 100);
}

void require_close(float found, reference::Valued expected) {
  REQUIRE(std::abs(found - expected.value) <= 1e-5 * expected.largest);
}

TEST_CASE("every node gets the model's score, on every instruction set") {
  int scored = 0;
  for_random_clusters(60, [&](const Mirror& mirror, Generator& generate, Scheduler& scheduler) {
    const reference::Request request = lenient_request(generate);
    const reference::Score score = generate.score(false);
    Request asked = to_berth(request);
    asked.score = score.text();
    INFO(request.text(), " score ", asked.score);
    const auto prepared = scheduler.prepare(asked);
    const auto expected = evaluate(mirror.model(), request, score);
    const auto passing = answer(mirror.model(), request);
    on_every_target([&] {
      const TopNodes all = scheduler.top(prepared, SIZE_MAX);
      REQUIRE(listed(all.nodes) == listed(passing));
      REQUIRE(std::ranges::is_sorted(all.scores, std::greater()));
      for (std::size_t i = 0; i < all.nodes.size(); ++i)
        require_close(all.scores[i], expected.at(all.nodes[i]));
      const TopNodes few = scheduler.top(prepared, 3);
      REQUIRE(few.count == passing.size());
      REQUIRE(few.nodes.size() == std::min<std::size_t>(passing.size(), 3));
      REQUIRE(std::equal(few.nodes.begin(), few.nodes.end(), all.nodes.begin()));
    });
    const std::string node = generate.some_node();
    require_close(scheduler.explain(prepared, node).score.at(0).value, expected.at(node));
    scored += passing.empty() ? 0 : 1;
  });
  CHECK(scored > 100);
}

using Merits = std::map<std::string, std::vector<double>>;

// Each node's keys as the manual lists them, but for the strategy.
Merits merits_for(const reference::Cluster& model, const reference::Request& request,
                  const reference::Score& weights, const reference::Score& score) {
  const auto preferred = evaluate(model, request, weights);
  const auto scored = evaluate(model, request, score);
  std::vector<reference::Numbers> spreads;
  for (const auto& spread : request.spreads) {
    if (spread.soft) spreads.push_back(counts_for(model, request, spread));
  }
  Merits merits;
  for (const auto& [name, node] : model.nodes) {
    double has_domains = 1;
    double crowding = 0;
    for (reference::Numbers& counts : spreads) {
      if (!counts.contains(name)) has_domains = 0;
      crowding += counts[name];
    }
    merits[name] = {preferred.at(name).value,
                    node.partition.empty() ? 1.0 : 0.0,
                    -1.0 * untolerated_taints(node, request, {"PreferNoSchedule"}),
                    has_domains,
                    -crowding,
                    scored.at(name).value};
  }
  return merits;
}

// Returns their sum, as a score.
reference::Score add_preferences(Generator& generate, Request& asked) {
  reference::Score weights{.function = "+", .parts = {{}, {}}};
  while (generate.one_in(2)) {
    const reference::Expression liked = generate.expression(0);
    const int weight = generate.pick(std::vector{1, -1, 3, 65'535, 65'536, INT32_MAX, INT32_MIN});
    asked.prefer.push_back({.expression = liked.text(), .weight = weight});
    weights.parts.push_back(
        {.function = "*",
         .parts = {{.function = "holds", .expression = liked}, {.number = 1.0 * weight}}});
  }
  return weights;
}

std::string best_nodes(engine::Runner& runner, Scheduler& scheduler,
                       const PreparedRequest& request) {
  const table::SharedTable& table = Internals::of(Internals::of(scheduler).table);
  return table.read([&](const store::Snapshot& view) {
    const engine::Query& query = Internals::of(request, Internals::of(scheduler));
    engine::Binding binding;
    engine::Bitmap slots;
    runner.evaluator().bind(binding, view, query.plan());
    engine::Ranker(runner).find_best(binding, {query.ranking().keys, query.request().resources},
                                     slots);
    std::vector<std::string> names;
    engine::for_each_bit(slots, [&](table::Slot slot) {
      names.push_back(key_of(view, table::node_at(view, slot)));
    });
    return listed(names);
  });
}

TEST_CASE("the ranking leaves exactly the model's best nodes, on one thread and on two") {
  int decided = 0;
  for_random_clusters(80, [&](const Mirror& mirror, Generator& generate, Scheduler& scheduler) {
    const reference::Request request = lenient_request(generate);
    const reference::Score score =
        generate.one_in(3) ? reference::Score{} : generate.score(true, 2);
    Request asked = to_berth(request);
    if (!score.function.empty()) asked.score = score.text();
    const Merits merits =
        merits_for(mirror.model(), request, add_preferences(generate, asked), score);
    INFO(request.text(), " score ", asked.score);
    auto best = answer(mirror.model(), request);
    if (best.empty()) return;
    const auto most =
        merits.at(std::ranges::max(best, {}, [&](const auto& node) { return merits.at(node); }));
    decided +=
        std::erase_if(best, [&](const auto& node) { return merits.at(node) < most; }) > 0 ? 1 : 0;

    const auto prepared = scheduler.prepare(asked);
    engine::Runner one(1);
    engine::Runner two(2, {.batch_work = 0, .scan_work = 0, .scan_tiles = 0});
    REQUIRE(best_nodes(one, scheduler, prepared) == listed(best));
    REQUIRE(best_nodes(two, scheduler, prepared) == listed(best));
    REQUIRE(two.has_used_threads() ==
            !Internals::of(prepared, Internals::of(scheduler)).ranking().keys.empty());
    const Outcome outcome = scheduler.place(prepared, 1, {.dry_run = true});
    REQUIRE(merits.at(outcome.allocations.at(0).node) == most);
  });
  CHECK(decided > 100);
}

TEST_CASE("the best nodes are found however many of a tile pass") {
  constexpr int nodes = 400;
  const auto name_of = [](int i) { return fmt::format("n{:03}", i); };
  const auto cpu_of = [](int i) { return 1 + (i * 37 % 23); };
  const Mirror mirror;
  for (int i = 0; i < nodes; ++i) {
    Producer(mirror.table())
        .put_node({.name = name_of(i),
                   .labels = {{"number", std::to_string(i + 1)}, {"third", std::to_string(i % 3)}},
                   .capacity = {{"cpu", cpu_of(i)}}});
  }
  Scheduler scheduler(mirror.table(), {.threads = 1});
  engine::Runner runner(1);
  for (const int passing : {1, 63, 64, 65, 127, 128, 129, nodes}) {
    CAPTURE(passing);
    std::map<int, std::vector<std::string>> by_score;
    for (int i = nodes - passing; i < nodes; ++i) {
      by_score[(2 * cpu_of(i)) + (i % 3 == 0 ? 5 : 0)].push_back(name_of(i));
    }
    const auto prepared =
        scheduler.prepare({.selector = fmt::format("number>{}", nodes - passing),
                           .score = "free(cpu) + capacity(cpu) + 5 * holds(third=0)"});
    on_every_target([&] {
      CHECK(best_nodes(runner, scheduler, prepared) == listed(by_score.rbegin()->second));
    });
  }
}

TEST_CASE("a view's columns are the model's, and those of the view by records") {
  Columns columns;  // the same for every table, so that a stale name would show
  std::size_t rows = 0;
  for_random_clusters(40, [&](const Mirror& mirror, Generator& generate, Scheduler& scheduler) {
    const reference::Request request = lenient_request(generate);
    const reference::Target target = generate.target();
    const auto scope = generate.pick(std::vector<std::string>{"node", "rack", "zone"});
    const auto prepared = scheduler.prepare(to_berth(request));
    scheduler.view_columns(prepared, {{scope, target.text()}}, columns);

    auto counts = counts_for(mirror.model(), request, scope, target);
    const auto free = free_amounts(mirror.model(), "cpu");
    std::vector<std::string> names;
    for (std::size_t row = 0; row < columns.size(); ++row, ++rows) {
      const std::string& name = names.emplace_back(columns.node(row));
      reference::Amounts capacity = mirror.model().nodes.at(name).capacity;
      REQUIRE(columns.free("cpu")[row] == free.at(name));
      REQUIRE(columns.capacity("cpu")[row] == capacity["cpu"]);
      REQUIRE(columns.counts(0)[row] == counts[name]);
    }
    REQUIRE(listed(names) == listed(answer(mirror.model(), request)));
  });
  CHECK(rows > 1000);
  CHECK(code_of([&] { (void)columns.free("absent"); }) == ErrorCode::not_found);
  CHECK(code_of([&] { (void)columns.node(columns.size()); }) == ErrorCode::not_found);
  CHECK(code_of([&] { (void)Columns().counts(0); }) == ErrorCode::not_found);
}

float score_of(Site& site, const std::string& score, const Resources& needs = {}) {
  return site.scheduler.top(site.scheduler.prepare({.resources = needs, .score = score}), 1)
      .scores.at(0);
}

TEST_CASE("equal amounts cancel exactly, so dividing by their difference gives zero") {
  for (const char* amount : {"300m", "7", "1001m", "131900001Ki", "8Ti"}) {
    CAPTURE(amount);
    Site site;
    site.add_rack("/r", {"n"}, {{"x", amount}});
    on_every_target([&] {
      CHECK(score_of(site, "1 / (free(x) - need(x))", {{"x", amount}}) == 0);
      CHECK(score_of(site, "1 / (3 * (capacity(x) - need(x)))", {{"x", amount}}) == 0);
      CHECK(score_of(site, "1 / (capacity(x) - free(x))") == 0);
    });
  }
}

TEST_CASE_FIXTURE(Site, "highest and lowest see only the nodes that pass, and that have room") {
  for (const std::int64_t cpu : {1, 2, 4, 8}) {
    producer.put_node(
        {.name = std::to_string(cpu), .capacity = {{"cpu", cpu}}, .schedulable = cpu != 8});
  }
  CHECK(score_of(*this, "highest(free(cpu))") == 4);
  CHECK(score_of(*this, "lowest(free(cpu))", {{"cpu", 2}}) == 2);
  CHECK(score_of(*this, "floor(highest(free(cpu) / lowest(free(cpu) + 2)) + 0.5)") == 1);
  const Request snug{.resources = {{"cpu", 2}},
                     .score = "-abs(free(cpu) - lowest(free(cpu)) - 1.2)"};
  CHECK(nodes_of(place(snug)) == "4");
}

TEST_CASE("a score too large for a float saturates, and the node is still taken") {
  Site site;
  site.add_rack("/r", {"n"}, {{"x", "1Ti"}});
  const std::string huge = "free(x) * free(x) * free(x) * free(x)";
  CHECK(score_of(site, huge) == std::numeric_limits<float>::max());
  CHECK(score_of(site, fmt::format("{0} - {0}", huge)) == 0);
  CHECK(site.place({.score = "-" + huge}).placed());
}

TEST_CASE("a count past what a byte holds is exact") {
  Site site;
  for (int i = 0; i < 300; ++i) {
    site.add_rack("/r", {std::to_string(i).c_str()});
    site.run(fmt::format("one-{}", i), "t", std::to_string(i));
  }
  for (int i = 0; i < 400; ++i) site.run(fmt::format("more-{}", i), "t", "7");
  CHECK(score_of(site, "count(node,all/t)") == 401);
  CHECK(score_of(site, "count(rack,all/[t,!u])") == 700);
}

}  // namespace
}  // namespace berth::test
