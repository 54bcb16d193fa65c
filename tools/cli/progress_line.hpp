#pragma once

#include <berth/progress.hpp>

#include <chrono>
#include <optional>
#include <string>

namespace berth::tools {

// While it lives, shows what the library reports on one line of standard error, which it wipes at
// the end. Only on a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

 private:
  void show(std::string_view step, std::uint64_t done, std::uint64_t total);

  std::string step_;
  std::chrono::steady_clock::time_point shown_at_;
  std::optional<Progress> progress_;
};

// Returns what `work` does.
template <class Work>
auto with_progress(const Work& work) {
  const ProgressLine line;
  return work();
}

}  // namespace berth::tools
