#include <berth/compile.hpp>
#include <berth/limits.hpp>

#include <doctest/doctest.h>

#include "constraint/selector_parser.hpp"
#include "support/errors.hpp"

using namespace berth::constraint;
using berth::ErrorCode;
using berth::test::code_of;
using berth::test::contains;
using berth::test::message_of;

namespace selector_test {
namespace {

std::string meaning(std::string_view text) {
  return berth::compile_selector(text).canonical;
}

std::string error(std::string_view text) {
  return message_of([&] { parse_selector(text); });
}

std::optional<ErrorCode> code(std::string_view text) {
  return code_of([&] { parse_selector(text); });
}

std::string node_term(const std::string& list, const std::string& key, const std::string& op,
                      const std::string& values) {
  return R"({"nodeSelectorTerms": [{")" + list + R"(": [{"key": ")" + key + R"(", "operator": ")" +
         op + R"(", "values": [)" + values + "]}]}]}";
}

}  // namespace

TEST_CASE("each operator of a selector string has its term") {
  CHECK(meaning("a==1, b != 2, c, !d, e>020, f<3") == "AND(a=1:b!=2:c:!d:e>20:f<3)");
  CHECK(meaning("a in (y, x), b notin (z)") == "AND(a=x,y:b!=z)");
  CHECK(meaning("in in (in)") == "in=in");
  CHECK(meaning(" \t\r\n") == "true");
}

TEST_CASE("a value that is left out is the empty string") {
  for (const std::string text :
       {"k=", "k in ()", "k in (,)", "k in (,,,)", R"({"matchLabels": {"k": null}})"}) {
    CAPTURE(text);
    CHECK(conjuncts(parse_selector(text)).at(0).term ==
          Term{.subject = Subject::label, .name = "k", .values = {""}});
  }
  CHECK(meaning("k in (a,,b)") == "k=,a,b");
}

TEST_CASE("a selector string is refused where Kubernetes refuses it") {
  for (const std::string text :
       {"k in (a,,)", "k in (,,)", "a,", "k>=1", "k>-1", "k>1.5", "k>9223372036854775808", "k>",
        "k IN (a)", "!k=v", "k=-a", "a/b/c", "Example.com/k", "a..b/k", "k in (a b)", "k=\"v\""}) {
    CAPTURE(text);
    CHECK(code(text) == ErrorCode::syntax);
  }
  CHECK_FALSE(code(std::string(253, 'p') + '/' + std::string(63, 'k')));
  CHECK(code(std::string(254, 'p') + "/k") == ErrorCode::syntax);
  CHECK(code("k=" + std::string(64, 'v')) == ErrorCode::syntax);
}

TEST_CASE("an error in a selector string has a caret") {
  CHECK(error("tier in (a b)") ==
        "selector, column 12: expected ',' or ')', found 'b'\n"
        "  tier in (a b)\n"
        "             ^");
}

TEST_CASE("in a selector host is an ordinary label, and the default prefix is dropped") {
  CHECK(conjuncts(parse_selector("rm.yarn.io/host=h")).at(0).term ==
        Term{.subject = Subject::label, .name = "host", .values = {"h"}});
}

TEST_CASE("only text that opens with a brace is JSON") {
  CHECK(meaning(" {}") == "true");
  CHECK(code_of([] { parse_selector("a,{}"); }) == ErrorCode::syntax);
}

TEST_CASE("a LabelSelector requires all its labels and expressions") {
  CHECK(meaning(R"({"matchLabels": {"a": "1"}, "matchExpressions": [
          {"key": "b", "operator": "NotIn", "values": ["y", "x"]},
          {"key": "c", "operator": "Exists", "values": []},
          {"key": "d", "operator": "DoesNotExist"}]})") == "AND(a=1:b!=x,y:c:!d)");
}

