#pragma once

#include <string>
#include <vector>

#include "client_config.hpp"

namespace berth::kube {

// Of several files, the first that has a thing gives it. An empty `context` is the current one.
ClientConfig read_kubeconfigs(const std::vector<std::string>& paths, std::string context);

}  // namespace berth::kube
