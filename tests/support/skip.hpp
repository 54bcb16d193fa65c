#pragma once

namespace berth::test {

// Says that this machine cannot make the current case's check. The other cases still run, and
// unless one of them fails, meson shows the test as skipped.
void report_skip(const char* reason);

}  // namespace berth::test
