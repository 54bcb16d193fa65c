#pragma once

#include <berth/berth.hpp>

#include <doctest/doctest.h>

#include <map>
#include <string>
#include <vector>

#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test {

using Words = std::vector<std::string>;
using Counts = std::map<std::string, int>;

inline Resources cpus(int count) {
  return {{"cpu", count}};
}

// h1 and h2 in /r1, h3 and h4 in /r2, h5 and h6 in /r3, with two CPUs each.
struct Cluster {
  Cluster() {
    for (int i = 1; i <= 6; ++i) {
      producer.put_node({.name = "h" + std::to_string(i),
                         .rack = "/r" + std::to_string((i + 1) / 2),
                         .capacity = cpus(2)});
    }
  }
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster() { CHECK(table.check().problems == Words{}); }

  // Takes all of the node's CPUs, with an allocation that has the node's name.
  void fill(const std::string& node) {
    producer.allocate({.id = node, .app = "filler", .node = node, .resources = cpus(2)});
  }

  // "h1 node", "h2 rack" or "h5 any" for each grant.
  Words grants(const ScheduleOptions& options = {}) {
    const Words levels{" node", " rack", " any"};
    Words words;
    for (const Allocation& each : scheduler.schedule(options).items) {
      words.push_back(each.node + levels.at(static_cast<std::size_t>(each.grant->locality)));
    }
    return words;
  }

  [[nodiscard]] Counts outstanding() const {
    Counts counts;
    for (const Ask& ask : table.asks().items) {
      for (const ResourceRequest& entry : ask.requests) counts[entry.name] += entry.count;
    }
    return counts;
  }

  ScratchTable scratch;
  Table table = scratch.table();
  Producer producer{table};
  Scheduler scheduler{table, {.threads = 1, .seed = 1}};
};

}  // namespace berth::test
