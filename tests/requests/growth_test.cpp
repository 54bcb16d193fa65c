// How work grows from a size to eight times that size, counted and never timed.

#include <berth/roles.hpp>

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <random>

#include "cluster.hpp"
#include "internals.hpp"
#include "support/counted_blocks.hpp"
#include "support/counted_heap.hpp"

namespace berth::test::requests_growth_test {
namespace {

constexpr int base_size = 50;

struct Work {
  std::uint64_t count = 0;  // of allocations from the heap, unless a case counts something else
  std::uint64_t blocks = 0;
};

Work work_of(const std::function<void()>& action) {
  Work work;
  work.blocks = blocks_entered_by([&] {
    const std::size_t before = heap_allocations;
    action();
    work.count = heap_allocations - before;
  });
  return work;
}

using WorkAtSize = std::function<Work(int)>;

// Work in proportion to the size grows 8 times, and work with its square 64 times.
void check_linear(const WorkAtSize& work_at) {
  const Work little = work_at(base_size);
  const Work much = work_at(8 * base_size);
  REQUIRE(little.count > 0);
  CHECK(much.count <= 12 * little.count);
  CHECK(much.blocks <= 12 * little.blocks);
}

void check_flat(const WorkAtSize& work_at) {
  const Work little = work_at(base_size);
  const Work much = work_at(8 * base_size);
  REQUIRE(little.count > 0);
  CHECK(much.count <= little.count + (little.count / 2));
  // A scan adds only a few blocks for each request, so their bound must be tight to show one.
  // Searches of a tree do grow, but by less than a visit to each request would.
  const std::uint64_t leeway = 7 * base_size * blocks_to_visit_a_record;
  CHECK(much.blocks <= little.blocks + (little.blocks / 20) + leeway);
}

std::string host(int number) {
  return fmt::format("host-{:05}", number);
}

std::string rack_of_host(int number) {
  return fmt::format("/r{}", number / 10);
}

// Racks of ten hosts, with two CPUs each.
struct Racks {
  explicit Racks(int hosts) {
    for (int i = 0; i < hosts; ++i) {
      producer.put_node({.name = host(i),
                         .rack = rack_of_host(i),
                         .labels = {{"name", host(i)}},
                         .capacity = cpus(2)});
    }
  }

  Words nodes_granted(const ScheduleOptions& options) {
    Words nodes;
    for (const Allocation& each : scheduler.schedule(options).items) nodes.push_back(each.node);
    return nodes;
  }

  ScratchTable scratch{CreateOptions{.max_bytes = 1 << 30, .change_log_bytes = 1 << 20}};
  Table table = scratch.table();
  Producer producer{table};
  Scheduler scheduler{table, {.threads = 1, .seed = 1}};
};

Words dump_of(const Table& table) {
  Words lines;
  table.dump([&](std::string_view line) { lines.emplace_back(line); });
  return lines;
}

// Starts as a copy of the primary.
struct Standby {
  explicit Standby(const Table& primary)
      : feed(primary, primary.dump([&](std::string_view line) { apply(line); })) {}

  void apply(std::string_view line) { REQUIRE(operations.apply(line).ok); }

  void catch_up() {
    while (const auto update = feed.next()) {
      for (const std::string& line : update->operations) apply(line);
    }
  }

