#pragma once

#include <chrono>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

namespace berth::kube {

struct Subprocess {
  std::vector<std::string> words{};                // The first is looked for in $PATH.
  std::map<std::string, std::string> variables{};  // These are added to our own environment.
};

// Runs a program with no input, and returns what it prints. Its standard error is ours. Throws
// unless it succeeds in time; one that does not end is killed, with the processes that it started.
std::string output_of(Subprocess program, std::chrono::milliseconds timeout,
                      const std::stop_token& stop);

}  // namespace berth::kube
