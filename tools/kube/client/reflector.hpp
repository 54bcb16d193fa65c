#pragma once

#include <stop_token>

#include "api.hpp"
#include "kube/mirror/mirror.hpp"
#include "kube/monitor.hpp"

namespace berth::kube {

// Lists, then watches, every object of one kind into the mirror, until it is told to stop.
// It outlasts any failure, and keeps `progress.current` true only while the mirror can be trusted.
template <class Object>
void reflect(const std::stop_token& stop, Api& api, Mirror& mirror, WatchStatus& progress);

}  // namespace berth::kube
