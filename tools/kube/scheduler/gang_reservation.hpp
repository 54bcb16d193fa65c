#pragma once

// Holds room for one overdue gang, as the reservation of a job that waits in the table. The job
// only stands for the gang, which is placed as any other once it fits.

#include <berth/producer.hpp>

#include <optional>
#include <span>

#include "kube/mirror/prepared_pods.hpp"

namespace berth::kube {

inline constexpr const char* overdue_job = "overdue-gang";

class GangReservation {
 public:
  GangReservation(const Table& table, Scheduler& scheduler)
      : table_(table), scheduler_(scheduler) {}

  // Plans the room again for a gang that does not fit, unless an earlier gang has the reservation.
  void hold(std::span<const Pod* const> pods, const PreparedPods& prepared);
  // The room keeps out its own gang too, so it is released if that could start or preempt there.
  void release_if_enough(Mirror& mirror, std::span<const Pod* const> pods,
                         const PreparedPods& prepared);
  // Does nothing unless the room is held for this pod's gang.
  void release(const std::string& id);

 private:
  [[nodiscard]] bool is_for(std::span<const Pod* const> pods) const;
  bool reserve(const Job& job);

  const Table& table_;
  Scheduler& scheduler_;
  std::optional<Pod> holder_;  // This is the gang's first pod.
  Job job_;
};

}  // namespace berth::kube
