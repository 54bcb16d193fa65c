#pragma once

// A pool runs jobs in the order given, so that whoever gives them never waits for the network.

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "kube/monitor.hpp"

namespace berth::kube {

class WorkerPool {
 public:
  explicit WorkerPool(unsigned threads) {
    while (threads_.size() < threads)
      threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  // Finishes the jobs that have begun, and drops the rest.
  ~WorkerPool() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  // What the job throws is logged.
  void add(std::function<void()> job) {
    ++load_;
    {
      const std::scoped_lock lock(mutex_);
      jobs_.push_back(std::move(job));
    }
    added_.notify_one();
  }

  // Counts the jobs that have not finished.
  [[nodiscard]] std::size_t load() const { return load_; }

 private:
  void work(const std::stop_token& stop) {
    for (;; --load_) {
      std::unique_lock lock(mutex_);
      added_.wait(lock, stop, [this] { return !jobs_.empty(); });
      if (stop.stop_requested()) return;
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      try {
        job();
      } catch (const std::exception& error) {
        log(error.what());
      }
    }
  }

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::function<void()>> jobs_;
  std::atomic<std::size_t> load_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace berth::kube
