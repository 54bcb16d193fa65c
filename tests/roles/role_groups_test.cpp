#include "roles/role_groups.hpp"

#include <doctest/doctest.h>

#include "support/errors.hpp"

namespace berth::roles {
namespace {

using test::contains;

// The group `g` of the role `r`, from the inside of its braces.
Group group(const std::string& fields) {
  return read_document("r: {selectors: {g: {" + fields + "}}}").groups.at(0);
}

void check_refused(const std::string& text, std::string_view expected) {
  const std::string message = test::message_of([&] { read_document(text); });
  CHECK_MESSAGE(contains(message, expected), message);
}

TEST_CASE("settings indented under a selector are the group's, with a warning") {
  const Document document = read_document(R"( broker:
    selectors:
      16disk:
        selector:
          matchLabels:
            disks: 16
          config:
            cores: 4
          instances: 5
          instancesPerNode: 2
    config:
)");
  const Group& wide = document.groups.at(0);
  CHECK(wide.tag() == "broker-16disk");
  CHECK(wide.selector == R"({"matchLabels":{"disks":"16"}})");
  CHECK(wide.instances == 5);
  CHECK(wide.per_node == 2);
  CHECK(wide.resources == Resources{{"cpu", 4}});
  REQUIRE(document.warnings.size() == 1);
  CHECK(contains(document.warnings[0], "line 4: broker.selectors.16disk.selector: has config"));
}

TEST_CASE("roles may be under a resource's spec, among other fields and documents") {
  const Document document = read_document(R"(
apiVersion: v1
kind: Secret
data: {key: x}
---
kind: Cluster
spec:
  image: {version: 3}
  servers: {roleGroups: {default: {replicas: 3, envOverrides: {A: b}}}}
)");
  REQUIRE(document.groups.size() == 1);
  CHECK(document.groups[0].instances == 3);
  CHECK(document.warnings.empty());
}

TEST_CASE("a document may be JSON") {
  CHECK(read_document("\ufeff{\r\n\t\"r\": {\"selectors\": {\"g\": {\"instances\": 2}}}}")
            .groups.at(0)
            .instances == 2);
}

TEST_CASE("absent counts mean one on every node") {
  CHECK_FALSE(group("").instances);
  CHECK(group("").per_node == 1);
  CHECK(group("instances: 0").instances == 0);
}

TEST_CASE("a group's config is laid over its role's, key by key") {
  const Group merged = read_document(R"(
r:
  config: {cores: 1, memory: 1g, log: {level: info, keep: 7}}
  selectors: {g: {config: {cores: 500m, memory: null, log: {level: debug}}}}
)")
                           .groups.at(0);
  CHECK(merged.config == R"({"cores":"500m","log":{"keep":7,"level":"debug"},"memory":"1g"})");
  CHECK(merged.resources == Resources{{"cpu", "500m"}, {"memory", "1Gi"}});
}

TEST_CASE("memory in lower case is in the JVM's units") {
  const auto memory = [](const std::string& text) {
    return group("config: {memory: " + text + "}").resources.at("memory").to_string();
  };
  CHECK(memory("512m") == "512Mi");
  CHECK(memory("1.5gb") == "1536Mi");
  CHECK(memory("2Gi") == "2Gi");
  CHECK(memory("1G") == "1000000000");
}

TEST_CASE("a template with an anchor is not a role") {
  const Document document =
      read_document("base: &base {instances: 2}\nr: {selectors: {g: {<<: *base}}}");
  CHECK(document.groups.at(0).instances == 2);
  CHECK(document.warnings.empty());
}

TEST_CASE("a slip that would change the plan is refused with its line and field") {
  check_refused("r:\n selectors:\n  g:\n   instance: 3", "line 4: r.selectors.g.instance: unknown");
  check_refused("a: {selectors: {}}\nb: {selector: {g: {instances: 1}}}", "line 2: b: a role's");
  check_refused("r: {selectors: {g: {instances: 1, replicas: 2}}}", "says again");
  check_refused("r: {selectors: {g: {instances: -1}}}", "whole number");
  check_refused("r: {selectors: {g: {instances: 1.5}}}", "whole number");
  check_refused("r: {selectors: {g: {instances: 99999999999999999999}}}", "the limit is");
  check_refused("r: {selectors: {g: {instancesPerNode: 0}}}", "from 1 up");
  check_refused("r: {selectors: {g: {selector: }}}", "write {} to match every node");
  check_refused("r: {selectors: {g: {selector: {matchLabel: {}}}}}", "r.selectors.g.selector: ");
  check_refused("r: {selectors: {g: {config: {memory: lots}}}}", "config.memory: quantity");
  check_refused("a: {selectors: {b-c: {}}}\na-b: {selectors: {c: {}}}", "'a-b-c', as does line 1");
  check_refused("a: {selectors: {}}\n---\nb: {selectors: {}}", "its own file");
  check_refused("", "there is no role");
}

TEST_CASE("a constraint that does not parse is refused with its field") {
  std::vector<std::string> warnings;
  const Group zoned = group("constraint: 'notin,zone,r'");
  CHECK(contains(test::message_of([&] { parse_constraints(zoned, {}, warnings); }),
                 "line 1: r.selectors.g.constraint: "));
}

}  // namespace
}  // namespace berth::roles
