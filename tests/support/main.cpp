#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdio>
#include <utility>

#include "skip.hpp"

namespace {

constexpr int meson_skip_status = 77;

const doctest::detail::TestCase* last_skipped = nullptr;

}  // namespace

// tools/test repeats these lines in its summary.
void berth::test::report_skip(const char* reason) {
  const auto* current = doctest::getContextOptions()->currentTest;
  if (std::exchange(last_skipped, current) == current) return;
  std::printf("skipped: %s (%s)\n", current->m_name, reason);
  std::fflush(stdout);
}

int main(int count, char** arguments) {
  const int status = doctest::Context(count, arguments).run();
  return status == 0 && last_skipped != nullptr ? meson_skip_status : status;
}
