#pragma once

// Chooses victims for pods that do not fit, and holds the room while the victims end.
//
// The room is a lease beside theirs, with the pod's requests, labels, rules and priority. So only a
// pod of higher priority can take it, by preempting in its turn.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binder.hpp"
#include "kube/mirror/prepared_pods.hpp"

namespace berth::kube {

inline constexpr std::string_view nominated_prefix = "nominated/";

// Returns the id of the room that is held for a pod.
inline std::string nomination_id(const std::string& pod_id) {
  return std::string(nominated_prefix) + pod_id;
}

struct Nomination {
  std::vector<Binding> places{};       // Each pod has one.
  std::vector<std::string> victims{};  // These are pods' ids.
};

// `prepared` is made from `pods`, and evicts the rooms that they hold already. Those are released
// whatever comes of it. Returns nothing if no eviction would help.
std::optional<Nomination> nominate(const Table& table, Mirror& mirror, Scheduler& scheduler,
                                   const Binder& binder, std::span<const Pod* const> pods,
                                   const PreparedPods& prepared);

// A room keeps other pods from its ReadWriteOncePod claim only on its own node. So this keeps the
// pod to that node, where it either waits or takes the room.
void keep_to_nominees(const Table& table, const Pod& pod, Member& member);

// Holds rooms for the pods that other schedulers have nominated.
class ForeignNominations {
 public:
  // Without a pod, this id has no nomination any more.
  void put(const std::string& id, std::optional<Pod> pod, Binder& binder);
  // Must be called when a room may have been evicted, or its lease is due for renewal.
  void review() { is_current_ = false; }
  // Makes sure that each pod has its room, and returns those that this priority may take.
  std::vector<std::string> hold(const Table& table, Mirror& mirror, Binder& binder,
                                std::int32_t priority);

 private:
  std::map<std::string, Pod> pods_;  // The key is the room's id.
  bool is_current_ = true;
};

}  // namespace berth::kube
