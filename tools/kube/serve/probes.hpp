#pragma once

// This server answers probes of health and readiness, and scrapes of metrics.

#include <berth/table.hpp>

#include "kube/monitor.hpp"
#include "kube/scheduler/leader_elector.hpp"

struct MHD_Daemon;

namespace berth::kube {

struct Probed {
  const Monitor& monitor;
  const Table& table;
  const LeaderElector* elector;  // It is null if there is no election.
};

// Reads "HOST:PORT", or ":PORT" for every address that the machine has. An IPv6 socket takes IPv4's
// callers too, but a kernel may have been started without IPv6.
Address read_listening_address(const std::string& text);

using Server = std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)>;

// The server has a thread of its own. It takes the port, or any free one for 0, and logs which.
Server start_server(Address address, Probed& probed);

}  // namespace berth::kube
