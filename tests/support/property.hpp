#pragma once

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <cstdlib>

namespace berth::test {

// Checks a RapidCheck property on 1,000 cases from a fixed seed, unless RC_PARAMS asks for others.
// RapidCheck takes its settings only from there, and only once.
template <class Property>
void check_property(const Property& property) {
  setenv("RC_PARAMS", "seed=1 max_success=1000", /*replace=*/0);
  CHECK(rc::check(property));
}

}  // namespace berth::test
