#include "runner.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <thread>

namespace berth::engine {
namespace {

// Binding a term costs about as much as scanning this many tiles for it.
constexpr std::size_t binding_tiles = 16;

bool keeps_a_census(const Runner::Worker& worker) {
  return worker.evaluator.counter().recounts() > 0;
}

}  // namespace

struct Runner::Pool {
  explicit Pool(unsigned threads)
      : arena(threads == 0 ? tbb::task_arena::automatic
                           : static_cast<int>(std::min(threads, 1024U))),
        workers(static_cast<std::size_t>(arena.max_concurrency())) {}

  // Calls `work(worker, first, end)` for ranges that make up [0, count).
  template <class Work, class Partitioner>
  void for_ranges(std::size_t count, Partitioner&& partitioner, const Work& work) {
#ifdef BERTH_THREAD_SANITIZER
    // ThreadSanitizer cannot see how oneTBB hands work over, so plain threads share the data.
    std::ignore = partitioner;
    std::vector<std::jthread> threads;
    for (std::size_t i = 0, parts = workers.size(); i < parts; ++i) {
      threads.emplace_back(work, std::ref(workers[i]), count * i / parts, count * (i + 1) / parts);
    }
#else
    arena.execute([&] {
      tbb::parallel_for(
          tbb::blocked_range<std::size_t>(0, count),
          [&](const tbb::blocked_range<std::size_t>& range) {
            work(workers[tbb::this_task_arena::current_thread_index()], range.begin(), range.end());
          },
          partitioner);
    });
#endif
  }

  tbb::task_arena arena;
  std::vector<Worker> workers;
  // This partitioner gives each thread the same tiles each time, which are then still in its cache,
  // and lets a quick thread take some from a slow one.
  tbb::affinity_partitioner by_affinity;
};

Runner::Runner(unsigned threads, ParallelThresholds thresholds)
    : threads_(threads), thresholds_(thresholds) {}

Runner::~Runner() = default;

Runner::Pool& Runner::pool() {
  if (!pool_) pool_ = std::make_unique<Pool>(threads_);
  return *pool_;
}

bool Runner::is_worth_sharing(std::size_t tiles, std::size_t terms) const {
  return threads_ != 1 && tiles >= thresholds_.scan_tiles && tiles * terms >= thresholds_.scan_work;
}

void Runner::share(std::size_t tiles, std::size_t terms, const TileWork& work) {
  if (!is_worth_sharing(tiles, terms)) return work(own_, 0, tiles);
  pool().for_ranges(tiles, pool().by_affinity, work);
}

void Runner::run(const Snapshot& view, Task task) {
  const Plan& plan = *task.plan;
  Bitmap& bits = *task.answer;
  const std::size_t tiles = table::tile_count(view);
  if (!is_worth_sharing(tiles, plan.probes.size())) return evaluator().scan(view, plan, bits);
  // A thread makes a binding sooner than it fetches one from another core. But a census is worth
  // taking only once.
  const bool binds_once =
      keeps_a_census(own_) || std::ranges::any_of(pool().workers, keeps_a_census);
  const auto bind = [&](Worker& worker) {
    worker.evaluator.bind(worker.binding, view, plan);
    worker.evaluator.prepare(worker.binding);
  };
  if (binds_once) bind(own_);
  bits.resize(tiles * tile_words);
  for (Worker& worker : pool().workers) worker.is_bound = false;
  const auto scan = [&](Worker& worker, std::size_t first, std::size_t end) {
    if (!binds_once && !std::exchange(worker.is_bound, true)) bind(worker);
    for_each_window(first, end, [&](Window window) {
      worker.evaluator.scan((binds_once ? own_ : worker).binding, window,
                            &bits[window.first_word()]);
    });
  };
  pool().for_ranges(tiles, pool().by_affinity, scan);
}

void Runner::run(const Snapshot& view, std::span<const Task> tasks) {
  if (tasks.size() == 1) return run(view, tasks[0]);
  std::size_t terms = 0;
  for (const Task& task : tasks) terms += task.plan->probes.size();
  const auto run_range = [&](Worker& worker, std::size_t first, std::size_t end) {
    for (; first < end; ++first)
      worker.evaluator.scan(view, *tasks[first].plan, *tasks[first].answer);
  };
  if (threads_ == 1 || terms * (table::tile_count(view) + binding_tiles) < thresholds_.batch_work) {
    return run_range(own_, 0, tasks.size());
  }
  pool().for_ranges(tasks.size(), tbb::auto_partitioner(), run_range);
}

}  // namespace berth::engine
