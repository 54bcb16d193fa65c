#pragma once

#include <thread>

#include "api.hpp"
#include "kube/mirror/mirror.hpp"
#include "kube/monitor.hpp"

namespace berth::kube {

// Gives the monitor a WatchStatus for each kind of object that a mirror needs.
void declare_watches(Monitor& monitor);

// Starts a thread for each kind that has been declared, which lists and then watches that
// kind. A thread outlasts any failure, and keeps its WatchStatus `current` only while the mirror
// can be trusted.
std::vector<std::jthread> start_reflectors(Api& api, Mirror& mirror, Monitor& monitor);

}  // namespace berth::kube
