#include "counted_blocks.hpp"

#include <doctest/doctest.h>
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_MONITOR_COMMAND(command)
#endif

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "skip.hpp"

namespace berth::test {
namespace {

// Valgrind makes an "event check" as it enters each block, and its statistics have their number in
// a line such as "--123-- scheduler: 10,610 event checks."
std::vector<std::uint64_t> new_counts_in(std::ifstream& log) {
  std::vector<std::uint64_t> counts;
  for (std::string line; std::getline(log, line);) {
    if (!line.ends_with(" event checks.")) continue;
    std::erase(line, ',');
    counts.push_back(std::stoull(line.substr(line.find(':') + 1)));
  }
  log.clear();
  return counts;
}

}  // namespace

std::uint64_t blocks_entered_by(const std::function<void()>& work) {
  const char* log_path = std::getenv("BERTH_VALGRIND_LOG");
  if (log_path == nullptr) {
    report_skip("only Valgrind can count its basic blocks, and not under a sanitizer");
    work();
    return 0;
  }
  VALGRIND_MONITOR_COMMAND("v.info stats");
  work();
  VALGRIND_MONITOR_COMMAND("v.info stats");
  static std::ifstream log(log_path);
  const auto counts = new_counts_in(log);
  REQUIRE(counts.size() == 2);
  REQUIRE(counts[0] < counts[1]);
  return counts[1] - counts[0];
}

}  // namespace berth::test
