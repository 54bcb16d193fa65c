// The narrow test at a commit, held to the whole plan.

#include "commit.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "examiner.hpp"
#include "generator.hpp"
#include "site.hpp"

namespace berth::test::recheck_test {
namespace {

// How often each kind of test was reached, for requests that count containers.
struct Reached {
  int narrow_passes = 0;
  int narrow_refusals = 0;
  int full_refusals = 0;
};

// Every node that passes before `change` is tested after it, in both ways.
void compare_across(Scheduler& scheduler, const Request& request,
                    const std::function<void()>& change, Reached& reached) {
  auto& state = Internals::of(scheduler);
  table::SharedTable& table = Internals::of(state.table);
  engine::Evaluator& evaluator = state.runner.evaluator();
  const PreparedRequest prepared = scheduler.prepare(request);
  engine::Query& query = Internals::of(prepared, state);
  const auto basis = table.read([&](const store::Snapshot& view) {
    evaluator.bind(state.binding, view, query.plan());
    evaluator.scan(state.binding, state.slots);
    return engine::Basis::of(view, query);
  });
  const bool counts = has_term(query.tree(), constraint::counts_containers);
  change();
  table.write([&](store::Transaction& now) {
    engine::for_each_bit(state.slots, [&](table::Slot slot) {
      const std::uint64_t narrow_before = engine::narrow_rechecks;
      const bool passes = engine::recheck(evaluator, now, query, slot, basis);
      REQUIRE(passes == evaluator.holds(now, query.plan(), slot));
      if (!counts) return;
      if (engine::narrow_rechecks != narrow_before) {
        ++(passes ? reached.narrow_passes : reached.narrow_refusals);
      } else if (!passes) {
        ++reached.full_refusals;
      }
    });
  });
}

TEST_CASE("after any changes, the test at a commit agrees with the whole plan") {
  Reached reached;
  for (unsigned seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    Vocabulary words{.nodes = 20, .has_labels = seed % 2 == 0, .has_taints = seed % 3 == 0};
    // Terms that share a page share its stamp, so there must be several pages of them.
    for (int tag = 0; tag < 40; ++tag) words.tags.push_back("t" + std::to_string(tag));
    Mirror mirror;
    Generator generate(mirror, seed, words);
    mirror.put_level("zone");
    generate.add_nodes();
    Scheduler scheduler(mirror.table(), {.threads = 1});
    const auto allocate = [&] {
      reference::Container container = generate.container(generate.some_node());
      container.tags = {generate.pick(words.tags)};
      mirror.allocate(container);
    };
    for (int i = 0; i < 60; ++i) allocate();
    for (int round = 0; round < 400; ++round) {
      const auto change = [&] { generate.one_in(4) ? allocate() : generate.change(); };
      compare_across(scheduler, to_berth(generate.request()), change, reached);
    }
  }
  CHECK(reached.narrow_passes > 100);
  CHECK(reached.full_refusals > 20);
}

// The term `db` has a page to itself, since many others are made before it and after it.
struct Apart : Site {
  Apart() {
    add_rack("/r", {"a", "b", "c"}, {{"cpu", 1}});
    for (int i = 0; i < 40; ++i) {
      const std::string tag = i == 20 ? "db" : fmt::format("t{}", i);
      producer.allocate({.id = tag, .app = "other", .node = "c", .tags = {tag}});
    }
  }

  Reached across(const Allocation& newcomer, const char* expression = "notin,node,all/db") {
    Reached reached;
    compare_across(
        scheduler, ask("x", expression, {{"cpu", 1}}), [&] { producer.allocate(newcomer); },
        reached);
    return reached;
  }
};

TEST_CASE_FIXTURE(Apart, "a container that the request does not count costs only a test of room") {
  const Reached reached =
      across({.id = "new", .app = "other", .node = "a", .resources = {{"cpu", 1}}});
  CHECK(reached.narrow_refusals == 1);
  CHECK(reached.narrow_passes == 1);
}

TEST_CASE_FIXTURE(Apart, "a container that the request counts calls for the whole plan") {
  CHECK(across({.id = "new", .app = "other", .node = "a", .tags = {"db"}}).full_refusals == 1);
}

TEST_CASE_FIXTURE(Apart, "a term that is first made in fresh memory calls for the whole plan") {
  const std::string tag(200, 'n');
  const Allocation first{.id = "new", .app = "other", .node = "a", .tags = {tag}};
  CHECK(across(first, ("notin,node,all/" + tag).c_str()).full_refusals == 1);
}

}  // namespace
}  // namespace berth::test::recheck_test
