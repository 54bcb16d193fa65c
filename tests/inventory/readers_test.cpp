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
  for (const Taint& taint : node.taints.value_or(std::vector<Taint>()))
    text += " taint:" + taint.key;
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
           "# sizes,\"in inches\nname,cpu,tier\na,8,web\n# 19\" racks, \"old\nb,4,db\n",
           "# in order: rack,name,cpu\n# by rack\nname,cpu,tier\na,8,web\nb,4,db\n",
           "# of CPUs,name,tier\n8,a,web\n4,b,db\n",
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

TEST_CASE("a heading may name a resource in other words, and give its unit") {
  for (const char* text : {
           "name,vCPUs,RAM (GB),GPUs\na,8,16,1\n",
           "name,cpu,RAM\u00a0\uff08GiB\uff09,gpu\na,8,16,1\n",
           "name,cpu_milli,memory_mib,num_gpus\na,8000,16384,1\n",
           "name,CPU cores,Total memory [KiB],gpu_count\na,8,16777216,1\n",
           "name,CPU (millicores),memoryBytes,gpu_milli\na,8000,17179869184,1000\n",
           "name,Number of CPUs,Mem in MB,GPU\na,8,16Gi,1\n",
       }) {
    CAPTURE(text);
    CHECK(csv(text) == "a cpu:8 gpu:1 memory:16Gi;");
  }
  CHECK(csv("name,cpu,cpus,cpu_model,gpu_memory,mem%\na,8,2,x,80,5\n") ==
        "a cpu:8 cpu_model=x cpus=2 gpu_memory=80 mem%=5;");
  CHECK(csv("name,cores\na,20\n") == "a cpu:20 cores=20;");
  check_refused(Format::csv, "name,vcpus,cores\na,8,4\n", "duplicate column 'cpu'");
  CHECK(read("f", "name,mem_gib\na,1\n", Format::csv).warnings.empty());
  CHECK(read("f", "name,mem_gb\na,1\n", Format::csv).warnings ==
        std::vector<std::string>{"f: line 1: column 'mem_gb' is taken to be in GiB"});
}

TEST_CASE("a label in the first column may start with '#'") {
  CHECK(csv("colour,name\n#f00,a\n# the 19\" racks\n#0f0,b\n") == "a colour=#f00;b colour=#0f0;");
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
  CHECK(nodes(Format::topology, "# racks\nhost rack\n\n a \t/dc/r1 # new\n10.0.0.2 /r2") ==
        "a rack:/dc/r1;10.0.0.2 rack:/r2;");
  check_refused(Format::topology, "a /r1\nb\n", "line 2: expected a host and its rack");
  check_refused(Format::topology, "/r1 a\n", "does not start with '/'");
}

TEST_CASE("racks may all lack their slash, unless a line looks like something else") {
  CHECK(nodes(Format::topology, "master\u00a0r1\nw1 r1\nw2 dc/r2\n") ==
        "master rack:/r1;w1 rack:/r1;w2 rack:/dc/r2;");
  for (const char* text : {"Our racks\nw1 r1\n", "w1 r1\nw2 /r2\n", "r1 192.0.2.1\n", "/r1 w1\n",
                           "192.0.2.1 w1.example.org\n"}) {
    check_refused(Format::topology, text, "line 1: expected a host and its rack");
  }
}

