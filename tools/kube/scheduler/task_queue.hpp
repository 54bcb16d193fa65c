#pragma once

// Tasks run in the order given, so that whoever gives them never waits. They run on the queue's own
// threads or, if it has none, on whichever thread calls run_one().

#include <thread>

#include "kube/client/backoff.hpp"
#include "kube/monitor.hpp"

namespace berth::kube {

class TaskQueue {
 public:
  explicit TaskQueue(unsigned threads) {
    while (threads_.size() < threads) {
      threads_.emplace_back([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) run_one(stop, Clock::now() + std::chrono::hours(1));
      });
    }
  }

  // Finishes the tasks that have begun, and drops the rest.
  ~TaskQueue() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  void add(std::function<void()> task) {
    ++load_;
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    added_.notify_one();
  }

  // Runs the first task, unless none comes by `until` or a stop. What the task throws is logged.
  void run_one(const std::stop_token& stop, Clock::time_point until) {
    std::unique_lock lock(mutex_);
    if (!added_.wait_until(lock, stop, until, [this] { return !tasks_.empty(); })) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    try {
      task();
    } catch (const std::exception& error) {
      log(error.what());
    }
    --load_;
  }

  // Counts the tasks that have not finished.
  [[nodiscard]] std::size_t load() const { return load_; }

 private:
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::function<void()>> tasks_;
  std::atomic<std::size_t> load_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace berth::kube
