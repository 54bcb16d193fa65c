#pragma once

#include <doctest/doctest.h>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

namespace berth::test {

// Checks a RapidCheck property from a fixed seed, which rc::check takes only from the environment.
template <class Property>
void check_property(int cases, const Property& property) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = cases;
  rc::detail::TestListenerAdapter quiet;
  const auto result =
      rc::detail::checkProperty(rc::detail::toProperty(property), {}, params, quiet, {});
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  CHECK_MESSAGE(result.template is<rc::detail::SuccessResult>(), report.str());
}

}  // namespace berth::test
