#include <berth/berth.hpp>

#include "internals.hpp"
#include "queues/configs.hpp"
#include "support/scratch_table.hpp"
#include "table/log/change_log.hpp"
#include "table/records/queues.hpp"

#include <doctest/doctest.h>

#include <thread>

namespace berth::test {
namespace {

QueueRules by_group_and_user() {
  return QueueRules::parse({capacity(override_on()), "u:%user:auto.%primary_group.%user"});
}

TEST_CASE("what a table gives of its queues and applications rebuilds them in another") {
  const ScratchTable first;
  CHECK_FALSE(first.table().queues());
  Producer producer(first.table());
  producer.put_queues(by_group_and_user());
  producer.put_application({.id = "a", .user = "zed", .groups = {"staff"}});
  producer.put_queues(QueueRules::parse({capacity(), "u:%user:%reject"}));
  const QueueState state = first.table().queues().value();
  CHECK(state.created == std::vector<std::string>{"root.auto.staff.zed"});

  const ScratchTable second;
  Producer copier(second.table());
  copier.put_queues(state);
  CHECK(copier.put_application(first.table().application("a").value()).queue ==
        "root.auto.staff.zed");
  CHECK(second.table().queues() == state);
  CHECK(second.table().applications().items == first.table().applications().items);
  CHECK(second.table().check().problems.empty());
}

TEST_CASE("of two rivals for one name, as leaf and as parent, exactly one is admitted") {
  constexpr int rounds = 200;
  const ScratchTable scratch;
  Producer(scratch.table()).put_queues(QueueRules::parse({capacity()}));
  const auto submit = [&](const std::string& suffix) {
    Producer producer(Table::open(scratch.path()));
    for (int i = 0; i < rounds; ++i) {
      const std::string queue = "root.auto.q" + std::to_string(i) + suffix;
      producer.put_application({.id = queue, .queue = queue});
    }
  };
  std::thread rival(submit, ".child");
  submit("");
  rival.join();
  CHECK(scratch.table().applications().items.size() == rounds);
  CHECK(scratch.table().queues().value().created.size() == rounds);
}

TEST_CASE("loaded rules and created queues are in the change log") {
  const ScratchTable scratch;
  std::vector<table::Change> changes;
  detail::Internals::of(scratch.table()).write([&](store::Transaction& transaction) {
    table::put_queue_rules(transaction, "config", "rules", {});
    table::add_created_queue(transaction, "root.a");
    table::add_created_queue(transaction, "root.a");
    changes = table::decode_changes(*transaction.events());
  });
  REQUIRE(changes.size() == 2);
  CHECK(std::get<QueueState>(changes[0].record) ==
        QueueState{.config = "config", .rules = "rules"});
  CHECK(std::get<QueueState>(changes[1].record) == QueueState{.created = {"root.a"}});
}

}  // namespace
}  // namespace berth::test
