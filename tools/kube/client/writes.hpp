#pragma once

// Every change that berth-kube asks of the API server. Each names a pod's UID, so that it cannot
// touch a later pod of the same name.

#include <chrono>
#include <string>
#include <string_view>

#include "api.hpp"
#include "kube/model/pod.hpp"

namespace berth::kube {

struct Binding {
  PodName pod{};
  std::string node{};
};

// Why a pod waits, for its PodScheduled condition.
struct PodCondition {
  std::string message{};
  bool is_unschedulable = true;  // so that more nodes might help, which an autoscaler wants to know
  bool keeps_nomination = false;
};

Call binding_call(const Binding& binding);
// It fails if the pod has changed since it was read: it may have been bound.
Call condition_call(const Pod& pod, const PodCondition& condition);
Call nomination_call(const PodName& pod, const std::string& node);
// Says why it is about to be deleted, which a Job's failure policy reads.
Call disruption_call(const PodName& victim, const std::string& scheduler);
Call deletion_call(const PodName& victim);

enum class EventReason : std::uint8_t { scheduled, failed_scheduling, preempted };
Call event_call(const PodName& pod, EventReason what, std::string_view note,
                const std::string& scheduler);

// A Lease of Kubernetes, by which schedulers elect a leader.
struct LeaseRecord {
  std::string holder{};  // empty: nobody
  std::chrono::seconds duration{};
  std::int64_t transitions = 0;
  std::string resource_version{};  // empty: there is no such Lease yet
  std::string json = "{}";         // the Lease as it was read, whose other fields a write keeps
};
std::string leases_path(const std::string& space);
Call lease_call(const std::string& space, const std::string& name, const LeaseRecord& record);

}  // namespace berth::kube
