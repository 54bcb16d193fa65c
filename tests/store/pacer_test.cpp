// Writers that take turns at the lock, on a clock that the test moves.

#include "store/pacer.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace berth::store::pacer_test {
namespace {

using namespace std::chrono_literals;
using Clock = Pacer::Clock;

struct Writer {
  Clock::duration holds;
  Clock::duration thinks;
  Pacer pacer{};
  Clock::time_point next{1h};
  bool is_asleep = false;
  int writes = 0;
  int sleeps = 0;
  int collisions = 0;
  Clock::duration longest_sleep{};
};

// Each writer has a core, and the lock goes to them in the order in which they ask.
void run(std::vector<Writer>& writers, Clock::rep booked = 0) {
  std::atomic<Clock::rep> booked_until = booked;
  for (Clock::time_point free_at; free_at < Clock::time_point(1h + 200 * Pacer::slice);) {
    Writer& writer = *std::ranges::min_element(writers, {}, &Writer::next);
    const auto now = writer.next;
    if (std::exchange(writer.is_asleep, false)) writer.pacer.begin_period(now);
    if (writer.pacer.is_watching()) writer.next = writer.pacer.arrive(now, booked_until);
    if (writer.next > now) {
      writer.is_asleep = true;
      writer.longest_sleep = std::max(writer.longest_sleep, writer.next - now);
      ++writer.sleeps;
      continue;
    }
    if (free_at > now) writer.pacer.meet_rival(free_at, free_at - now);
    writer.collisions += free_at > now ? 1 : 0;
    writer.pacer.hold(writer.holds);
    free_at = std::max(free_at, now) + writer.holds;
    writer.next = free_at + writer.thinks;
    ++writer.writes;
  }
}

const Writer busy{.holds = 2us, .thinks = 700ns};
const Writer thinker{.holds = 4us, .thinks = 9us};

TEST_CASE("eight busy writers take equal turns, keep the lock in use and seldom collide") {
  std::vector alone{busy};
  run(alone);
  CHECK(alone[0].sleeps == 0);
  std::vector writers(8, busy);
  run(writers);
  for (const Writer& writer : writers) {
    CHECK(writer.writes > 0.9 * alone[0].writes / 8);
    CHECK(writer.collisions < writer.writes / 10);
    CHECK(writer.longest_sleep <= 8 * Pacer::slice);
  }
}

TEST_CASE("writers that mostly think never sleep, though they collide") {
  std::vector writers{thinker, {.holds = 5us, .thinks = 7us}};
  run(writers);
  CHECK(writers[0].collisions + writers[1].collisions > 1000);
  CHECK(writers[0].sleeps + writers[1].sleeps == 0);
}

TEST_CASE("a busy writer leaves a thinking one half the time, and keeps the other half") {
  std::vector writers{busy, thinker};
  run(writers);
  CHECK(writers[1].sleeps == 0);
  CHECK(writers[0].sleeps == doctest::Approx(100).epsilon(0.1));
}

TEST_CASE("a busy writer does not sleep for one that writes now and then") {
  std::vector writers{busy, {.holds = 3us, .thinks = 500us}};
  run(writers);
  CHECK(writers[0].collisions > 100);
  CHECK(writers[0].sleeps == 0);
}

TEST_CASE("a booking by another clock holds nobody up") {
  std::vector writers(2, busy);
  run(writers, Clock::time_point(1000h).time_since_epoch().count());
  CHECK(writers[0].sleeps > 50);
  CHECK(std::max(writers[0].longest_sleep, writers[1].longest_sleep) <= 2 * Pacer::slice);
}

}  // namespace
}  // namespace berth::store::pacer_test
