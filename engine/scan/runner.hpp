#pragma once

// A Runner answers queries, on several threads when that pays. All of them share one snapshot.
// Small work runs on the caller's thread and never touches the thread pool.

#include "bitmap.hpp"
#include "evaluator.hpp"
#include "plan.hpp"

namespace berth::engine {

// Work is counted in terms times tiles; one of those takes some 3 ns. Waking a sleeping worker
// takes tens of microseconds.
struct ParallelThresholds {
  std::size_t batch_work = 20'000;
  std::size_t scan_work = 8'000;
  std::size_t scan_tiles = 1'024;
};

struct Task {
  const Plan* plan;
  Bitmap* answer;
};

class Runner {
 public:
  struct Worker {
    Evaluator evaluator;
    Binding binding;
    bool is_bound = false;  // The binding is of the query that the threads are sharing.
  };
  using TileWork = std::function<void(Worker&, std::size_t first_tile, std::size_t end_tile)>;

  // If `threads` is 0, there is one for each core.
  explicit Runner(unsigned threads, ParallelThresholds thresholds = {});
  ~Runner();

  void run(const Snapshot& view, Task task);
  void run(const Snapshot& view, std::span<const Task> tasks);

  // Calls `work` for ranges that make up the tiles, in parallel if that many terms are worth it.
  void share(std::size_t tiles, std::size_t terms, const TileWork& work);

  [[nodiscard]] Evaluator& evaluator() { return own_.evaluator; }

  [[nodiscard]] bool has_used_threads() const { return pool_ != nullptr; }

 private:
  struct Pool;

  Pool& pool();
  [[nodiscard]] bool is_worth_sharing(std::size_t tiles, std::size_t terms) const;

  unsigned threads_;
  ParallelThresholds thresholds_;
  Worker own_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace berth::engine
