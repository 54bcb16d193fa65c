#pragma once

#include "inventory/inventory.hpp"
#include "kube/client/client_config.hpp"

namespace berth::kube {

// These are the options of the command line.
struct Options {
  std::string table{};
  ConfigOverrides config{};
  std::string scheduler_name = "berth";
  bool leader_elect = true;
  std::string lease_namespace = "kube-system";
  std::string listen = "127.0.0.1:8888";
  std::string rack_label = inventory::KubernetesOptions().rack_label;
  std::vector<std::string> levels{};  // Each is NAME=LABEL.
  double timeout_s = 10;
  std::chrono::milliseconds overdue = std::chrono::minutes(10);
};

// Mirrors and schedules until SIGINT or SIGTERM. It throws only if it cannot start, or
// if it loses the leadership.
void serve(const Options& options);

}  // namespace berth::kube
