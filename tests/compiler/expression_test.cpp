#include <berth/compile.hpp>
#include <berth/limits.hpp>

#include <doctest/doctest.h>

#include "constraint/expression_parser.hpp"
#include "constraint/printer.hpp"
#include "support/errors.hpp"

using namespace berth::constraint;
using berth::ErrorCode;
using berth::test::code_of;
using berth::test::contains;
using berth::test::message_of;
using Strings = std::vector<std::string>;
namespace limits = berth::limits;

namespace {

Term term(std::string_view text) {
  const auto tree = parse_expression(text).tree;
  REQUIRE(tree.kind == Tree::Kind::term);
  return tree.term;
}

// Also holds the canonical text to being its own canonical text.
std::string canonical(std::string_view text, const Strings& levels = {}) {
  auto once = berth::compile_expression(text, levels).canonical;
  CHECK(berth::compile_expression(once, levels).canonical == once);
  return once;
}

std::string error(std::string_view text) {
  return message_of([&] { parse_expression(text); });
}

std::optional<ErrorCode> code(std::string_view text) {
  return code_of([&] { parse_expression(text); });
}

std::string repeated(std::string_view part, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += part;
  return text;
}

std::string nested(std::size_t depth) {
  return repeated("OR(k=v:", depth) + "in,node,a,b" + std::string(depth, ')');
}

}  // namespace

TEST_CASE("the single constraints of YARN's syntax document parse to their terms") {
  CHECK(term("notin,node,foo") == Term{.name = "foo", .min = 0, .max = 0});
  CHECK(term("in,rack,foo") == Term{.scope = "rack", .name = "foo", .min = 1, .max = unbounded});
  CHECK(term("cardinality,node,foo,0,1") == Term{.name = "foo", .min = 0, .max = 1});
  CHECK(term("notin,node,host=h1234") ==
        Term{.subject = Subject::host, .values = {"h1234"}, .min = 0, .max = 0});
  CHECK(term("in,node,key=[v1:v2:v3]") ==
        Term{.subject = Subject::label, .name = "key", .values = {"v1", "v2", "v3"}});
  CHECK(term("cardinality,node,foo,0,0") == term("notin,node,foo"));
}

TEST_CASE("the conjunctions of YARN's syntax document keep their shape") {
  CHECK(canonical("AND(IN, NODE, foo:cardinality, node, bar, 0, 1)") ==
        "AND(in,node,foo:cardinality,node,bar,0,1)");
  CHECK(canonical("OR(IN, NODE, hbase-m:IN, NODE, hbase-rs)") ==
        "OR(in,node,hbase-m:in,node,hbase-rs)");
  CHECK(canonical("AND(IN, NODE, foo:OR(IN, NODE, bar:IN, NODE, moo))") ==
        "AND(in,node,foo:OR(in,node,bar:in,node,moo))");
  CHECK(canonical("AND(in,node,a:AND(in,rack,b:notin,node,c))") ==
        "AND(in,node,a:AND(in,rack,b:notin,node,c))");
}

TEST_CASE("a colon at the top level is AND") {
  CHECK(canonical("notin,node,zk : in,rack,all/web") == "AND(notin,node,zk:in,rack,all/web)");
}

TEST_CASE("affinity is 1 to Int.MAX, and 0 to Int.MAX draws a warning") {
  CHECK(term("cardinality,node,a,1,Int.MAX") == term("in,node,a"));
  CHECK(term("cardinality,node,a,1,2147483647") == term("in,node,a"));
  CHECK(parse_expression("cardinality,node,a,1,Int.MAX").warnings.empty());
  CHECK(contains(parse_expression("cardinality,node,a,0,Int.MAX").warnings.at(0), "always true"));
}

TEST_CASE("both bounds are required, in order, from 0 to Int.MAX") {
  for (const std::string bounds : {"", ",1", ",,1", ",2,1", ",-1,1", ",0,1.5", ",0,2147483648"}) {
    CAPTURE(bounds);
    CHECK(code("cardinality,node,a" + bounds) == ErrorCode::syntax);
  }
}

TEST_CASE("at-most keeps its bound for merging to lower") {
  CHECK(term("AT-MOST,node,all/*,3") ==
        Term{.space = Namespace::all, .name = "*", .min = 0, .max = 3, .bounds = Bounds::at_most});
  CHECK(canonical("at-most,rack,a,b,0") == "at-most,rack,a,b,0");
  CHECK(code("at-most,node,3") == ErrorCode::syntax);
}

