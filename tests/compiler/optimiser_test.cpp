#include "constraint/optimiser.hpp"

#include <berth/compile.hpp>
#include <berth/limits.hpp>

#include <doctest/doctest.h>

#include "constraint/bytecode.hpp"
#include "constraint/expression_parser.hpp"
#include "constraint/printer.hpp"

using namespace berth::constraint;

namespace {

Tree parsed(std::string_view text) {
  const std::vector<std::string> levels{"zone"};
  return parse_expression(text, {.levels = levels}).tree;
}

std::string optimised(std::string_view text) {
  return to_text(optimise(parsed(text)));
}

Tree free_memory(std::int64_t thousandths) {
  return leaf({.subject = Subject::resource, .name = "memory", .min = thousandths});
}

}  // namespace

TEST_CASE("groups are flattened and duplicates dropped") {
  CHECK(optimised("AND(notin,node,foo:AND(notin,node,foo,bar))") == "notin,node,bar,foo");
  CHECK(optimised("OR(in,node,a:in,node,b):OR(in,node,b:in,node,a)") == "OR(in,node,a:in,node,b)");
}

TEST_CASE("ranges on one column are combined") {
  CHECK(optimised("cardinality,node,a,0,5:cardinality,node,a,2,9") == "cardinality,node,a,2,5");
  CHECK(optimised("in,zone,a:notin,zone,a") == "false");
  CHECK(optimised("OR(notin,node,a:cardinality,node,a,1,3)") == "cardinality,node,a,0,3");
  CHECK(optimised("in,node,a:notin,node,all/a") == "AND(in,node,a:notin,node,all/a)");
}

TEST_CASE("bounds that are not yet fixed are left alone") {
  CHECK(optimised("at-most,node,a,3:at-most,node,a,5") == "AND(at-most,node,a,3:at-most,node,a,5)");
  CHECK(optimise(leaf({.name = "a", .min = 0, .max = -1, .bounds = Bounds::spread})).kind ==
        Tree::Kind::term);
  CHECK(to_text(optimise(leaf({.name = "a", .min = 0, .max = -1}))) == "false");
}

TEST_CASE("what every count satisfies is true, except at a declared level") {
  CHECK(optimised("cardinality,rack,a,0,Int.MAX") == "true");
  CHECK(optimised("OR(k=v:k!=v)") == "true");
  CHECK(optimised("cardinality,zone,a,0,Int.MAX") == "cardinality,zone,a,0,Int.MAX");
  CHECK(optimised("OR(in,zone,k=v:notin,zone,k=v)") == "OR(notin,zone,k=v:in,zone,k=v)");
}

TEST_CASE("value lists merge only where a node with several values gets the same answer") {
  CHECK(optimised("OR(k=a:k=c,b:k=b)") == "k=a,b,c");
  CHECK(optimised("k!=b:k!=a") == "k!=a,b");
  CHECK(optimised("k=a:k=b") == "in,node,k=a,k=b");
  CHECK(optimised("OR(k!=a:k!=b)") == "OR(k!=a:k!=b)");
}

TEST_CASE("schedulable comes first and resources last, however large") {
  const auto tree =
      optimise(all_of({free_memory(8'000'000'000'000), parsed("OR(a=1:b=2)"),
                       parsed("in,rack,a:in,node,a"), leaf({.subject = Subject::schedulable})}));
  const auto program = assemble(tree);
  CHECK(program.terms.at(program.code.front().operand).get().subject == Subject::schedulable);
  CHECK(program.code.back().opcode == Opcode::fit);
  CHECK(program.terms.at(program.code.back().operand).get() == free_memory(8'000'000'000'000).term);
}

TEST_CASE("only the terms outside every OR are required") {
  const auto tree = parsed("AND(OR(a=1:AND(b=1:c=1)):d=1):AND(a=1:e=1)");
  const auto program = assemble(tree);
  std::string names;
  for (const auto number : program.required) names += program.terms.at(number).get().name;
  CHECK(names == "dae");
}

TEST_CASE("the listing has a line for each instruction") {
  CHECK(berth::compile_expression("OR(os=linux:in,node,a):notin,rack,zk:in,node,db").listing ==
        "  0  load          r0, in,node,db\n"
        "  1  skip_if_empty r0, to the end\n"
        "  2  and_term      r0, notin,rack,zk\n"
        "  3  skip_if_empty r0, to the end\n"
        "  4  load          r1, in,node,a\n"
        "  5  or_term       r1, os=linux\n"
        "  6  and_register  r0, r1\n");
}

TEST_CASE("registers grow with depth, not with width") {
  std::string tags = "notin,node";
  std::string hosts = "OR(";
  for (std::size_t i = 0; i < berth::limits::expression_terms; ++i) {
    tags += ",t" + std::to_string(i);
    hosts += "host=h" + std::to_string(i) + ':';
  }
  hosts.back() = ')';
  const auto all_tags = optimise(parsed(tags));
  const auto wide = assemble(all_tags);
  CHECK(wide.registers == 1);
  CHECK(wide.terms.size() == berth::limits::expression_terms);
  const auto any_host = optimise(parsed(hosts));
  CHECK(assemble(any_host).code.size() == 1);
  const auto deep = parsed("a=1:OR(a=1:AND(b=1:a=1))");
  CHECK(assemble(deep).registers == 3);
  CHECK(assemble(deep).terms.size() == 2);
}
