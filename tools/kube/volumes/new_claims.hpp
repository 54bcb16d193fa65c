#pragma once

// A simulation has no controllers, so this makes the claims that they would make for a pod.

#include "kube/model/pod.hpp"
#include "kube/model/store.hpp"

namespace berth::kube {

// What the store cannot tell of the pod's volumes goes into its `unchecked`. A pod that
// `is_recreated` leaves its ephemeral claims behind.
void provide_claims(ObjectStore& objects, Pod& pod, bool is_recreated);

}  // namespace berth::kube