TEST_CASE("each of several targets is a term of its own") {
  const auto tree = parse_expression("cardinality,node,a,14,1,2").tree;
  CHECK(tree.kind == Tree::Kind::all_of);
  REQUIRE(tree.children.size() == 2);
  CHECK(tree.children[0].term == Term{.name = "a", .min = 1, .max = 2});
  CHECK(tree.children[1].term == Term{.name = "14", .min = 1, .max = 2});
}

TEST_CASE("a target may name any of five namespaces") {
  CHECK(term("in,node,self/a") == term("in,node,a"));
  CHECK(term("in,node,not-self/a") == Term{.space = Namespace::not_self, .name = "a"});
  CHECK(term("in,node,all/a") == Term{.space = Namespace::all, .name = "a"});
  CHECK(term("in,node,app-id/x/a") == Term{.space = Namespace::app_id, .owner = "x", .name = "a"});
  CHECK(term("in,node,app-tag/x/a") ==
        Term{.space = Namespace::app_tag, .owner = "x", .name = "a"});
  for (const std::string target : {"all/", "/a", "ALL/a", "all/x/a", "app-id/a", "app-tag//a"}) {
    CAPTURE(target);
    CHECK(code("in,node," + target) == ErrorCode::syntax);
  }
}

TEST_CASE("a bare tag draws a warning in a global constraint alone") {
  CHECK(contains(parse_expression("notin,node,a", {.global = true}).warnings.at(0), "'all/a'"));
  CHECK(parse_expression("notin,node,self/a,all/b,k=v", {.global = true}).warnings.empty());
  CHECK(parse_expression("notin,node,a").warnings.empty());
}

TEST_CASE("both spellings of an attribute are one term") {
  CHECK(term("k=v2,v1,v2") == term("in,node,k=[v1:v2]"));
  CHECK(term("k != [v1 : v2]") == term("notin,node,k=[v1:v2]"));
  CHECK(canonical("notin,node,k=[b:a]") == "k!=a,b");
  CHECK(canonical("notin,rack,k=[b:a]") == "notin,rack,k=[a:b]");
  CHECK(code("cardinality,node,k=v,0,1") == ErrorCode::syntax);
}

TEST_CASE("tags and attributes mix, with a warning where a slip is likely") {
  CHECK(canonical("in,rack,a,k=v,b") == "in,rack,a,k=[v],b");
  CHECK(parse_expression("in,rack,a,k=[v],b").warnings.empty());
  CHECK(contains(parse_expression("in,node,k=v1,v2").warnings.at(0), "'v2' is read as a tag"));
  CHECK(contains(parse_expression("zk=3,NOTIN,NODE,zk").warnings.at(0), "read as its values"));
}

TEST_CASE("the default prefix is no part of a key, and two keys are built in") {
  CHECK(term("rm.yarn.io/k=v") == term("k=v"));
  CHECK(term("nm.yarn.io/k=v").name == "nm.yarn.io/k");
  CHECK(term("rm.yarn.io/host=h").subject == Subject::host);
  CHECK(term("yarn_node_partition/!=gpu") ==
        Term{.subject = Subject::partition, .values = {"gpu"}, .min = 0, .max = 0});
}

TEST_CASE("a scope is node, rack or a declared level, in any case") {
  CHECK(canonical("in,ZONE,a", {"Zone"}) == "in,zone,a");
  const auto unknown = [] { berth::compile_expression("in,row,a", {"zone"}); };
  CHECK(code_of(unknown) == ErrorCode::not_found);
  CHECK(contains(message_of(unknown), "unknown scope 'row': expected one of node, rack, zone"));
}

TEST_CASE("blanks may surround any token, and no word is reserved") {
  CHECK(canonical("\r\n Or (\tNotIn , Rack , Web\n:\nin = notin )\n") ==
        "OR(notin,rack,Web:in=notin)");
  CHECK(canonical("in,node,in,node,AND") == "in,node,in,node,AND");
}

TEST_CASE("what Hadoop misreads in silence is an error") {
  for (const std::string text :
       {"", "in,node", "in,node,a b", "ANDROID(in,node,a)", "OR(in,node,a)x", "AND(in,node,a))",
        "AND((in,node,a)", "AND()", "AND(in,node,a:)", "k=!v", "k>=8", "k=a=b", "a=1,b=2", "k=[a",
        "in,node,a;b", "in,node,k!=v"}) {
    CAPTURE(text);
    CHECK(code(text) == ErrorCode::syntax);
  }
}

TEST_CASE("an error shows the column, what was expected and a caret") {
  CHECK(error("AND(in,node,a b)") ==
        "expression, column 15: expected ':' or ')', found 'b'\n"
        "  AND(in,node,a b)\n"
        "                ^");
  CHECK(error("in,rack\n") ==
        "expression, column 8: expected ',' and a tag, found the end\n"
        "  in,rack\n"
        "         ^");
}

