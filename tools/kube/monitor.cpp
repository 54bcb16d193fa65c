#include "monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "text.hpp"

namespace berth::kube {
namespace {

class Exposition {
 public:
  Exposition& family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("berth_kube_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    return *this;
  }

  void sample(std::uint64_t value) { text_ += fmt::format("{} {}\n", name_, value); }

  Exposition& sample(std::string_view label, std::string_view is, std::uint64_t value) {
    text_ += fmt::format("{}{{{}=\"{}\"}} {}\n", name_, label, is, value);
    return *this;
  }

  Exposition& sample(std::string_view label, std::string_view is, const Histogram& histogram) {
    using Seconds = std::chrono::duration<double>;
    const std::string labels = fmt::format("{}=\"{}\"", label, is);
    for (const double bound :
         {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0}) {
      const auto count = histogram.count(std::chrono::round<Histogram::Duration>(Seconds(bound)));
      text_ += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", name_, labels, bound, count);
    }
    text_ +=
        fmt::format("{0}_bucket{{{1},le=\"+Inf\"}} {2}\n{0}_sum{{{1}}} {3}\n{0}_count{{{1}}} {2}\n",
                    name_, labels, histogram.count(), Seconds(histogram.total()).count());
    return *this;
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace

void log(std::string_view message) {
  std::fputs(fmt::format("berth-kube: {}\n", printable(message)).c_str(), stderr);
}

const Following* Monitor::behind() const {
  const auto found =
      std::ranges::find_if(followed, [](const Following* each) { return !each->current; });
  return found == followed.end() ? nullptr : *found;
}

std::string Monitor::metrics(const Stats& table) const {
  Exposition out;
  const auto by_resource = [&](std::string_view name, std::string_view help,
                               Counter Following::* counter) {
    out.family(name, "counter", help);
    for (const Following* each : followed) out.sample("resource", each->resource, each->*counter);
  };
  out.family("ready", "gauge", "Whether the mirror has caught up.").sample(ready() ? 1 : 0);
  out.family("nodes", "gauge", "Nodes in the table.").sample(table.nodes);
  out.family("allocations", "gauge", "Allocations in the table.").sample(table.allocations);
  out.family("leases", "gauge", "Allocations under a lease.").sample(table.leases);
  by_resource("lists_total", "Whole lists reconciled.", &Following::lists);
  by_resource("events_total", "Watch events taken in.", &Following::events);
  by_resource("failures_total", "Lists and watches that failed.", &Following::failures);
  out.family("request_seconds", "histogram", "Time to answer kube-scheduler.")
      .sample("verb", "filter", filter)
      .sample("verb", "prioritize", prioritize)
      .sample("verb", "preempt", preempt)
      .sample("verb", "bind", bind);
  out.family("api_seconds", "histogram", "Time that the API server took to answer.")
      .sample("resource", "binding", post_binding);
  out.family("binds_total", "counter", "Attempts to bind a pod.")
      .sample("result", "bound", bound)
      .sample("result", "refused", refused)
      .sample("result", "failed", failed)
      .sample("result", "in_doubt", in_doubt);
  out.family("bad_requests_total", "counter", "Malformed calls.").sample(bad_requests);
  out.family("standing_by", "gauge", "Whether it waits for the Lease.").sample(standing_by ? 1 : 0);
  out.family("waiting_pods", "gauge", "Pods that name this scheduler and have no node.")
      .sample(waiting);
  out.family("scheduling_seconds", "histogram", "Time for one attempt at a pod or a gang.")
      .sample("step", "decide", decide);
  out.family("evictions_total", "counter", "Pods deleted to make room.").sample(evictions);
  out.family("events_dropped_total", "counter", "Events that were not written.")
      .sample(events_dropped);
  return out.text();
}

}  // namespace berth::kube
