#pragma once

#include "kube/mirror/mirror.hpp"
#include "kube/scheduler/binder.hpp"
#include "server.hpp"

namespace berth::kube {

// Returns the four calls of kube-scheduler's extender protocol.
//
// `filter` only advises: kube-scheduler filters the next pod before the last is bound. It is `bind`
// that makes a rule hold, by checking it and taking the place in one transaction.
Routes extender_routes(const Table& table, Mirror& mirror, Binder& binder, Monitor& monitor);

}  // namespace berth::kube
