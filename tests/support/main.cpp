#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>

#include "skip.hpp"

namespace {

constexpr int meson_skip_status = 77;

bool has_skipped = false;

}  // namespace

// tools/test repeats these lines in its summary.
void berth::test::report_skip(const char* reason) {
  has_skipped = true;
  std::printf("skipped: %s (%s)\n", doctest::getContextOptions()->currentTest->m_name, reason);
  std::fflush(stdout);
}

int main(int count, char** arguments) {
  const int status = doctest::Context(count, arguments).run();
  return status == 0 && has_skipped ? meson_skip_status : status;
}
