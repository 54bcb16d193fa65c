#include "document.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "support/errors.hpp"

namespace berth::document {
namespace {

using test::code_of;
using test::contains;
using test::message_of;

std::string yaml(std::string_view text) {
  std::string json;
  read_yaml(decode(text), {[&](const Value& value) { json += to_json(value, true); }});
  return json;
}

std::string yaml_error(std::string_view text) {
  return message_of([&] { yaml(text); });
}

std::string json_error(std::string_view text) {
  return message_of([&] { read_json(text, {[](const Value&) {}}); });
}

TEST_CASE("a map's own keys win over merged ones, and earlier sources over later") {
  CHECK(yaml("[&a {x: 1, y: 1}, &b {y: 2, z: 2}, {x: 3, <<: [*a, *b]}]") ==
        R"([{"x":1,"y":1},{"y":2,"z":2},{"x":3,"y":1,"z":2}])");
  CHECK(yaml("'<<': 1") == R"({"<<":1})");
  CHECK(contains(yaml_error("<<: 1"), "takes a map"));
}

TEST_CASE("a duplicate key is refused with both its lines") {
  CHECK(yaml_error("a: 1\nb: 2\n'a': 3\n") == "line 3: duplicate key 'a', first on line 1");
  CHECK(json_error("{\"a\": 1,\n\n\"a\": 2\n}") == "line 3: duplicate key 'a', first on line 1");
  CHECK(contains(yaml_error("<<: {a: 1}\n<<: {b: 1}"), "line 2: duplicate key '<<'"));
}

TEST_CASE("aliases of aliases are refused before they cost anything") {
  std::string text = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 60; ++i) text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  CHECK(code_of([&] { yaml(text); }) == ErrorCode::limit);
  CHECK(contains(yaml_error("a: &a [*a]"), "inside the value that it names"));
}

TEST_CASE("nesting is bounded, whether written out or built from aliases") {
  CHECK(contains(json_error(std::string(100'000, '[')), "nested more than"));
  CHECK(contains(yaml_error(std::string(1000, '[')), "nested more than"));
  std::string text = "a0: &a0 [x]\n";
  for (int i = 1; i < 200; ++i) text += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  CHECK(contains(yaml_error(text), "nested more than"));
}

TEST_CASE("YAML that its parser would let through is refused") {
  CHECK(contains(yaml_error("a: \"open\nb: 1\n"), "never closed"));
  CHECK(contains(yaml_error(","), "not valid YAML"));
  CHECK(contains(yaml_error("selector: !legacy\n"), "put the value in quotes"));
}

TEST_CASE("tabs may not indent YAML, but may be in brackets, comments and block text") {
  CHECK(contains(yaml_error("a:\n\tb: 1\n"), "line 2: not valid YAML: indent with spaces"));
  CHECK(contains(yaml_error("a:\n  b:\n\t  c: 1\n  d: 2\n"), "line 3: not valid YAML: indent"));
  CHECK(yaml("a: [\n\t1]\n\t# note\nb: |\n  x\n  \ty\n") == R"({"a":[1],"b":"x\n\ty\n"})");
}

TEST_CASE("malformed JSON is refused with its line") {
  CHECK(contains(json_error("{\n\"a\": 1,\n}"), "line 2: not valid JSON: a trailing comma"));
  CHECK(contains(json_error("{\n\u201ca\u201d: 1}"), "line 2: not valid JSON: a curly quote"));
  CHECK(contains(json_error("{\n\"a\": \"open\n}"), "line 2: not valid JSON"));
}

TEST_CASE("a plain scalar is typed only if that keeps its spelling") {
  CHECK(yaml("[1, '1', 1.10, 007, true, 0.5]") == R"([1,"1","1.10","007",true,0.5])");
}

TEST_CASE("decoding drops a byte-order mark and unifies line breaks") {
  CHECK(decode("\ufeffa\r\nb\rc\n") == "a\nb\nc\n");
  CHECK(decode("caf\xe9", "CP1252") == "café");
  CHECK(contains(message_of([] { decode("a\ncaf\xe9\n"); }), "line 2: this is not UTF-8"));
  CHECK(code_of([] { decode(std::string_view("a\0b\0", 4)); }) == ErrorCode::syntax);
}

}  // namespace
}  // namespace berth::document
