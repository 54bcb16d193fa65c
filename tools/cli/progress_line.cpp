#include "progress_line.hpp"

#include <unistd.h>

#include "terminal.hpp"

namespace berth::tools {
namespace {

constexpr const char* wipe_line = "\r\033[K";

}  // namespace

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) == 1) progress_.emplace(std::bind_front(&ProgressLine::show, this));
}

ProgressLine::~ProgressLine() {
  if (!step_.empty()) std::fputs(wipe_line, stderr);
}

void ProgressLine::show(std::string_view step, std::uint64_t done, std::uint64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (step == step_ && now - shown_at_ < std::chrono::milliseconds(100)) return;
  step_ = step;
  shown_at_ = now;
  std::string text = wipe_line + printable(step);
  if (done != 0 || total != 0) text += ": " + grouped(done);
  if (total != 0) text += " of " + grouped(total);
  std::fputs(text.c_str(), stderr);
}

}  // namespace berth::tools
