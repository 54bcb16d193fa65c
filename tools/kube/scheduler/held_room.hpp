#pragma once

// Holds room for pods that cannot be placed yet: nominees, while their victims end, and a gang that
// is overdue.
//
// A nominee's room is a lease beside its victims, with the pod's requests, labels, rules and
// priority. So only a pod of higher priority can take it, by preempting in its turn.

#include "kube/client/writes.hpp"
#include "kube/mirror/prepared_pods.hpp"
#include "leases.hpp"

namespace berth::kube {

// Returns the id of the room that is held for a nominee.
std::string nomination_id(const std::string& pod_id);

struct Nomination {
  std::vector<Binding> places{};       // Each pod has one.
  std::vector<std::string> victims{};  // These are pods' ids.
};

// Chooses victims for pods that do not fit. `prepared` evicts the rooms that they hold already, and
// those are released whatever comes of it. Returns nothing if no eviction would help.
std::optional<Nomination> nominate(const PreparedPods& prepared, const Leases& leases);

// A room keeps other pods from its ReadWriteOncePod claim only on its own node. So this keeps the
// pod to that node, where it either waits or takes the room.
void keep_to_nominees(const Table& table, const Pod& pod, Member& member);

// Holds rooms for the pods that other schedulers have nominated.
class ForeignNominations {
 public:
  // Without a pod, this id has no nomination any more.
  void put(const std::string& id, std::optional<Pod> pod, Leases& leases);
  // Must be called when a room may have been evicted, or its lease is due for renewal.
  void review() { is_current_ = false; }
  // Makes sure that each nominee has its room, and lets `prepared` take those of lower priority.
  void hold(PreparedPods& prepared, Leases& leases);

 private:
  std::map<std::string, Pod> pods_;  // The key is the room's id.
  bool is_current_ = true;
};

// Holds room for one overdue gang, as the reservation of a job that waits in the table. The job
// only stands for the gang, which is placed as any other once it fits.
class GangReservation {
 public:
  explicit GangReservation(const Table& table) : producer_(table) {}

  // Plans the room again for a gang that does not fit, unless an earlier gang has the reservation.
  void hold(const PreparedPods& gang);
  // The room keeps out its own gang too, so it is released if that could start or preempt there.
  void release_if_enough(const PreparedPods& gang);
  // Does nothing unless the room is held for this pod's gang.
  void release(const std::string& id);

 private:
  [[nodiscard]] bool is_for(const PreparedPods& gang) const {
    return holder_ && std::ranges::count(gang.pods, holder_->id, &Pod::id) > 0;
  }

  Producer producer_;
  std::optional<Pod> holder_;  // This is the gang's first pod.
  Job job_;
};

// Releases the rooms that an earlier process held for pods and gangs; and with `places`, the leases
// of its Bindings too.
void release_leftovers(const Table& table, bool places);

}  // namespace berth::kube
