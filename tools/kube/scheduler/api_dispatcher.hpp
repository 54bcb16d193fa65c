#pragma once

// Carries a scheduler's decisions to the API server, many at a time. Each ends by calling `done`
// from another thread, with what went wrong or with nothing.

#include <functional>

#include "kube/client/writes.hpp"
#include "nomination.hpp"
#include "worker_pool.hpp"

namespace berth::kube {

class ApiDispatcher {
 public:
  using Done = std::function<void(const std::string& failure)>;
  using Deadline = std::function<Clock::time_point()>;

  // No Binding is sent, no volume or device taken and no pod deleted after what `may_send_until`
  // then returns.
  ApiDispatcher(Api& api, Binder& binder, Monitor& monitor, std::string scheduler,
                Deadline may_send_until);
  ~ApiDispatcher();

  // The dispatcher is full when more decisions would only wait.
  [[nodiscard]] bool is_full() const;

  void bind(Binding binding, Hold hold, Done done);
  // This is for a write whose effect the caller watches for, so only a sure refusal is a failure.
  void write(Call call, Done done);
  // `victims` leaves out the pods that are ending already.
  void preempt(std::vector<Binding> places, std::vector<std::string> victims, Done done);
  void set_condition(const Pod& pod, const PodCondition& condition, Done done);

 private:
  void dispatch_urgent(std::function<void()> calls, Done done);
  void post(const Binding& binding, Hold hold);
  void evict(const PodName& victim, const PodName& preemptor);
  void record_event(const PodName& pod, EventReason what, std::string_view note);

  Api& api_;
  Binder& binder_;
  Monitor& monitor_;
  std::string scheduler_;
  Deadline may_send_until_;
  std::atomic<std::size_t> urgent_calls_ = 0;
  std::atomic<Clock::time_point> last_urgent_{};
  std::stop_source ending_;
  // The other pools add to this one, so it must outlive them.
  WorkerPool events_{1};
  WorkerPool conditions_{2};
  WorkerPool urgent_{32};
};

}  // namespace berth::kube
