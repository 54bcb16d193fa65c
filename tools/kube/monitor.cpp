#include "monitor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "terminal.hpp"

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
    text_ += histogram.text(name_, fmt::format("{}=\"{}\"", label, is));
    return *this;
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace

void log(std::string_view message) {
  std::fputs(fmt::format("berth-kube: {}\n", tools::printable(message)).c_str(), stderr);
}

void Histogram::add(std::chrono::nanoseconds took) {
  const double seconds = std::chrono::duration<double>(took).count();
  ++counts_[std::ranges::lower_bound(bounds_s, seconds) - bounds_s.begin()];
  total_ns_ += took.count();
}

std::string Histogram::text(std::string_view name, std::string_view labels) const {
  std::string lines;
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    count += counts_[i];
    const std::string bound = i < bounds_s.size() ? fmt::format("{}", bounds_s[i]) : "+Inf";
    lines += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", name, labels, bound, count);
  }
  return lines + fmt::format("{0}_sum{{{1}}} {2}\n{0}_count{{{1}}} {3}\n", name, labels,
                             static_cast<double>(total_ns_) / 1e9, count);
}

const Progress* Monitor::behind() const {
  const auto found =
      std::ranges::find_if(followed, [](const Progress* each) { return !each->current; });
  return found == followed.end() ? nullptr : *found;
}

std::string Monitor::metrics(const Stats& table) const {
  Exposition out;
  const auto by_resource = [&](std::string_view name, std::string_view help,
                               Counter Progress::* counter) {
    out.family(name, "counter", help);
    for (const Progress* each : followed) out.sample("resource", each->resource, each->*counter);
  };
  out.family("ready", "gauge", "Whether the mirror has caught up.").sample(ready() ? 1 : 0);
  out.family("nodes", "gauge", "Nodes in the table.").sample(table.nodes);
  out.family("allocations", "gauge", "Allocations in the table.").sample(table.allocations);
  out.family("leases", "gauge", "Allocations under a lease.").sample(table.leases);
  by_resource("lists_total", "Whole lists reconciled.", &Progress::lists);
  by_resource("events_total", "Watch events taken in.", &Progress::events);
  by_resource("failures_total", "Lists and watches that failed.", &Progress::failures);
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
