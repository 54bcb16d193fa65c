// A scheduler with its own scoring. It wants six cpus, and sleeps until some node has them.
//
//   scheduler demo

#include <berth/berth.hpp>

#include <algorithm>
#include <iostream>

namespace {

// A rack with few `web` containers first; then a fast disk.
double score(const berth::NodeState& state) {
  const auto disk = state.node.labels.find("disk");
  const bool fast = disk != state.node.labels.end() && disk->second == "ssd";
  return (fast ? 0.5 : 0) - static_cast<double>(state.counts[0]);
}

}  // namespace

int main(int argc, char** argv) try {
  const auto table = berth::Table::open(argc > 1 ? argv[1] : "demo");
  berth::Scheduler scheduler{table};
  const auto request = scheduler.prepare({.app = "reports", .resources = {{"cpu", 6}}});

  for (;;) {
    const auto [version, nodes] = scheduler.view(request, {{.scope = "rack", .tag = "all/web"}});
    if (nodes.empty()) {
      std::cout << "waiting for room\n" << std::flush;
      table.wait(version, std::chrono::minutes(1));
      continue;
    }
    // The choice is checked again as it is committed. If another scheduler was faster, look again.
    const std::string& best = std::ranges::max_element(nodes, {}, score)->node.name;
    if (scheduler.place({{.request = request, .node = best}}).placed()) {
      std::cout << "placed on " << best << '\n';
      return 0;
    }
  }
} catch (const berth::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
