#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "kube/mirror/mirror.hpp"
#include "support/errors.hpp"
#include "support/scratch_table.hpp"

namespace berth::test::waiting_pods_test {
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

}  // namespace
}  // namespace berth::test::waiting_pods_test
