// ZooKeeper and HBase across racks, under an administrator's cap; and why one more does not fit.
//
//   zookeeper_hbase demo

#include <berth/berth.hpp>

#include <iostream>

int main(int argc, char** argv) try {
  const auto table = berth::Table::open(argc > 1 ? argv[1] : "demo");
  berth::Producer{table}.put_constraint(
      {.source_tags = {"hbase"}, .name = "cap", .expression = "at-most,rack,all/hbase,2"});

  // One ZooKeeper in each rack, and region servers near them but apart from each other.
  berth::Scheduler scheduler{table};
  const auto gang = scheduler.prepare_spec(
      "zk(3),notin,rack,zk:hbase(6),AND(in,rack,zk:notin,node,hbase)", {.app = "store"});
  const berth::Outcome outcome = scheduler.place(gang);
  if (!outcome.placed()) {
    std::cout << outcome.explanation();
    return 1;
  }
  for (const auto& container : outcome.allocations) {
    std::cout << container.tags[0] << " on " << container.node << '\n';
  }

  const auto one_more = scheduler.prepare({.app = "analytics", .tags = {"hbase"}});
  std::cout << "One more?\n" << scheduler.place(one_more).explanation();
} catch (const berth::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