TEST_CASE("an error in text of several lines shows its own line") {
  CHECK(error("AND(\r\n\tin,node,é;\r\n)") ==
        "expression, line 2, column 11: expected ':' or ')', found ';'\n"
        "   in,node,é; \n"
        "            ^");
}

TEST_CASE("an error escapes control characters") {
  CHECK(error("k=v\x1b[2J") ==
        "expression, column 4: expected ':' or the end, found '\\x1b'\n"
        "  k=v\\x1b[2J\n"
        "     ^");
}

TEST_CASE("an error in long text shows a window of whole characters") {
  const auto message = error("in,node," + repeated("é,", 500) + ";" + repeated("é", 500));
  CHECK(contains(message, "column 1009:"));
  CHECK(message.ends_with("\n  ...," + repeated("é,", 18) + ";" + repeated("é", 18) + "...\n" +
                          std::string(42, ' ') + "^"));
}

TEST_CASE("tags and values stop at 255 bytes") {
  for (const std::string start : {"in,node,all/", "k="}) {
    CHECK_FALSE(code(start + std::string(limits::tag_bytes, 'x')));
    CHECK(code(start + std::string(limits::tag_bytes + 1, 'x')) == ErrorCode::limit);
  }
}

TEST_CASE("text past a limit is refused") {
  CHECK(code(nested(limits::expression_depth + 1)) == ErrorCode::limit);
  CHECK(code(repeated("AND(", 200'000)) == ErrorCode::limit);
  CHECK_FALSE(code("in,node" + repeated(",a", limits::expression_terms)));
  CHECK(code("in,node" + repeated(",a", limits::expression_terms + 1)) == ErrorCode::limit);
  CHECK(code("k=v" + std::string(limits::expression_bytes, ' ')) == ErrorCode::limit);
}

TEST_CASE("text is accepted only if its canonical form is within the limits too") {
  CHECK(canonical(nested(limits::expression_depth)) == nested(limits::expression_depth));
  CHECK(code("a=b:" + nested(limits::expression_depth)) == ErrorCode::limit);
  const auto full =
      repeated("k=" + std::string(253, 'v') + ':', 4095) + "in,rack," + std::string(248, 't');
  REQUIRE(full.size() == limits::expression_bytes);
  CHECK(code(full) == ErrorCode::limit);
}

TEST_CASE("a spec is a list of entries, each with its own constraint") {
  const auto spec = parse_spec("zk(3),NOTIN,NODE,zk : web( 2 ) : in(5), AND(k=v:IN,RACK,zk)");
  REQUIRE(spec.entries.size() == 3);
  CHECK(spec.entries[0].tag == "zk");
  CHECK(spec.entries[0].count == 3);
  CHECK(spec.entries[0].expression == "notin,node,zk");
  CHECK(spec.entries[1].expression.empty());
  CHECK(spec.entries[2].expression == "AND(k=v:in,rack,zk)");
  CHECK(berth::compile_spec("a( 1 ):b(2), K = v").canonical == "a(1):b(2),K=v");
}

TEST_CASE("the older spelling of a spec is an error that shows the new one") {
  CHECK(contains(message_of([] { parse_spec("zk=3,NOTIN,NODE,zk"); }), "expected 'zk(3)'"));
}

TEST_CASE("a malformed or oversized spec is refused") {
  for (const std::string text : {"", "zk", "zk(3),", "zk(3):", "zk(-1)", "zk(x)", "(3)", "*(1)",
                                 "all/zk(1)", "a(1);b(1)", "a(1),in,node,x:in,node,y"}) {
    CAPTURE(text);
    CHECK(code_of([&] { parse_spec(text); }) == ErrorCode::syntax);
  }
  const auto most = "a(" + std::to_string(limits::gang_members) + ")";
  CHECK(parse_spec(most).entries.at(0).count == limits::gang_members);
  CHECK(code_of([&] { parse_spec(most + ":b(1)"); }) == ErrorCode::limit);
}

TEST_CASE("a lone target is read as it is in an expression") {
  CHECK(parse_target("Rack", "app-id/a1/db") == term("in,rack,app-id/a1/db"));
  CHECK(target_text(parse_target("node", "self/db")) == "db");
  CHECK(code_of([] { parse_target("node", "a,b"); }) == ErrorCode::syntax);
  CHECK(code_of([] { parse_target("zone", "a"); }) == ErrorCode::not_found);
}
