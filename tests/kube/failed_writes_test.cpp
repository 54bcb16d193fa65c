// These check a mirror whose table throws.

#include <doctest/doctest.h>
#include <berth/limits.hpp>
#include <berth/scheduler.hpp>

#include <array>
#include <chrono>
#include <functional>
#include <latch>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "kube/mirror/mirror.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test::failed_writes_test {
namespace {

TEST_CASE("a mirror says that a pod has stopped waiting, even if the table then throws") {
  const ScratchTable scratch;
  Producer(scratch.table()).put_node({.name = "n1"});
  std::vector<bool> heard;
  const auto listen = [&](const std::string& /*id*/, const kube::Pod* waiting) {
    heard.push_back(waiting != nullptr);
  };
  kube::Mirror mirror(Table::open(scratch.path(), {.read_only = true}), {.on_waiting = listen});
  kube::Pod pod;
  pod.space = "default";
  pod.id = kube::PodName{pod.space, "web", "1"}.id();
  mirror.put(pod);

  SUBCASE("it is bound") {
    pod.node = "n1";
    CHECK(code_of([&] { mirror.put(pod); }) == ErrorCode::permission);
  }
  SUBCASE("it is deleted") {
    CHECK(code_of([&] { mirror.remove(pod); }) == ErrorCode::permission);
  }
  CHECK(heard == std::vector{true, false});
}

// It holds the writer lock for as long as it lives, as a process in a debugger would.
class StoppedWriter {
 public:
  explicit StoppedWriter(const std::string& path)
      : thread_([this, path] {
          const Table table = Table::open(path);
          table.batch([&] {
            Producer(table).put_node({.name = "another's"});
            stopped_.count_down();
            continued_.wait();
          });
        }) {
    stopped_.wait();
  }
  StoppedWriter(const StoppedWriter&) = delete;
  StoppedWriter& operator=(const StoppedWriter&) = delete;
  ~StoppedWriter() { continued_.count_down(); }

 private:
  std::latch stopped_{1};
  std::latch continued_{1};
  std::jthread thread_;
};

struct Site {
  static kube::NodeObject node() {
    return {.name = "n1", .json = R"({"kind": "Node", "metadata": {"name": "n1"},
                                      "status": {"allocatable": {"cpu": "4"}}})"};
  }

  static kube::Pod bound_pod(const std::string& name) {
    kube::Pod pod;
    pod.space = "default";
    pod.id = kube::PodName{pod.space, name, "1"}.id();
    pod.node = "n1";
    return pod;
  }

  // `change` must fail for want of the lock.
  void interrupt(const auto& change) {
    const StoppedWriter stopped(scratch.path());
    REQUIRE(code_of(change) == ErrorCode::timeout);
  }

  ScratchTable scratch;
  Table table = Table::open(scratch.path(), {.lock_timeout = std::chrono::milliseconds(20)});
  std::function<void()> on_log = [] {};
  kube::Mirror mirror{table, {.log = [this](std::string_view /*line*/) { on_log(); }}};
};

TEST_CASE_FIXTURE(Site, "a node's pods are counted although the table threw after taking it") {
  const kube::Pod pod = bound_pod("web");
  mirror.put(pod);
  // The node has no rack, and the warning of that comes between the two writes.
  std::optional<StoppedWriter> stopped;
  on_log = [&] { stopped.emplace(scratch.path()); };
  REQUIRE(code_of([&] { mirror.put(node()); }) == ErrorCode::timeout);
  CHECK(code_of([&] { mirror.expose_to({}); }) == ErrorCode::timeout);
  stopped.reset();
  REQUIRE(table.node("n1"));
  REQUIRE_FALSE(table.allocation(pod.id));

  SUBCASE("by the next list") {
    mirror.replace(std::vector{node()}, 0);
  }
  SUBCASE("before the next answer") {
    mirror.expose_to({});
  }
  CHECK(table.allocation(pod.id));
}

TEST_CASE_FIXTURE(Site, "a new list makes a job of the pods whose group the table interrupted") {
  mirror.put(node());
  std::array pods{bound_pod("a"), bound_pod("b")};
  for (kube::Pod& pod : pods) {
    pod.gang = {.spelling = kube::Membership::Spelling::volcano, .name = "train"};
    mirror.put(pod);
  }
  kube::VolcanoGroup group;
  group.key = "default/train";
  group.parts[""].size = 2;
  interrupt([&] { mirror.put(group); });

  mirror.replace(std::vector{group}, 0);
  for (const kube::Pod& pod : pods)
    CHECK(table.allocation(pod.id).value_or(Allocation()).job == gang_key(pod));
}

TEST_CASE_FIXTURE(Site, "a new list lends and takes back the capacity that the table interrupted") {
  const auto is_lent = [&] {
    return table.node("n1").value_or(NodeState()).node.capacity.contains("example.com/gpu");
  };
  mirror.put(node());
  kube::DeviceClass gpus;
  gpus.key = "gpus";
  gpus.extended_resource = "example.com/gpu";

  interrupt([&] { mirror.put(gpus); });
  mirror.replace(std::vector{gpus}, 0);
  CHECK(is_lent());

  interrupt([&] { mirror.remove(gpus); });
  mirror.replace(std::vector<kube::DeviceClass>(), 0);
  CHECK_FALSE(is_lent());
}

TEST_CASE_FIXTURE(Site,
                  "an abridged pod gets a label that a rule names, although the table threw") {
  mirror.put(node());
  kube::Pod pod = bound_pod("wide");
  for (std::size_t i = 0; i <= limits::container_labels; ++i)
    pod.labels["k" + std::to_string(i)] = "v";
  mirror.put(pod);
  const auto has_label = [&] {
    return table.allocation(pod.id).value_or(Allocation()).labels.contains("k7");
  };
  REQUIRE_FALSE(has_label());

  Scheduler scheduler(table);
  const std::array requests{scheduler.prepare({.expression = "notin,node,all/[k7=v]"})};
  interrupt([&] { mirror.expose_to(requests); });
  mirror.expose_to(requests);
  CHECK(has_label());
}

}  // namespace
}  // namespace berth::test::failed_writes_test
