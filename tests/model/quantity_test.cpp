#include <berth/quantity.hpp>

#include <doctest/doctest.h>

#include <limits>

#include "support/errors.hpp"

using berth::ErrorCode;
using berth::Quantity;
using berth::test::code_of;

TEST_CASE("a quantity reads Kubernetes' suffixes exactly") {
  CHECK(Quantity("500m").thousandths() == 500);
  CHECK(Quantity("1.5").thousandths() == 1500);
  CHECK(Quantity("+.5k").thousandths() == 500'000);
  CHECK(Quantity("1G").thousandths() == 1'000'000'000'000);
  CHECK(Quantity("1Gi").thousandths() == 1'073'741'824'000);
  CHECK(Quantity("1.5Ki").thousandths() == 1'536'000);
  CHECK(Quantity("1e3") == Quantity(1000));
  CHECK(Quantity("1E3") == Quantity(1000));
  CHECK(Quantity("25e-2") == Quantity(0.25));
  CHECK(Quantity("0E") == Quantity());
  CHECK(Quantity(0.1).thousandths() == 100);
}

TEST_CASE("a quantity rounds up to a thousandth") {
  CHECK(Quantity("100u").thousandths() == 1);
  CHECK(Quantity("1e-400").thousandths() == 1);
  CHECK(Quantity("1.0001").thousandths() == 1001);
  CHECK(Quantity("1.000000000000000000000000000000000000000000001").thousandths() == 1001);
}

TEST_CASE("malformed, negative and oversized quantities are refused") {
  for (const char* text : {"", "Gi", ".", "1g", "1K", "1gi", "1GB", "1GiB", "1 Gi", "1e3Mi", "1e",
                           "-1", "1E", "8Ei", "9223372036854775.808", "1e400", "0x10", "1,5"}) {
    CAPTURE(text);
    CHECK(code_of([&] { return Quantity(text); }) == ErrorCode::invalid_argument);
  }
  CHECK(code_of([] { return Quantity(-1); }) == ErrorCode::invalid_argument);
  CHECK(code_of([] { return Quantity(std::numeric_limits<double>::infinity()); }) ==
        ErrorCode::invalid_argument);
}

TEST_CASE("a quantity prints in a form that reads back") {
  for (const char* text : {"0", "32", "500m", "1500m", "128Gi", "1000", "9223372036854775807m"}) {
    CHECK(Quantity(text).to_string() == text);
  }
}
