#include "monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "prometheus.hpp"
#include "text.hpp"

namespace berth::kube {

void log(std::string_view message) {
  std::fputs(fmt::format("berth-kube: {}\n", printable(message)).c_str(), stderr);
}

const WatchStatus* Monitor::behind() const {
  const auto found =
      std::ranges::find_if(watched, [](const WatchStatus& each) { return !each.current; });
  return found == watched.end() ? nullptr : &*found;
}

std::string Monitor::metrics(const Stats& table) const {
  tools::PrometheusWriter out("berth_kube_");
  const auto by_resource = [&](std::string_view name, std::string_view help,
                               Counter WatchStatus::* counter) {
    out.counter(name, help);
    for (const WatchStatus& each : watched)
      out.sample(each.*counter, {{"resource", each.resource}});
  };
  out.gauge("ready", "Whether the mirror has caught up.").sample(ready());
  out.gauge("nodes", "Nodes in the table.").sample(table.nodes);
  out.gauge("allocations", "Allocations in the table.").sample(table.allocations);
  out.gauge("leases", "Allocations under a lease.").sample(table.leases);
  by_resource("lists", "Whole lists reconciled.", &WatchStatus::lists);
  by_resource("events", "Watch events taken in.", &WatchStatus::events);
  by_resource("failures", "Lists and watches that failed.", &WatchStatus::failures);
  out.histogram("api_seconds", "Time that the API server took to answer.")
      .sample(post_binding, {{"resource", "binding"}});
  out.counter("binds", "Attempts to bind a pod.")
      .sample(bound, {{"result", "bound"}})
      .sample(failed, {{"result", "failed"}})
      .sample(in_doubt, {{"result", "in_doubt"}});
  out.gauge("standing_by", "Whether it waits for the Lease.").sample(standing_by);
  out.gauge("waiting_pods", "Pods that name this scheduler and have no node.").sample(waiting);
  out.histogram("scheduling_seconds", "Time for one attempt at a pod or a gang.")
      .sample(decide, {{"step", "decide"}});
  out.counter("evictions", "Pods deleted to make room.").sample(evictions);
  out.counter("events_dropped", "Events that were not written.").sample(events_dropped);
  return out.text();
}

}  // namespace berth::kube
