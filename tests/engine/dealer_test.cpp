// How threads share one scan.

#include "query/dealer.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <latch>
#include <thread>
#include <vector>

#include "internals.hpp"
#include "site.hpp"

namespace berth::test {
namespace {

using detail::Internals;
using engine::Window;

std::size_t tiles_taken_once(const std::vector<Window>& windows, std::size_t tiles) {
  std::vector<int> takers(tiles);
  for (const Window window : windows) {
    for (std::size_t tile = window.first_tile; tile < window.end_tile(); ++tile) ++takers.at(tile);
  }
  return std::ranges::count(takers, 1);
}

TEST_CASE("a thread that comes alone is dealt every tile, its own first") {
  for (const std::size_t threads : {1, 2, 3, 64}) {
    engine::Dealer dealer(threads);
    for (const std::size_t tiles : {0, 1, 3, 64, 65, 700, 1'954}) {
      CAPTURE(threads);
      CAPTURE(tiles);
      dealer.deal(tiles);
      std::vector<Window> windows;
      dealer.take_all(threads - 1, [&](Window window) { windows.push_back(window); });
      CHECK(tiles_taken_once(windows, tiles) == tiles);
      if (tiles >= 700) CHECK(windows[0].first_tile + 64 >= tiles * (threads - 1) / threads);
      dealer.take_all(0, [](Window) { FAIL("a window is dealt twice"); });
    }
  }
}

TEST_CASE("on two threads, the quicker takes over what the slower has not begun") {
  constexpr std::size_t tiles = 1'024;
  engine::Dealer dealer(2);
  dealer.deal(tiles);
  std::latch slow_has_begun(1);
  std::latch quick_has_ended(1);
  std::vector<Window> of_slow;
  std::jthread slow([&] {
    dealer.take_all(1, [&](Window window) {
      if (of_slow.empty()) slow_has_begun.count_down();
      of_slow.push_back(window);
      quick_has_ended.wait();
    });
  });
  slow_has_begun.wait();
  std::vector<Window> windows;
  dealer.take_all(0, [&](Window window) { windows.push_back(window); });
  quick_has_ended.count_down();
  slow.join();
  REQUIRE(of_slow.size() == 1);
  CHECK(of_slow[0].first_tile == tiles / 2);
  windows.push_back(of_slow[0]);
  CHECK(tiles_taken_once(windows, tiles) == tiles);
}

TEST_CASE("a query on two threads uses the census that its scheduler has") {
  Site site({.max_bytes = 1 << 30});
  for (int i = 0; i < 1'100; ++i) {
    const std::string node = fmt::format("n{}", i);
    site.producer.put_node({.name = node});
    site.producer.allocate(
        {.id = node, .app = i % 10 == 0 ? "b" : "a", .node = node, .tags = {"t"}});
  }
  const auto request = site.scheduler.prepare({.app = "a", .expression = "in,node,t"});
  const table::SharedTable& table = Internals::of(site.table);
  const engine::Plan& plan = Internals::of(request, table).plan();
  engine::Runner two(2, {.batch_work = 0, .scan_work = 0, .scan_tiles = 0});
  engine::Bitmap passing;
  table.read([&](const store::Snapshot& view) {
    SUBCASE("taken when the request was prepared") {
      two.evaluator().reserve(view, plan);
    }
    SUBCASE("taken once a thread has needed one") {
      two.run(view, {&plan, &passing});
      two.run(view, {&plan, &passing});
    }
    two.run(view, {&plan, &passing});
  });
  CHECK(engine::count_bits(passing) == 990);
  CHECK(two.has_used_threads());
  CHECK(two.evaluator().counter().recounts() == 1);
  CHECK(two.evaluator().counter().replays() == 1);
}

}  // namespace
}  // namespace berth::test
