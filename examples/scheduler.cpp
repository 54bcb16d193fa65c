// A scheduler with its own scoring. It wants six cpus, and sleeps until some node has them.
//
//   scheduler demo

#include <berth/berth.hpp>

#include <algorithm>
#include <iostream>

int main(int argc, char** argv) try {
  const auto table = berth::Table::open(argc > 1 ? argv[1] : "demo");
  berth::Scheduler scheduler{table};
  const auto request = scheduler.prepare({.app = "reports", .resources = {{"cpu", 6}}});

  berth::Columns view;
  for (;;) {
    scheduler.view_columns(request, {{.scope = "rack", .tag = "all/web"}}, view);
    if (view.size() == 0) {
      std::cout << "waiting for room\n" << std::flush;
      table.wait(view.version(), std::chrono::minutes(1));
      continue;
    }
    // It takes a node in the rack with the fewest `web` containers. The choice is checked again as
    // it is committed: if another scheduler was faster, it looks again.
    const auto web = view.counts(0);
    const std::string best = view.node(std::ranges::min_element(web) - web.begin());
    if (scheduler.place({{.request = request, .node = best}}).placed()) {
      std::cout << "placed on " << best << '\n';
      return 0;
    }
  }
} catch (const berth::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
