#include "cluster.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

namespace berth::perf {
namespace {

constexpr std::size_t zones = 8;
constexpr std::size_t teams = 4;

std::size_t containers_per_node(std::size_t nodes) {
  return nodes < 1'000'000 ? 20 : 2;
}

void add_zones_and_teams(Producer& producer) {
  producer.put_level({.name = "zone", .label = "zone"});
  for (std::size_t app = 0; app < app_count; ++app) {
    producer.put_application({.id = app_name(app), .tags = {fmt::format("team{}", app % teams)}});
  }
}

void crowd(const Table& table) {
  Producer producer(table);
  std::mt19937_64 random(3);
  for (const NodeState& state : table.nodes().items) {
    if (random() % 100 >= 95) continue;
    producer.allocate({.id = "filler-" + state.node.name,
                       .app = "filler",
                       .node = state.node.name,
                       .resources = {{"cpu", state.free.at("cpu")}}});
  }
}

}  // namespace

std::string node_name(std::size_t number) {
  return fmt::format("node-{:07}", number);
}

std::string app_name(std::size_t number) {
  return fmt::format("app-{:03}", number % app_count);
}

std::string tag_name(std::size_t number) {
  return fmt::format("t{}", number % tag_count);
}

void for_each_node(std::size_t nodes, const std::function<void(const Node&)>& visit) {
  std::vector<std::size_t> order(nodes);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64(1));
  for (const std::size_t number : order) {
    visit({.name = node_name(number),
           .rack = fmt::format("/rack-{}", number / rack_size),
           .labels = {{"zone", fmt::format("z{}", number / rack_size % zones)}},
           .capacity = {{"cpu", 64}, {"memory", "256Gi"}}});
  }
}

void for_each_container(std::size_t nodes, const std::function<void(const Allocation&)>& visit) {
  const std::vector<Resources> sizes = {{{"cpu", "500m"}, {"memory", "1Gi"}},
                                        {{"cpu", 1}, {"memory", "4Gi"}},
                                        {{"cpu", 2}, {"memory", "6Gi"}}};
  std::mt19937_64 random(2);
  for (std::size_t number = 0; number < nodes * containers_per_node(nodes); ++number) {
    visit({.id = fmt::format("c-{:08}", number),
           .app = app_name(random()),
           .node = node_name(number / containers_per_node(nodes)),
           .tags = {tag_name(random())},
           .resources = sizes[random() % sizes.size()]});
  }
}

void fill(const Table& table, std::size_t nodes, Variant variant) {
  Producer producer(table);
  if (variant == Variant::zoned || variant == Variant::full) add_zones_and_teams(producer);
  for_each_node(nodes, [&](const Node& node) { producer.put_node(node); });
  for_each_container(nodes, [&](const Allocation& container) { producer.allocate(container); });
  if (variant == Variant::crowded) crowd(table);
}

Table anonymous_table() {
  const std::string name = fmt::format("berth-perf-{}", ::getpid());
  Table table = Table::create(name);
  Table::destroy(name);
  return table;
}

const Table& cluster(std::size_t nodes, Variant variant) {
  static std::map<std::pair<std::size_t, Variant>, Table> built;
  const std::pair key(nodes, variant);
  if (!built.contains(key))
    fill(built.emplace(key, anonymous_table()).first->second, nodes, variant);
  return built.at(key);
}

double bytes_each(std::size_t nodes, const std::function<void(Producer&)>& allocate) {
  const Table table = anonymous_table();
  Producer producer(table);
  for_each_node(nodes, [&](const Node& node) { producer.put_node(node); });
  const Stats before = table.stats();
  allocate(producer);
  const Stats after = table.stats();
  return static_cast<double>(after.reserved_bytes - before.reserved_bytes) /
         static_cast<double>(after.allocations);
}

std::vector<Request> rotating_requests(const char* pattern, const std::string& space) {
  std::vector<Request> requests;
  requests.reserve(tag_count);
  for (std::size_t i = 0; i < tag_count; ++i) {
    const std::size_t first = first_tag(i);
    requests.push_back(
        {.app = app_name(i),
         .expression = fmt::format(fmt::runtime(pattern), space, tag_name(first),
                                   tag_name(first + 1), tag_name(first + 2), tag_name(first + 3))});
  }
  return requests;
}

std::vector<Request> placing_requests(Strategy strategy) {
  std::vector<Request> requests;
  requests.reserve(tag_count);
  for (std::size_t i = 0; i < tag_count; ++i) {
    requests.push_back({.app = app_name(i),
                        .tags = {tag_name(i)},
                        .expression = "notin,node,all/" + tag_name(i),
                        .resources = {{"cpu", 2}, {"memory", "4Gi"}},
                        .strategy = strategy});
  }
  return requests;
}

Request viewing_request() {
  return {.resources = {{"cpu", 2}, {"memory", "4Gi"}}};
}

std::vector<Count> viewed_counts(std::size_t turn) {
  return {{.scope = "rack", .tag = "all/" + tag_name(turn)}};
}

std::vector<PreparedRequest> prepare_all(Scheduler& scheduler,
                                         const std::vector<Request>& requests) {
  std::vector<PreparedRequest> prepared;
  prepared.reserve(requests.size());
  for (const Request& request : requests) prepared.push_back(scheduler.prepare(request));
  return prepared;
}

std::vector<Allocation> new_containers(std::size_t count, std::size_t nodes,
                                       const std::string& prefix) {
  std::mt19937_64 random(std::hash<std::string>()(prefix));
  std::vector<Allocation> containers;
  containers.reserve(count);
  for (std::size_t number = 0; number < count; ++number) {
    containers.push_back({.id = fmt::format("{}-{:08}", prefix, number),
                          .app = app_name(random()),
                          .node = node_name(random() % nodes),
                          .tags = {tag_name(random())}});
  }
  return containers;
}

std::vector<Allocation> new_replicas(std::size_t count, std::size_t nodes) {
  auto containers = new_containers(count, nodes, "replica");
  for (std::size_t number = 0; number < count; ++number) {
    const std::size_t service = number * 7 % app_count;
    Allocation& container = containers[number];
    container.app = app_name(service);
    container.tags = {fmt::format("service-{}", service),
                      "managed",
                      "linux",
                      fmt::format("env-{}", service % 3),
                      fmt::format("tier-{}", service % 4),
                      fmt::format("team-{}", service % 20),
                      fmt::format("version-{}", service % 50),
                      tag_name(service)};
    container.expression = "notin,node,all/" + container.tags[0];
    container.guard = true;
  }
  return containers;
}

std::vector<Allocation> new_singletons(std::size_t count, std::size_t nodes) {
  auto containers = new_replicas(count, nodes);
  for (std::size_t number = 0; number < count; ++number) {
    Allocation& container = containers[number];
    container.tags.insert(container.tags.end(),
                          {container.id, fmt::format("shard-{}", number % 9)});
    container.expression.clear();
    container.guard = false;
  }
  return containers;
}

Turnover::Turnover(const Table& table, Strategy strategy)
    : producer_(table),
      scheduler_(table, {.threads = 1}),
      requests_(prepare_all(scheduler_, placing_requests(strategy))) {
  while (next_ < running_.size()) step();
}

Turnover::~Turnover() {
  for (const auto& id : running_) producer_.release(id);
}

std::uint32_t Turnover::step() {
  Outcome outcome = scheduler_.place(requests_[next_ % requests_.size()]);
  std::string& id = running_[next_++ % running_.size()];
  producer_.release(id);
  id = std::move(outcome.allocations.at(0).id);
  return outcome.conflicts;
}

}  // namespace berth::perf
