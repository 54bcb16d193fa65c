#include <set>
#include <unordered_set>

#include "cluster.hpp"

namespace berth::test {
namespace {

TEST_CASE("a resource request has Hadoop's defaults") {
  const ResourceRequest request;
  CHECK(request.name == "*");
  CHECK(request.relax_locality);
  CHECK(request.id == -1);
  CHECK(request.execution_type == ExecutionType::guaranteed);
}

TEST_CASE("resource requests are ordered as Hadoop orders them") {
  const auto size = [](int memory, int cpu) { return Resources{{"memory", memory}, {"cpu", cpu}}; };
  const std::vector<ResourceRequest> rising{
      {.priority = 9, .name = "z"},
      {.name = "a", .resources = size(1, 9), .count = 9},
      {.name = "a", .resources = size(2, 1), .count = 9},
      {.name = "a", .resources = size(2, 2), .count = 1, .id = 9},
      {.name = "a", .resources = size(2, 2), .count = 2, .id = 1},
      {.name = "a", .resources = size(2, 2), .count = 2, .id = 2},
      {.name = "a", .resources = {{"memory", 2}, {"cpu", 2}, {"gpu", 1}}},
      {.name = "a", .execution_type = ExecutionType::opportunistic},
      {.name = "b"}};
  for (std::size_t i = 0; i < rising.size(); ++i) {
    for (std::size_t j = 0; j < rising.size(); ++j) CHECK((rising[i] < rising[j]) == (i < j));
  }
}

TEST_CASE("an ordered set keeps the resource requests that differ") {
  const std::set<ResourceRequest> set{ResourceRequest{},
                                      ResourceRequest{},
                                      {.resources = {{"cpu", 0}}},
                                      {.relax_locality = false},
                                      {.partition = ""},
                                      {.locality_wait = std::chrono::seconds(1)},
                                      {.tags = {"a"}},
                                      {.expression = "in,node,a"}};
  CHECK(set.size() == 7);
}

TEST_CASE("equality and hashing tell resource requests apart") {
  const std::unordered_set<ResourceRequest> set{
      ResourceRequest{},         ResourceRequest{},    {.priority = 1}, {.resources = cpus(1)},
      {.relax_locality = false}, {.partition = "gpu"}, {.id = 0}};
  CHECK(set.size() == 6);
  const std::hash<ResourceRequest> hash;
  CHECK(hash({.priority = 1, .count = 2}) != hash({.priority = 2, .count = 1}));
}

TEST_CASE("hosts and racks give the entries that an application master would send") {
  const auto entries = requests_at({.count = 2, .relax_locality = false, .partition = "gpu"},
                                   {{"h1", "/r1"}, {"h2", "/r1"}, {"h3", "/r2"}}, {"/r2"});
  CHECK(entries ==
        std::vector<ResourceRequest>{{.name = "/r1", .count = 2, .relax_locality = false},
                                     {.name = "/r2", .count = 2},
                                     {.name = "h1", .count = 2},
                                     {.name = "h2", .count = 2},
                                     {.name = "h3", .count = 2},
                                     {.count = 2, .relax_locality = false, .partition = "gpu"}});
  CHECK(code_of([] { requests_at({.relax_locality = false}, {}); }) == ErrorCode::invalid_argument);
}

TEST_CASE_FIXTURE(Cluster, "an entry replaces its namesake, and zero cancels") {
  producer.ask("a", {{.count = 5, .id = 1}, {.count = 7, .id = 2}});
  const std::vector<ResourceRequest> smaller{{.resources = cpus(1), .count = 2, .id = 1}};
  const Version version = producer.ask("a", smaller).version;
  CHECK(table.stats().pending == 9);
  CHECK(producer.ask("a", smaller).version == version);
  producer.ask("a", {{.count = 0, .id = 2}});
  CHECK(table.asks().items == std::vector<Ask>{{"a", smaller}});
  producer.ask("a", {{.count = 0, .id = 1}});
  CHECK(grants().empty());
  CHECK_FALSE(table.application("a"));
}

TEST_CASE_FIXTURE(Cluster, "a bad entry is named, and refuses the whole ask") {
  producer.put_partition({.name = "gpu"});
  const Version before = table.version();
  const std::vector<std::pair<ResourceRequest, std::string>> cases{
      {{.count = -1}, "negative"},
      {{.name = ""}, "empty"},
      {{.name = "h1", .partition = "gpu"}, "'*' entry only"},
      {{.partition = "gpu&&ssd"}, "one partition"},
      {{.partition = "ssd"}, "not declared"},
      {{.locality_wait = std::chrono::milliseconds(-1)}, "locality wait"},
      {{.tags = {"a b"}}, "blank"},
      {{.expression = "in,zone,a"}, "zone"}};
  for (const auto& bad : cases) {
    const auto message = message_of([&] { producer.ask("a", {{.id = 1}, bad.first}); });
    CHECK_MESSAGE((contains(message, "requests[1]") && contains(message, bad.second)), message);
  }
  CHECK(table.version() == before);
}

TEST_CASE_FIXTURE(Cluster, "an ask that cannot be granted is accepted with a warning") {
  std::int64_t id = 0;
  const auto warnings = [&](std::vector<ResourceRequest> entries) {
    ++id;
    for (auto& entry : entries) entry.id = id;
    std::string text;
    for (const auto& warning : producer.ask("a", entries).warnings) text += warning;
    return text;
  };
  CHECK(contains(warnings({{.name = "h1"}, {.name = "/r1"}}), "no '*' entry"));
  CHECK(contains(warnings({{.relax_locality = false}}), "allows no node"));
  CHECK(contains(warnings({{.name = "h1"}, {}}), "its rack '/r1'"));
  CHECK(contains(warnings({{.name = "h9"}, {}}), "no host or rack 'h9'"));
  CHECK(contains(warnings({{.resources = {{"gpu", 1}}}}), "resource 'gpu'"));
  CHECK(warnings(requests_at({.relax_locality = false}, {{"h1", "/r1"}})).empty());
  CHECK(producer.ask("a", {{.id = 1}}).warnings.empty());
}

TEST_CASE_FIXTURE(Cluster, "removing an application drains more requests than a step holds") {
  for (std::int64_t id = 0; id < 3000; ++id) producer.ask("a", {{.id = id}});
  producer.ask("b", {{}});
  const Version before = table.version();
  CHECK(producer.remove_application("a").version > before + 1);
  CHECK(table.asks().items == std::vector<Ask>{{"b", {{}}}});
  CHECK(grants().size() == 1);
}

TEST_CASE_FIXTURE(Cluster, "each pending request says why it waits") {
  fill("h1");
  producer.ask("a", {{.id = 1}, {.name = "h2", .id = 2}, {.resources = cpus(3), .id = 3}});
  producer.ask_at("a", {.resources = cpus(1), .relax_locality = false, .id = 4}, {"h1"});
  producer.ask_at("a", {.resources = cpus(1), .id = 5, .locality_wait = std::chrono::hours(1)},
                  {"h1"});
  const auto pending = Scheduler(Table::open(scratch.path(), {.read_only = true})).pending().items;
  Words reasons;
  for (const Pending& each : pending) reasons.emplace_back(to_string(each.why));
  REQUIRE(reasons ==
          Words{"scheduler", "no_any_entry", "no_node", "strict_locality", "locality_wait"});
  CHECK(contains(pending[2].detail, "rejects 6 of 6"));
  CHECK(contains(pending[3].detail, "node h1 has 0 of cpu free"));
  CHECK(scheduler.pending("b").items.empty());
}

}  // namespace
}  // namespace berth::test
