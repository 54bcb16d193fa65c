// Apart from the rest of the rig, which sees the store's headers with their empty crash_point().

#include <unistd.h>

#include <csignal>
#include <cstdint>

#include "rig.hpp"

namespace {

std::uint64_t stores_left = 0;
int signal_to_send = 0;

}  // namespace

namespace berth::store {

void crash_point() {
  if (stores_left == 0) return;
  if (--stores_left == 0) ::kill(::getpid(), signal_to_send);
}

}  // namespace berth::store

namespace berth::test {

void signal_at_store(std::uint64_t nth, int signal) {
  stores_left = nth;
  signal_to_send = signal;
}

}  // namespace berth::test
