#pragma once

// Threads that run jobs in the order given, so that whoever gives them never waits for the network.

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace berth::kube {

class WorkerPool {
 public:
  explicit WorkerPool(unsigned threads);
  // Finishes the jobs that have begun, and drops the rest.
  ~WorkerPool();

  // What it throws is logged.
  void add(std::function<void()> job);
  // The jobs that have not finished.
  [[nodiscard]] std::size_t load() const { return load_; }

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::function<void()>> jobs_;
  std::atomic<std::size_t> load_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace berth::kube
