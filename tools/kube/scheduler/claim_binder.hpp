#pragma once

// Gets volumes and devices for the claims of pods that hold places, while the scheduler goes on
// deciding. For each pod it reserves the free volumes that were chosen, then names the node on the
// claims that are to be provisioned, and then waits for Kubernetes to bind them all. After that it
// allocates and reserves the resource claims.
//
// A write counts only once the watch has shown it, and the next is not sent before. So an answer
// that is lost leaves nothing in doubt. Only the scheduler's thread may use this.

#include <list>

#include "api_dispatcher.hpp"
#include "kube/mirror/mirror.hpp"

namespace berth::kube {

class ClaimBinder {
 public:
  ClaimBinder(Mirror& mirror, ApiDispatcher& dispatcher)
      : mirror_(mirror), dispatcher_(dispatcher) {}

  // Calls `done` once the claims of all the pods are ready, which may be now, or when one's fail.
  void start(const std::vector<Binding>& places, ApiDispatcher::Done done);
  // Returns when to call it again.
  Clock::time_point poll();

 private:
  struct PodWait {
    Binding place;
    std::string written{};  // This tells the last write from the next.
    Clock::time_point resend_at{};
    std::string failure{};
  };
  struct Wait {
    std::vector<std::shared_ptr<PodWait>> pods;
    Clock::time_point deadline;
    ApiDispatcher::Done done;
  };

  bool advance(const Wait& wait);
  void write(const std::shared_ptr<PodWait>& pod, const ClaimProgress& next);

  Mirror& mirror_;
  ApiDispatcher& dispatcher_;
  std::list<Wait> waits_;
  Clock::time_point poll_due_;
};

}  // namespace berth::kube