  ScratchTable scratch{CreateOptions{.max_bytes = 1 << 30}};
  Operations operations{scratch.table(), {.threads = 1}};
  Feed feed;
};

TEST_CASE("building a request a host at a time costs in proportion to its hosts") {
  bool relaxed = true;
  SUBCASE("relaxed") {}
  SUBCASE("strict") {
    relaxed = false;
  }
  check_linear([&](int hosts) {
    Racks site(hosts);
    return work_of([&] {
      for (int i = 0; i < hosts; ++i) {
        site.producer.ask("a", {{.count = i + 1, .relax_locality = relaxed}});
        const Asked asked = site.producer.ask(
            "a", {{.name = rack_of_host(i), .relax_locality = relaxed}, {.name = host(i)}});
        REQUIRE(asked.warnings.empty());
      }
    });
  });
}

TEST_CASE("building a strict request that allows no node costs in proportion to its hosts") {
  check_linear([](int size) {
    Racks site(10);
    site.producer.ask("a", {{.relax_locality = false}});
    return work_of([&] {
      for (int i = 0; i < 4 * size; ++i) {
        REQUIRE(!site.producer.ask("a", {{.name = host(10 + i)}}).warnings.empty());
      }
    });
  });
}

TEST_CASE("a large strict request draws a warning when it loses its last node") {
  Racks site(10);
  site.producer.ask_at("a", {.relax_locality = false}, {host(0)});
  for (int i = 10; i < 200; ++i) site.producer.ask("a", {{.name = host(i)}});
  const ResourceRequest two{.count = 2, .relax_locality = false};
  CHECK(site.producer.ask("a", {two}).warnings.empty());
  CHECK(site.producer.ask("a", {two, {.name = host(0), .count = 0}}).warnings.size() == 1);
}

TEST_CASE_FIXTURE(Cluster, "an ask is judged together with the entries that it leaves stored") {
  const auto warnings = [&](const std::vector<ResourceRequest>& entries) {
    return producer.ask("a", entries).warnings.size();
  };
  const auto strict = [](const char* name, int count) {
    return ResourceRequest{.name = name, .count = count, .relax_locality = false};
  };
  CHECK(warnings({strict("h1", 1), strict("/r1", 1), strict("*", 1)}) == 0);
  CHECK(warnings({strict("*", 2)}) == 0);
  CHECK(warnings({strict("h2", 1), strict("h1", 0)}) == 0);
  CHECK(warnings({strict("*", 3), strict("h2", 0)}) == 1);    // no node
  CHECK(warnings({strict("h1", 1), strict("/r1", 0)}) == 2);  // no node, and no rack entry
  CHECK(warnings({strict("/r1", 1)}) == 0);
  CHECK(warnings({strict("h2", 1), strict("*", 0)}) == 1);  // no `*` entry
}

TEST_CASE("replaying a grant costs the same however much is outstanding") {
  bool one_request = false;
  SUBCASE("in many requests") {}
  SUBCASE("in one request") {
    one_request = true;
  }
  check_flat([&](int entries) {
    Racks site(10);
    std::vector<ResourceRequest> asked = {{.count = 100}};
    for (int i = 0; i < entries; ++i) {
      asked.push_back(one_request ? ResourceRequest{.name = host(100 + i)}
                                  : ResourceRequest{.id = i});
    }
    site.producer.ask("a", asked);
    Standby standby(site.table);
    for (int i = 0; i < 10; ++i) REQUIRE(site.nodes_granted({.limit = 1}).size() == 1);
    const Work work = work_of([&] { standby.catch_up(); });
    CHECK(dump_of(standby.scratch.table()) == dump_of(site.table));
    return work;
  });
}

TEST_CASE_FIXTURE(Cluster, "a quiet ask replies with its warnings and no listing") {
  const Reply reply = Operations(table).apply(
      R"({"op":"ask","app":"a","quiet":true,"requests":[{"name":"/r1","count":1}]})");
  CHECK(reply.line.find("warnings") != std::string::npos);
  CHECK(reply.line.find("outstanding") == std::string::npos);
  CHECK(outstanding() == Counts{{"/r1", 1}});
}

TEST_CASE("a heartbeat costs the same beside any number of requests strictly for other nodes") {
  bool for_racks = false;
  bool were_blocked = false;
  SUBCASE("for hosts") {}
  SUBCASE("for racks") {
    for_racks = true;
  }
  SUBCASE("each in a line of its own") {
    were_blocked = true;
  }
  check_flat([&](int requests) {
    Racks site(10 + requests);
    const ResourceRequest strict{.resources = cpus(2), .relax_locality = false};
    for (int i = 10; i < 10 + requests; ++i) {
      site.producer.ask_at(host(i), strict, for_racks ? Words{} : Words{host(i)},
                           for_racks ? Words{rack_of_host(i)} : Words{});
      if (!were_blocked) continue;
      site.producer.allocate({.id = host(i), .app = "f", .node = host(i), .resources = cpus(2)});
    }
    if (were_blocked) {
      REQUIRE(site.nodes_granted({}).empty());
      for (int i = 10; i < 10 + requests; ++i) site.producer.release(host(i));
    }
    REQUIRE(site.nodes_granted({.node = host(0)}).empty());
    return work_of([&] {
      for (int i = 0; i < 10; ++i) REQUIRE(site.nodes_granted({.node = host(i)}).empty());
      CHECK(site.nodes_granted({.node = host(10)}) == Words{host(10)});
    });
  });
}

TEST_CASE("a heartbeat costs the same however many requests wait strictly for its rack") {
  check_flat([](int requests) {
    Racks site(10);
    for (int i = 0; i < requests; ++i) {
      site.producer.ask_at(host(i), {.resources = cpus(2), .count = 5, .relax_locality = false}, {},
                           {rack_of_host(0)});
    }
    const auto grant_and_release = [&] {
      const auto granted = site.scheduler.schedule({.node = host(0)}).items;
      REQUIRE(granted.size() == 1);
      site.producer.release(granted[0].id);
    };
    for (int i = 0; i < requests; ++i) grant_and_release();  // so that every turn has changed
    return work_of([&] {
      for (int i = 0; i < 10; ++i) grant_and_release();
    });
  });
}

TEST_CASE_FIXTURE(Cluster, "on a heartbeat strict and relaxed requests take turns") {
  const ResourceRequest strict{.count = 2, .relax_locality = false};
  producer.ask_at("a", strict, {"h1"});
  producer.ask("b", {{.count = 2}});
  producer.ask_at("c", strict, {}, {"/r1"});
  producer.ask_at("d", strict, {"h1"}, {"/r1"});
  producer.ask_at("e", strict, {"h2"});
  std::optional<std::size_t> limit;
  SUBCASE("in one call") {}
  SUBCASE("a call each") {
    limit = 1;
  }
  std::string order;
  for (int call = 0; call < 10; ++call) {
    for (const Allocation& each : scheduler.schedule({.node = "h1", .limit = limit}).items) {
      order += each.app;
    }
  }
  CHECK(order == "abcdabcd");
}

TEST_CASE("a chain of gang members costs in proportion to its length, in any order") {
  Request (*link)(int) = nullptr;
  SUBCASE("by tags") {
    link = [](int i) { return Request{.tags = {host(i)}, .expression = "in,rack," + host(i - 1)}; };
  }
  SUBCASE("by selectors that share a label") {
    link = [](int i) {
      return Request{.expression = fmt::format("in,rack,[app=x,step={}]", host(i - 1)),
                     .labels = {{"app", "x"}, {"step", host(i)}}};
    };
  }
  SUBCASE("with an affinity that they all share") {
    link = [](int i) {
      return Request{.tags = {"all", host(i)}, .expression = "in,rack,all:in,rack," + host(i - 1)};
    };
  }
  check_linear([&](int members) {
    Racks site(20);
    std::vector<Member> gang;
    for (int i = members; i > 0; --i) {
      Request request = link(i);
      if (i == 1) request.expression.clear();
      gang.push_back({.request = site.scheduler.prepare(request)});
    }
    REQUIRE(site.scheduler.place(gang, {.dry_run = true}).placed());
    std::ranges::shuffle(gang, std::mt19937(1));
    REQUIRE(site.scheduler.place(gang).placed());
    return Work{.count = detail::Internals::of(site.scheduler).placer.chooser().searches()};
  });
}

TEST_CASE("a new application costs the same beside any number of blocked requests") {
  check_flat([](int size) {
    Racks site(10);
    for (int i = 0; i < 5 * size; ++i) {
      site.producer.ask(host(i), {{.resources = cpus(2), .expression = "disk=ssd"}});
    }
    for (int i = 0; i < 3; ++i) REQUIRE(site.nodes_granted({}).empty());
    const Work work = work_of([&] {
      site.producer.put_application({.id = "new", .tags = {"t"}});
      REQUIRE(site.nodes_granted({}).empty());
    });
    site.producer.put_node({.name = "ssd", .labels = {{"disk", "ssd"}}, .capacity = cpus(2)});
    CHECK(site.nodes_granted({}) == Words{"ssd"});
    return work;
  });
}

// An instance on each host, by a selector that lists them all.
void apply_host_list_role(const Table& table, int hosts) {
  Words names;
  for (int i = 0; i < hosts; ++i) names.push_back('"' + host(i) + '"');
  const std::string listed =
      fmt::format(R"({{"matchExpressions":[{{"key":"name","operator":"In","values":[{}]}}]}})",
                  fmt::join(names, ","));
  Roles(R"({"role":{"selectors":{"all":{"selector":)" + listed + "}}}}").apply(table, "a");
  REQUIRE(table.stats().allocations == hosts);
}

TEST_CASE("a role's host list is stored once, not for each instance") {
  check_linear([](int hosts) {
    const Racks site(hosts);
    const std::uint64_t before = site.table.stats().used_bytes;
    apply_host_list_role(site.table, hosts);
    return Work{.count = site.table.stats().used_bytes - before};
  });
}

TEST_CASE("a role's host list does not cut a watcher off") {
  constexpr int hosts = 400;  // a list for each would fill the change log
  const Racks site(hosts);
  Standby standby(site.table);
  apply_host_list_role(site.table, hosts);
  standby.catch_up();
  CHECK(dump_of(standby.scratch.table()) == dump_of(site.table));
}

}  // namespace
}  // namespace berth::test::requests_growth_test
