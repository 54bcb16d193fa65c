#include <berth/progress.hpp>

#include <utility>

namespace berth::inline BERTH_ABI {
namespace {

thread_local Progress* newest_progress = nullptr;

}  // namespace

Progress::Progress(Listener listener)
    : listener_(std::move(listener)), outer_(std::exchange(newest_progress, this)) {}

Progress::~Progress() {
  newest_progress = outer_;
}

void Progress::report(std::string_view step, std::uint64_t done, std::uint64_t total) {
  if (newest_progress != nullptr) newest_progress->listener_(step, done, total);
}

}  // namespace berth::inline BERTH_ABI
