// Tells a table about a small cluster and what runs on it.
//
//   berth create demo && producer demo

#include <berth/berth.hpp>

#include <iostream>

int main(int argc, char** argv) try {
  const auto table = berth::Table::open(argc > 1 ? argv[1] : "demo");
  berth::Producer producer{table};

  // Everyone else sees all six nodes, or none.
  table.batch([&] {
    for (int n = 0; n < 6; ++n) {
      producer.put_node({.name = "node" + std::to_string(n),
                         .rack = "/rack" + std::to_string(n / 2),
                         .labels = {{"disk", n % 2 == 0 ? "ssd" : "hdd"}},
                         .capacity = {{"cpu", 8}, {"memory", "32Gi"}}});
    }
  });

  // A node's agent reports all that it runs. What it does not list is released.
  producer.sync("node0",
                {{.id = "web-1", .app = "shop", .tags = {"web"}, .resources = {{"cpu", 2}}}});

  const berth::Stats stats = table.stats();
  std::cout << stats.nodes << " nodes in " << stats.racks << " racks\n";
} catch (const berth::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
