#include <berth/compile.hpp>
#include <berth/limits.hpp>

#include <doctest/doctest.h>

#include "support/errors.hpp"

namespace berth::test::score_test {
namespace {

std::string error_in(const std::string& score) {
  return message_of([&] { compile_score(score); });
}

std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_CASE("a score has one spelling, which keeps the brackets that matter") {
  for (const auto& [written, canonical] : std::vector<std::pair<std::string, std::string>>{
           {" FREE( nvidia.com/gpu )-.5*(1e3)", "free(nvidia.com/gpu) - 0.5 * 1000"},
           {"1-(2-3)+(4*5)/(6/7)", "1 - (2 - 3) + (4 * 5) / (6 / 7)"},
           {"--1 - -(-need(x))", "1 - -(-need(x))"},
           {"max(1,2+3,abs(-4))", "max(1, 2 + 3, abs(-4))"},
           {"count( RACK , all/[ a = b ] )*holds(x=y : in,rack,z)",
            "count(rack,all/[a=b]) * holds(AND(x=y:in,rack,z))"}}) {
    CHECK(compile_score(written).canonical == canonical);
    CHECK(compile_score(canonical).canonical == canonical);
  }
}

TEST_CASE("constants are folded into the instructions beside them") {
  CHECK(
      compile_score("(free(cpu) - 1 - 1) / capacity(cpu) - count(rack,web) / (5 * 2) + 0 * free(x)")
          .listing ==
      "  0  free          r0, cpu  plus -2\n"
      "  1  capacity      r1, cpu\n"
      "  2  divide        r0, r1\n"
      "  3  count         r1, rack,web  times -0.1\n"
      "  4  add           r0, r1\n");
  CHECK(compile_score("free(cpu) / (2 - 2) + min(3, 4)").listing ==
        "  0  zero          r0  plus 3\n");
}

TEST_CASE("a malformed score is refused at its column") {
  for (const auto& [score, column] :
       std::vector<std::pair<std::string, int>>{{"free(cpu) +", 12},
                                                {"free cpu", 6},
                                                {"free()", 6},
                                                {"used(cpu)", 1},
                                                {"2 free(cpu)", 3},
                                                {"(1 + 2", 7},
                                                {"min(1)", 6},
                                                {"abs(1, 2)", 6},
                                                {"1 + count(rack)", 15},
                                                {"4Gi", 2},
                                                {"1 + holds(in,node)", 18},
                                                {"count(node,[a=b)", 16},
                                                {"inf", 1},
                                                {". + 1", 1},
                                                {" ", 1}}) {
    CAPTURE(score);
    CHECK(code_of([&text = score] { compile_score(text); }) == ErrorCode::syntax);
    CHECK(error_in(score).starts_with("score, column " + std::to_string(column) + ":"));
  }
  CHECK(contains(error_in("count(zone,web)"), "unknown scope 'zone'"));
}

TEST_CASE("the limits of an expression apply to a score") {
  const auto nested = [](std::size_t depth) {
    return repeated("abs(", depth) + "free(x)" + repeated(")", depth);
  };
  const auto code = [](const std::string& score) { return code_of([&] { compile_score(score); }); };
  CHECK(!code(nested(limits::expression_depth)));
  CHECK(code(nested(limits::expression_depth + 1)) == ErrorCode::limit);
  CHECK(code(repeated("(", 100'000)) == ErrorCode::limit);
  CHECK(!code(repeated("-", 100'000) + "1"));
  CHECK(!code(repeated("free(x)+", limits::expression_terms - 1) + "1"));
  CHECK(code(repeated("free(x)+", limits::expression_terms) + "1") == ErrorCode::limit);
  CHECK(code(repeated("holds(a=b:c=d:e=f)+", limits::expression_terms / 4) + "1") ==
        ErrorCode::limit);
  CHECK(code(repeated(" ", limits::expression_bytes) + "1") == ErrorCode::limit);
  CHECK(code("1e39") == ErrorCode::limit);
}

}  // namespace
}  // namespace berth::test::score_test