TEST_CASE("a plain table's addresses go only if they match its names in every rack") {
  CHECK(nodes(Format::topology, "w1 /a\nw1.x.org /a\n192.0.2.1 /a\nw2 /b\n192.0.2.2 /b\n") ==
        "w1.x.org rack:/a;w2 rack:/b;");
  const Inventory uneven = read("f", "w1 /a\n192.0.2.9 /a\nw2 /b\n", Format::topology);
  CHECK(uneven.nodes.size() == 3);
  CHECK(contains(uneven.warnings.at(0), "rack '/a' has both addresses and names"));
  CHECK(
      read("f", "192.0.2.1 w1 /a\n192.0.2.2 w2 /a\n192.0.2.3 /a\n192.0.2.4 /a\n", Format::topology)
          .nodes.size() == 4);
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

TEST_CASE("a cordon makes a node unschedulable, and its taints are kept unless tolerated") {
  const char* text = R"(
- {metadata: {name: a}, spec: {unschedulable: true}}
- {metadata: {name: b}, spec: {taints: [{key: k, value: v, effect: NoExecute}]}}
- {metadata: {name: c}, spec: {taints: [{key: k, effect: PreferNoSchedule}]}}
)";
  CHECK(nodes(Format::yaml, text) == "a unschedulable;b taint:k;c taint:k;");
  const TaintEffect effect = TaintEffect::no_execute;
  for (const Toleration& taint : std::vector<Toleration>{{"k", true},
                                                         {"k", false, "v"},
                                                         {"k", true, "", effect},
                                                         {"k", false, "v", effect},
                                                         {"", true}}) {
    CHECK(contains(nodes(Format::yaml, text, {.kubernetes = {.tolerate = {taint}}}), ";b;"));
  }
  for (const Toleration& taint : std::vector<Toleration>{
           {"v", true}, {"k", false, "w"}, {"k", true, "", TaintEffect::no_schedule}}) {
    CHECK(contains(nodes(Format::yaml, text, {.kubernetes = {.tolerate = {taint}}}), "b taint:k"));
  }
}

TEST_CASE("a node's amounts are read as kubectl reads them, and its labels as they are written") {
  CHECK(
      nodes(Format::yaml,
            "metadata: {name: a, labels: {k: 010}}\nstatus: {capacity: {cpu: 010, gpu: '010'}}") ==
      "a cpu:8 gpu:10 k=010;");
}

TEST_CASE("other kinds are left out, but not one that is a slip for Node") {
  const std::string node = "kind: Node\nmetadata: {name: a}\n---\nkind: ";
  CHECK(read("f", node + "Pod", Format::yaml).warnings.at(0) ==
        "f: only nodes are loaded, not 'Pod'");
  for (const char* kind : {"node", "NODE", "Node.", "' Node'"}) {
    check_refused(Format::yaml, node + kind, "line 4: kind: Kubernetes has no kind");
  }
}

TEST_CASE("objects that were joined without a separator are refused") {
  check_refused(Format::yaml, "kind: Node\nmetadata: {name: a}\nkind: Node\nmetadata: {name: b}\n",
                "line 3: duplicate key 'kind', first on line 1: put a line of ---");
}

TEST_CASE("one Node can be read with its taints ignored") {
  const char* json = R"({"metadata": {"name": "a", "labels": {"topology.kubernetes.io/rack": "r"}},
                         "spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}})";
  CHECK(describe(read_kubernetes_node(json, {.tolerate = {Toleration{.exists = true}}})) ==
        "a rack:r topology.kubernetes.io/rack=r;");
}

TEST_CASE("a bad Kubernetes node is refused with its file, line and field") {
  check_refused(Format::json,
                "{\"metadata\": {\"name\": \"a\"},\n\"status\": {\"allocatable\":\n"
                "{\"cpu\": -1\n}}}",
                "f: line 3: status.allocatable.cpu: quantity '-1'");
  check_refused(Format::yaml, "kind: Node\nmetadata: {}\n", "line 2: metadata.name: the name is");
  check_refused(Format::yaml, "kind: Pod\nmetadata: {name: a}\n", "expected a Node, not 'Pod'");
  check_refused(Format::yaml, "items: [{metadata: {name: a}}]\nkind: PodList\n", "not 'Pod'");
  check_refused(Format::yaml, "metadata: {name: a, labels: [x]}", "expected a map, not a list");
  check_refused(Format::yaml, "metadata: {name: a}\nspec: {unschedulable: 2}", "true or false");
}

}  // namespace
}  // namespace berth::inventory
