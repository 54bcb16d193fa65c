#include <doctest/doctest.h>
#include <fmt/core.h>

#include "inventory/inventory.hpp"
#include "support/errors.hpp"

namespace berth::inventory {
namespace {

using test::contains;

std::string describe(const NodeUpdate& node) {
  std::string text = node.name;
  if (node.rack) text += " rack:" + *node.rack;
  if (node.partition) text += " partition:" + *node.partition;
  for (const auto& [name, amount] : node.capacity.value_or(Resources())) {
    text += fmt::format(" {}:{}", name, amount.to_string());
  }
  for (const auto& [key, value] : node.labels.value_or(Labels())) {
    text += fmt::format(" {}={}", key, value);
  }
  return text + (node.schedulable.value_or(true) ? ";" : " unschedulable;");
}

std::string nodes(Format format, std::string_view text, const Options& options = {}) {
  std::string all;
  for (const auto& entry : read("f", text, format, options).nodes) all += describe(entry.update);
  return all;
}

std::string csv(std::string_view text, const DelimitedOptions& options = {}) {
  return nodes(Format::csv, text, {.delimited = options});
}

void check_refused(Format format, std::string_view text, std::string_view expected) {
  const std::string message = test::message_of([&] { nodes(format, text); });
  CHECK_MESSAGE(contains(message, expected), message);
}

TEST_CASE("CSV columns are known in any case, and the rest are labels") {
  CHECK(csv("Host,RACK,Partition,CPU,Memory,gpu,Tier\na,/r1,p,8,4Gi,1,web\nb,,,,,,\n") ==
        "a rack:/r1 partition:p cpu:8 gpu:1 memory:4Gi Tier=web;b;");
  CHECK(csv("host,name\nh,a\n") == "a host=h;");
}

TEST_CASE("CSV as people save it reads as the clean file does") {
  for (const char* text : {
           "name,cpu,tier\na,8,web\nb,4,db",
           "\ufeffname,cpu,tier\r\na,8,web\r\nb,4,db\r\n",
           "\n\nname,cpu,tier\n,,\na,8,web\n \nb,4,db\n\n",
           " name , cpu , tier \n a , \"8\" , web\u00a0\nb,4,db\n",
           "sep=;\nname;cpu;tier\na;8;web\nb;4;db\n",
           "name\tcpu\ttier\na\t8\tweb\nb\t4\tdb\n",
           "Our 19\" racks,,\nHost,prod\n\nname,cpu,tier\na,8,web\nb,4,db\n",
           "Node\nname;cpu;tier\na;8;web\nb;4;db\n",
           "# by rack, then by name, as of today\nname,cpu,tier\na,8,web\n#c,1,x\nb,4,db\n",
           ",name,cpu,tier,\n,a,8,web,\n,b,4,db,\n",
           "name,cpu,tier\na,8,web\n\ufeffname,cpu,tier\nb,4,db\n",
       }) {
    CAPTURE(text);
    CHECK(csv(text) == "a cpu:8 tier=web;b cpu:4 tier=db;");
  }
}

TEST_CASE("options override the columns and the delimiter") {
  CHECK(csv("sn:cpu_milli:gpu:name\na:8000:2:x\n",
            {.name_column = "SN", .capacity_columns = {"cpu_milli"}, .delimiter = ':'}) ==
        "a cpu_milli:8000 gpu=2 name=x;");
  CHECK(contains(test::message_of([] { csv("name\na\n", {.capacity_columns = {"ram"}}); }),
                 "no 'ram'"));
}

TEST_CASE("bad CSV is refused with its file, line and column") {
  check_refused(Format::csv, "name,note,cpu\na,\"x\ny\",1\n\nb,,lots\n", "f: line 5: column 'cpu'");
  check_refused(Format::csv, "name,cpu\n,1\n", "line 2: column 'name': the name is missing");
  check_refused(Format::csv, "name\na\nb\na\n", "line 4: duplicate node name 'a', first on line 2");
  check_refused(Format::csv, "name,cpu,CPU\n", "duplicate column 'cpu'");
  check_refused(Format::csv, "name,Name\n", "duplicate column 'Name'");
  check_refused(Format::csv, "name,x\na,\"open\nb,c\n", "line 2: cell 2 has a stray or unclosed");
  check_refused(Format::csv, "name,x\na," + std::string(256, 'v'), "longer than 255 bytes");
  check_refused(Format::csv, " \n", "f: the file is empty");
}

TEST_CASE("ambiguous CSV is refused, not guessed at") {
  check_refused(Format::csv, "name,cpu,gpu\na,1\n", "has 2 cell(s), but the header");
  check_refused(Format::csv, "name,cpu\na,1,5\n", "has 3 cell(s), but the header");
  check_refused(Format::csv, "name,,cpu\na,x,1\n", "column 2: 'x' has no heading");
  check_refused(Format::csv, "host,node\na,b\n", "--name-column");
  check_refused(Format::csv, "sn,role\na,node\nb,master\n", "--name-column");
  check_refused(Format::csv, "name;cpu\na;1.000\n", "write 1000 or 1000m");
  check_refused(Format::csv, "name,cpu\na,1\nTotal,1\n", "line 3: column 'name'");
}

TEST_CASE("a title, memory without a unit and an unusable heading each draw a warning") {
  const auto warnings =
      read("f", "Fleet\nname,memory,disk (GB)\na,128,1\nb,64,1\n", Format::csv).warnings;
  REQUIRE(warnings.size() == 3);
  CHECK(contains(warnings[0], "f: line 1: passed over as a title"));
  CHECK(contains(warnings[1], "'disk (GB)'"));
  CHECK(contains(warnings[2], "line 3: memory is only 128 bytes"));
}

TEST_CASE("a topology table maps hosts to racks") {
  CHECK(nodes(Format::topology, "# racks\nhost rack\n\n a \t/dc/r1 # new\r\n10.0.0.2 /r2") ==
        "a rack:/dc/r1;10.0.0.2 rack:/r2;");
  check_refused(Format::topology, "a /r1\nb\n", "line 2: expected a host and its rack");
  check_refused(Format::topology, "/r1 a\n", "does not start with '/'");
}

TEST_CASE("Kubernetes nodes come as a list, alone or as several documents") {
  const std::string a = R"({"metadata": {"name": "a"}})";
  const std::string b = R"({"kind": "Node", "metadata": {"name": "b"}})";
  for (const Format format : {Format::json, Format::yaml}) {
    CHECK(nodes(format, fmt::format(R"({{"items": [{}, {}], "kind": "List"}})", a, b)) == "a;b;");
    CHECK(nodes(format, fmt::format("[{}, {}]", a, b)) == "a;b;");
    CHECK(nodes(format, a) == "a;");
  }
  CHECK(nodes(Format::json, a + "\n" + b + "\n") == "a;b;");
  CHECK(nodes(Format::yaml, "---\n" + a + "\n---\n" + b + "\n---\n") == "a;b;");
}

TEST_CASE("a Kubernetes node gives its labels, its rack and what is allocatable") {
  const char* text = R"(
items:
- metadata: {name: a, labels: &labels {row: x, cores: 20, worker: null}}
  status: {capacity: {cpu: 8}, allocatable: {cpu: 7500m}}
- metadata: {name: b, labels: {<<: *labels, row: y}}
  status: {capacity: {cpu: 8}}
)";
  CHECK(nodes(Format::yaml, text, {.kubernetes = {.rack_label = "row"}}) ==
        "a rack:x cpu:7500m cores=20 row=x worker=;b rack:y cpu:8 cores=20 row=y worker=;");
}

TEST_CASE("cordons and taints that are not tolerated make a node unschedulable") {
  const char* text = R"(
- {metadata: {name: a}, spec: {unschedulable: true}}
- {metadata: {name: b}, spec: {taints: [{key: k, value: v, effect: NoExecute}]}}
- {metadata: {name: c}, spec: {taints: [{key: k, effect: PreferNoSchedule}]}}
)";
  CHECK(nodes(Format::yaml, text) == "a unschedulable;b unschedulable;c;");
  for (const char* taint : {"k", "k=v", "k:NoExecute", "k=v:NoExecute", "*"}) {
    CHECK(nodes(Format::yaml, text, {.kubernetes = {.tolerate = {taint}}}) ==
          "a unschedulable;b;c;");
  }
  for (const char* taint : {"v", "k=w", "k:NoSchedule"}) {
    CHECK(read("f", text, Format::yaml, {.kubernetes = {.tolerate = {taint}}}).tainted == 1);
  }
}

