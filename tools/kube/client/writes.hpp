#pragma once

// These are all the changes that berth-kube asks of the API server. Each names its object's UID, so
// that it cannot touch a later one of the same name.

#include <chrono>
#include <string>
#include <string_view>

#include "api.hpp"
#include "kube/devices/device_ledger.hpp"
#include "kube/model/pod.hpp"

namespace berth::kube {

struct Binding {
  PodName pod{};
  std::string node{};
};

// A pod's PodScheduled condition says why it waits.
struct PodCondition {
  std::string message{};
  bool is_unschedulable = true;  // More nodes might help, which an autoscaler wants to know.
  bool keeps_nomination = false;
};

Call binding_call(const Binding& binding);
// The call fails if the pod has changed since it was read, as it may have been bound.
Call condition_call(const Pod& pod, const PodCondition& condition);
Call nomination_call(const PodName& pod, const std::string& node);
// Says why the victim is about to be deleted, which a Job's failure policy reads.
Call disruption_call(const PodName& victim, const std::string& scheduler);
Call deletion_call(const PodName& victim);

// These two fail if the object that they change is not at the version that was read. So no two
// claims can get one volume, whoever else is scheduling.
Call reservation_call(const Kept& volume, const Kept& claim);
Call provisioning_call(const Kept& claim, const std::string& node);
// So does each of these that gives or takes back devices.
Call device_call(const DeviceWrite& write);

enum class EventReason : std::uint8_t { scheduled, failed_scheduling, preempted };
Call event_call(const PodName& pod, EventReason what, std::string_view note,
                const std::string& scheduler);

// This is a Lease of Kubernetes, by which schedulers elect a leader.
struct LeaseRecord {
  std::string holder{};  // It is empty if nobody leads.
  std::chrono::seconds duration{};
  std::int64_t transitions = 0;
  std::string resource_version{};  // It is empty if there is no such Lease yet.
  std::string json = "{}";         // A write keeps the other fields of the Lease as read.
};
std::string leases_path(const std::string& space);
Call lease_call(const std::string& space, const std::string& name, const LeaseRecord& record);

}  // namespace berth::kube
