#pragma once

// Holds every way of answering a query to the reference model.

#include <doctest/doctest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <set>

#include "arithmetic.hpp"
#include "internals.hpp"
#include "kernels.hpp"
#include "mirror.hpp"

namespace berth::test {

using detail::Internals;
using Rejections = std::multiset<std::pair<int, std::uint64_t>>;  // the level and the nodes

// Zero stands for every instruction set that the processor has.
inline void use_kernels_of(std::int64_t target) {
  hwy::SetSupportedTargetsForTest(target);
  engine::kernels = engine::best_kernels();
  engine::arithmetic::kernels = engine::arithmetic::best_kernels();
}

template <class Work>
void on_every_target(const Work& work) {
  static const auto targets = hwy::SupportedAndGeneratedTargets();
  struct Restore {
    ~Restore() { use_kernels_of(0); }
  } const restore;
  for (const auto target : targets) {
    use_kernels_of(target);
    const std::string name = hwy::TargetName(target);
    CAPTURE(name);
    REQUIRE(instruction_set() == name);
    work();
  }
}

struct Question {
  reference::Request request;
  PreparedRequest prepared;
};

class Examiner {
 public:
  explicit Examiner(const Mirror& mirror) : mirror_(mirror) {}

  Question prepare(const reference::Request& request) {
    return {request, scheduler_.prepare(to_berth(request))};
  }

  // Returns how many nodes pass.
  std::size_t examine(const Question& question) {
    INFO(question.request.text());
    const auto expected = reference::answer(mirror_.model(), question.request);
    scheduler_.query(question.prepared, nodes_);
    auto names = nodes_.names();
    std::ranges::sort(names);
    REQUIRE(nodes_.size() == expected.size());
    REQUIRE(names == expected);
    compare_other_paths(question.prepared, Internals::of(nodes_).slots);
    compare_explanation(question);
    ++asked_;
    telling_ += !expected.empty() && expected.size() < mirror_.model().nodes.size() ? 1 : 0;
    return expected.size();
  }

  std::size_t examine(const reference::Request& request) { return examine(prepare(request)); }

  // Answers of no node or of every node would show little.
  [[nodiscard]] bool was_telling() const { return telling_ * 4 >= asked_; }
  [[nodiscard]] const engine::Counter& counter() {
    return Internals::of(scheduler_).runner.evaluator().counter();
  }
  [[nodiscard]] bool has_used_threads() const { return threaded_.has_used_threads(); }

 private:
  void compare_other_paths(const PreparedRequest& request, const engine::Bitmap& expected) {
    const table::SharedTable& table = Internals::of(mirror_.table());
    const engine::Plan& plan = Internals::of(request, Internals::of(scheduler_)).plan();
    table.read([&](const store::Snapshot& view) {
      on_every_target([&] {
        // Stale bits show a word that no kernel wrote.
        std::vector<engine::Bitmap> bits(4, engine::Bitmap(expected.size(), 0x5555'5555'5555'5555));
        serial_.run(view, {&plan, bits.data()});
        threaded_.run(view, {&plan, &bits[1]});
        threaded_.run(view, std::vector<engine::Task>{{&plan, &bits[2]}, {&plan, &bits[3]}});
        for (const engine::Bitmap& each : bits) REQUIRE(each == expected);
        REQUIRE(engine::count_bits(expected) == nodes_.size());
      });
      REQUIRE(one_by_one(view, plan) == expected);
    });
  }

  // A placement also tries the vacant slot next to a node.
  engine::Bitmap one_by_one(const store::Snapshot& view, const engine::Plan& plan) {
    engine::Binding binding;
    serial_.evaluator().bind(binding, view, plan);
    const engine::Bitmap present = engine::present_nodes(view);
    engine::Bitmap bits(present.size());
    const auto judge = [&](table::Slot slot) {
      if (serial_.evaluator().holds(binding, slot)) bits.at(slot / 64) |= 1ULL << (slot % 64);
    };
    engine::for_each_bit(present, [&](table::Slot slot) {
      judge(slot);
      if (!engine::has_bit(present, slot + 1)) judge(slot + 1);
    });
    return bits;
  }

  void compare_explanation(const Question& question) {
    const auto& nodes = mirror_.model().nodes;
    if (nodes.empty()) return;
    const std::size_t place = asked_ % nodes.size();
    Rejections expected;
    int expected_objections = 0;
    for (const auto& rule : reference::rules_for(mirror_.model(), question.request)) {
      const auto rejected = std::count(rule.verdicts.begin(), rule.verdicts.end(), false);
      if (rule.written || rejected != 0) expected.emplace(static_cast<int>(rule.level), rejected);
      expected_objections += rule.verdicts[place] ? 0 : 1;
    }

    const std::string& node = std::next(nodes.begin(), static_cast<int>(place))->first;
    const Explanation explanation = scheduler_.explain(question.prepared, node);
    Rejections seen;
    int objections = 0;
    for (const Reason& reason : explanation.reasons) {
      seen.emplace(static_cast<int>(reason.level), reason.rejected);
      objections += reason.on_node.value().holds ? 0 : 1;
    }
    INFO(explanation);
    REQUIRE(explanation.total == nodes.size());
    REQUIRE(explanation.count == nodes_.size());
    REQUIRE(seen == expected);
    REQUIRE(objections == expected_objections);
    REQUIRE(scheduler_.objections(question.prepared, {&node, 1})[0].has_value() ==
            (objections > 0));
  }

  const Mirror& mirror_;
  Scheduler scheduler_{mirror_.table(), {.threads = 1}};
  engine::Runner serial_{1};
  engine::Runner threaded_{2, {.batch_work = 0, .scan_work = 0, .scan_tiles = 0}};
  NodeSet nodes_;
  std::size_t asked_ = 0;
  std::size_t telling_ = 0;
};

inline void require_sound(const Mirror& mirror) {
  for (const auto& problem : mirror.table().check().problems) FAIL(problem);
  REQUIRE(mirror.table().stats().nodes == mirror.model().nodes.size());
  REQUIRE(mirror.table().stats().allocations == mirror.model().containers.size());
}

inline void compare_violations(const Mirror& mirror) {
  reference::Names violating;
  for (const auto& each : mirror.table().allocations({.violating = true}).items) {
    violating.insert(each.id);
  }
  for (const auto& entry : mirror.model().containers) {
    INFO(entry.second.text());
    REQUIRE(violating.contains(entry.first) == is_violating(mirror.model(), entry.first));
  }
}

// How a scheduler that has not been asked before counts a target.
enum class Way : std::uint8_t { gathered, census, column };

inline Way way_of(const Table& table, const table::Selection& selection) {
  engine::Cache cache;
  engine::Counter counter(cache);
  engine::Counts counts;
  Internals::of(table).read([&](const store::Snapshot& view) {
    counter.count(view, selection, table::node_scope, counts);
  });
  if (counts.own) return Way::census;
  return counts.cells.empty() ? Way::gathered : Way::column;
}

}  // namespace berth::test