TEST_CASE("one Node can be read with its taints ignored") {
  const char* json = R"({"metadata": {"name": "a", "labels": {"topology.kubernetes.io/rack": "r"}},
                         "spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}})";
  CHECK(describe(read_kubernetes_node(json, {.tolerate = {"*"}})) ==
        "a rack:r topology.kubernetes.io/rack=r;");
}

TEST_CASE("a bad Kubernetes node is refused with its file, line and field") {
  check_refused(Format::json,
                "{\"metadata\": {\"name\": \"a\"},\n\"status\": {\"allocatable\":\n"
                "{\"cpu\": -1\n}}}",
                "f: line 3: status.allocatable.cpu: quantity '-1'");
  check_refused(Format::yaml, "kind: Node\nmetadata: {}\n", "line 2: metadata.name: the name is");
  check_refused(Format::yaml, "kind: Pod\nmetadata: {name: a}\n", "expected a Node, not 'Pod'");
  check_refused(Format::yaml, "items: [{metadata: {name: a}}]\nkind: PodList\n", "not 'PodList'");
  check_refused(Format::yaml, "metadata: {name: a, labels: [x]}", "expected a map, not a list");
  check_refused(Format::yaml, "metadata: {name: a}\nspec: {unschedulable: 2}", "true or false");
}

}  // namespace
}  // namespace berth::inventory
