#pragma once

// Carries a scheduler's decisions to the API server, many at a time. Each ends by putting a call of
// `done` in the scheduler's inbox, with what went wrong or with nothing.

#include "kube/client/writes.hpp"
#include "leases.hpp"
#include "task_queue.hpp"

namespace berth::kube {

enum class Hold : std::uint8_t {
  fresh,  // The place is released if the Binding is refused.
  kept,   // The place stays: an earlier Binding's success may be why this one is refused.
};

class ApiDispatcher {
 public:
  using Done = std::function<void(const std::string& failure)>;

  ApiDispatcher(Api& api, Leases& leases, Monitor& monitor, TaskQueue& inbox, std::string name)
      : api_(api), leases_(leases), monitor_(monitor), inbox_(inbox), scheduler_(std::move(name)) {}
  ~ApiDispatcher() { ending_.request_stop(); }

  // The dispatcher is full when more decisions would only wait.
  [[nodiscard]] bool is_full() const { return urgent_calls_ >= most_urgent_calls; }

  // Posts the Binding of a pod whose place is held under a lease, and settles the lease.
  void bind(Binding binding, Hold hold, Done done);
  // This is for a write whose effect the caller watches for, so only a sure refusal is a failure.
  void write(Call call, Done done);
  // `victims` leaves out the pods that are ending already.
  void preempt(std::vector<Binding> places, std::vector<std::string> victims, Done done);
  void set_condition(const Pod& pod, const PodCondition& condition, Done done);

 private:
  // So many keep the API server busy, and yet a pod of high priority is soon next.
  static constexpr std::size_t most_urgent_calls = 128;

  void dispatch_urgent(Done done, std::function<void()> calls);
  void evict(const PodName& victim, const PodName& preemptor);
  void record_event(const PodName& pod, EventReason what, std::string_view note);

  Api& api_;
  Leases& leases_;
  Monitor& monitor_;
  TaskQueue& inbox_;
  std::string scheduler_;
  std::atomic<std::size_t> urgent_calls_ = 0;
  std::atomic<Clock::time_point> last_urgent_{};
  std::stop_source ending_;
  // The other queues add to this one, so it must outlive them.
  TaskQueue events_{1};
  TaskQueue conditions_{2};
  TaskQueue urgent_{32};
};

}  // namespace berth::kube
