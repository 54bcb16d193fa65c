#pragma once

// These are the changes that scheduling asks of the API server. Each names its object's UID, so
// that it cannot touch a later one of the same name.

#include "api.hpp"
#include "kube/mirror/claim_ledger.hpp"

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

// Reserves the free volume that was chosen, or else asks for one on the node. The call fails if its
// object has changed since it was read. So no two claims can get one volume, whoever else
// schedules.
Call volume_call(const ClaimChoice& choice, const std::string& node);
// A call that gives or takes back devices fails in the same way.
Call device_call(const DeviceWrite& write);

enum class EventReason : std::uint8_t { scheduled, failed_scheduling, preempted };
Call event_call(const PodName& pod, EventReason what, std::string_view note,
                const std::string& scheduler);

// Returns the time in RFC 3339. Some fields must have microseconds, and the others drop them.
std::string timestamp();

}  // namespace berth::kube