TEST_CASE("node selector terms are alternatives, and an empty one matches nothing") {
  CHECK(meaning(R"({"nodeSelectorTerms": [{},
          {"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["8"]}]},
          {"matchExpressions": [{"key": "a", "operator": "Lt", "values": ["2"]}]}]})") ==
        "OR(a>8:a<2)");
  CHECK(meaning(R"({"nodeSelectorTerms": [{}]})") == "false");
  CHECK(meaning(node_term("matchExpressions", "a", "Gt", R"("x")")) == "false");
}

TEST_CASE("the field metadata.name is the node's name") {
  const auto tree = parse_selector(node_term("matchFields", "metadata.name", "NotIn", R"("n1")"));
  CHECK(tree.children.at(0).children.at(0).term ==
        Term{.subject = Subject::node_name, .values = {"n1"}, .min = 0, .max = 0});
}

TEST_CASE("a structured selector is refused where Kubernetes refuses it") {
  for (const std::string& text : std::vector<std::string>{
           R"({"nodeSelectorTerms": []})",
           R"({"nodeSelectorTerms": null})",
           R"({"nodeSelectorTerms": [{}], "matchLabels": {}})",
           R"({"matchLabels": []})",
           R"({"matchLabels": {"a": "1",}})",
           R"({"matchExpressions": [{"key": "a", "operator": "Gt", "values": ["1"]}]})",
           node_term("matchExpressions", "a", "In", ""),
           node_term("matchExpressions", "a", "in", R"("x")"),
           node_term("matchExpressions", "a", "Exists", R"("x")"),
           node_term("matchExpressions", "a", "Gt", R"("-1")"),
           node_term("matchExpressions", "a", "Lt", R"("1", "2")"),
           node_term("matchFields", "metadata.name", "In", R"("a", "b")"),
           node_term("matchFields", "metadata.uid", "In", R"("a")"),
       }) {
    CAPTURE(text);
    CHECK(code(text) == ErrorCode::syntax);
  }
}

TEST_CASE("an error in a structured selector names the field") {
  CHECK(error(R"({"matchLabels": {"cores": 20}})") ==
        "selector.matchLabels.cores: expected a string, in quotes");
  CHECK(contains(error(R"({"matchExpressions": [{"value": []}]})"),
                 "selector.matchExpressions[0]: unknown field 'value'"));
  CHECK(contains(error(R"({"matchLabels": {"a": "1", "a": "2"}})"), "'a' is given twice"));
}

TEST_CASE("the path in an error tells like items apart, and leads to fields that are absent") {
  const auto second = [](const std::string& item) {
    const std::string list = R"({"matchExpressions": [{"key": "a", "operator": "Exists"})";
    return error(R"({"nodeSelectorTerms": [)" + list + "]}, " + list + ", " + item + "]}]}");
  };
  const std::string path = "selector.nodeSelectorTerms[1].matchExpressions[1]";
  CHECK(second("7") == path + ": expected an object");
  CHECK(second(R"({"key": "a", "operator": "In"})") ==
        path + ".values: In needs at least one value");
  CHECK(second(R"({"key": "a", "operator": "In", "values": ["x", 1]})") ==
        path + ".values[1]: expected a string, in quotes");
  CHECK(second("null").starts_with(path + ".key: expected a label key"));
}

TEST_CASE("a selector past a limit is refused") {
  std::string string = "k";
  std::string json = R"({"matchLabels": {"k": "")";
  for (std::size_t i = 0; i < berth::limits::expression_terms; ++i) {
    string += ",k";
    json += ",\"k" + std::to_string(i) + R"(": "")";
  }
  CHECK(code(string) == ErrorCode::limit);
  CHECK(code(json + "}}") == ErrorCode::limit);
  CHECK(code(std::string(berth::limits::expression_bytes + 1, ' ')) == ErrorCode::limit);
  CHECK(code(R"({"matchLabels": )" + std::string(100'000, '[') + "}") == ErrorCode::syntax);
}

}  // namespace selector_test
