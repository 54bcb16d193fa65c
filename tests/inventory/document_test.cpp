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
  read_yaml(text, {[&](const Value& value) { json += to_json(value, true); }});
  return json;
}

std::string yaml_error(std::string_view text) {
  return message_of([&] { yaml(text); });
}

std::string kubectl(std::string_view text, std::vector<std::string>& warnings) {
  std::string json;
  read_yaml(text, {.document = [&](const Value& value) { json += to_kubectl_json(value); },
                   .kubectl_warnings = &warnings});
  return json;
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
  CHECK(contains(yaml_error(std::string(1'000'000, '[')), "nested more than"));
  std::string text = "a0: &a0 [x]\n";
  for (int i = 1; i < 200; ++i) text += fmt::format("a{0}: &a{0} [*a{1}]\n", i, i - 1);
  CHECK(contains(yaml_error(text), "nested more than"));
}

TEST_CASE("malformed YAML is refused with its line and its cause") {
  CHECK(contains(yaml_error("a: \"open\nb: 1\n"), "quoted scalar from line 1"));
  CHECK(contains(yaml_error("a: 1\nb: \x1b[0m"), "line 2: not valid YAML: control characters"));
  CHECK(contains(yaml_error("a: *b"), "'b' has no anchor"));
  CHECK(contains(yaml_error("a:\n\u00a0\u00a0b: 1"), "line 2: not valid YAML: use spaces"));
  CHECK(contains(yaml_error("{a:\u00a01}"), "not no-break spaces"));
  CHECK(contains(yaml_error("a: !!binary aGk="), "as a tag"));
  CHECK(contains(yaml_error(","), "not valid YAML"));
  CHECK(contains(yaml_error("selector: !legacy\n"), "put the value in quotes"));
}

TEST_CASE("tabs may not indent YAML, but may be in brackets and block text") {
  CHECK(contains(yaml_error("a:\n\tb: 1\n"), "line 2: not valid YAML: indent with spaces"));
  CHECK(contains(yaml_error("a:\n  b:\n\t  c: 1\n  d: 2\n"), "line 3: not valid YAML: indent"));
  CHECK(yaml("a: [\n\t1]\n# \tnote\nb: |\n  x\n  \ty\n") == R"({"a":[1],"b":"x\n\ty\n"})");
}

TEST_CASE("malformed JSON is refused with its line") {
  CHECK(contains(json_error("{\n\"a\": 1,\n}"), "line 2: not valid JSON: a trailing comma"));
  CHECK(contains(json_error("{\n\u201ca\u201d: 1}"), "line 2: not valid JSON: a curly quote"));
  CHECK(contains(json_error("{\n\"a\": \"open\n}"), "line 2: not valid JSON"));
}

TEST_CASE("a plain scalar is typed only if that keeps its spelling") {
  CHECK(yaml("[1, '1', 1.10, 007, true, 0.5]") == R"([1,"1","1.10","007",true,0.5])");
}

TEST_CASE("YAML may have a byte-order mark and any line breaks") {
  CHECK(yaml("\ufeffa: 1\r\nb: 2\rc: 3\n") == R"({"a":1,"b":2,"c":3})");
}

// The expected values in the next two cases are what kubectl 1.32 printed.
TEST_CASE("plain scalars can be typed as kubectl types them") {
  std::vector<std::string> warnings;
  CHECK(kubectl("[010, 08, 0X1f, 0o17, -0b11, 1_000, 1e3, 1.10, .5, 5., +1, 010.5, !!int '3']",
                warnings) == "[8,8,31,15,-3,1000,1000,1.1,0.5,5,1,10.5,3]");
  CHECK(kubectl("[yes, Y, Off, ~, Null, 'yes', !!str 3, ! 3]", warnings) ==
        R"([true,true,false,null,null,"yes","3","3"])");
  CHECK(kubectl("[oN, 1:30, 2001-01-01, _1, 1e999, 0x, +, 1e]", warnings) ==
        R"(["oN","1:30","2001-01-01","_1","1e999","0x","+","1e"])");
  CHECK(warnings.empty());
}

TEST_CASE("maps can be read as kubectl reads them, with a warning for each surprise") {
  std::vector<std::string> warnings;
  CHECK(kubectl("{a: 1, <<: {a: 2, b: 2}, b: 3}", warnings) == R"({"a":2,"b":3})");
  CHECK(kubectl("{<<: [{a: 1}, {a: 2}]}", warnings) == R"({"a":1})");
  CHECK(kubectl("{<<: {a: 1}, <<: {a: 2, b: 2}}", warnings) == R"({"a":2,"b":2})");
  CHECK(kubectl("[&x 1, &x 2, *x, {a: 1, a: 1}]", warnings) == R"([1,2,2,{"a":1}])");
  CHECK(warnings.empty());
  CHECK(kubectl("a: {x: 1}\na: {z: 2}\non: 3", warnings) == R"({"a":{"z":2},"true":3})");
  REQUIRE(warnings.size() == 2);
  CHECK(warnings[0] == "line 3: without quotes, the key 'on' is true");
  CHECK(contains(warnings[1], "line 2: duplicate key 'a', first on line 1"));
}

}  // namespace
}  // namespace berth::document
