#include "worker_pool.hpp"

#include "kube/monitor.hpp"

namespace berth::kube {

WorkerPool::WorkerPool(unsigned threads) {
  while (threads_.size() < threads)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

WorkerPool::~WorkerPool() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

void WorkerPool::add(std::function<void()> job) {
  ++load_;
  {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  added_.notify_one();
}

void WorkerPool::work(const std::stop_token& stop) {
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

}  // namespace berth::kube
