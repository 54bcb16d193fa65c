// Each shortcut of a search gives the long way's answer, both where it serves and where it cannot.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "internals.hpp"
#include "site.hpp"
#include "table/codec.hpp"

namespace berth::test {
namespace {

struct Shortcuts : Site {
  Shortcuts() : Site({.max_bytes = 1 << 30}) {}

  void put_node(int number, std::int64_t cpu, const std::string& zone = "a") {
    producer.put_node({.name = fmt::format("n{}", number),
                       .labels = {{"zone", zone}},
                       .capacity = {{"cpu", cpu}}});
  }
  std::string choice(const Request& request) {
    return nodes_of(place(request, 1, {.dry_run = true}));
  }
  std::size_t count(const Request& request) {
    NodeSet nodes;
    scheduler.query(scheduler.prepare(request), nodes);
    return nodes.size();
  }
};

TEST_CASE_FIXTURE(Shortcuts, "of the best nodes by a score, one that has room is taken") {
  int equals = 0;
  SUBCASE("among a few") {
    equals = 10;
  }
  SUBCASE("among many, in several tiles") {
    equals = 1'100;
  }
  for (int i = 0; i < equals; ++i) put_node(i, i == equals - 2 ? 4 : 1);
  put_node(equals, 4, "b");
  CHECK(choice({.resources = {{"cpu", 2}}, .score = "holds(zone=a)"}) ==
        fmt::format("n{}", equals - 2));
}

TEST_CASE_FIXTURE(Shortcuts, "if the best nodes have no room, the next best is taken") {
  for (int i = 1; i <= 5; ++i) put_node(i, i);
  const Request packing{.resources = {{"cpu", 3}}, .score = "-free(cpu)"};
  CHECK(choice(packing) == "n3");
}

TEST_CASE_FIXTURE(Shortcuts, "a preference outranks the score, whether or not a node is ideal") {
  put_node(1, 1, "a");
  put_node(2, 2, "a");
  put_node(3, 3, "b");
  put_node(4, 4, "c");
  CHECK(choice({.prefer = {{"zone=a"}}, .score = "free(cpu)"}) == "n2");
  Request request{.prefer = {{"zone=a", 9}, {"zone=b", 1}}, .score = "free(cpu)"};
  std::string best = "n2";
  SUBCASE("no node has all that is preferred") {}
  SUBCASE("the ideal nodes have no room") {
    request = {.resources = {{"cpu", 3}}, .prefer = {{"zone=a"}}, .score = "-free(cpu)"};
    best = "n3";
  }
  CHECK(choice(request) == best);
}

// The nodes fill their tile, so that whichever slots are tried have one.
TEST_CASE_FIXTURE(Shortcuts, "an empty zone sets a spread's least count only if it is eligible") {
  producer.put_level({.name = "zone", .label = "zone"});
  for (int i = 0; i < 512; ++i) put_node(i, 1, i < 100 ? "a" : i < 250 ? "b" : "c");
  run("1", "web", "n0");
  run("2", "web", "n1");
  run("3", "web", "n100");
  Request request{.app = "app", .tags = {"web"}, .spread = {{.scope = "zone", .tag = "web"}}};
  CHECK(count(request) == 262);
  request.selector = "zone!=c";
  CHECK(count(request) == 150);
  request.score = "count(node,web)";
  CHECK(choice(request) == "n100");
  request.selector = {};
  request.expression = "zone!=c";
  CHECK(count(request) == 150);
  request.expression = "zone=a";
  CHECK(count(request) == 100);
}

TEST_CASE_FIXTURE(Shortcuts, "the members of a class are gathered again for each state") {
  add_rack("/r", {"n1", "n2", "n3"});
  run("1", "web", "n1");
  const Request apart = ask("web", "notin,node,web:cardinality,rack,web,0,5");
  CHECK(passing(apart) == "n2 n3");
  run("2", "web", "n2");
  producer.release("1");
  CHECK(passing(apart) == "n1 n3");
}

TEST_CASE("encoded values come back, wherever they fall in the encoder's buffer") {
  for (std::size_t size = 0; size < 900; ++size) {
    const std::string text(size, 't');
    const std::string bytes = table::encode(text, INT64_MIN, std::string("end"));
    table::Decoder decoder(bytes);
    REQUIRE(decoder.next<std::string>() == text);
    REQUIRE(decoder.next<std::int64_t>() == INT64_MIN);
    REQUIRE(decoder.next<std::string>() == "end");
    REQUIRE(decoder.done());
  }
}

}  // namespace
}  // namespace berth::test
