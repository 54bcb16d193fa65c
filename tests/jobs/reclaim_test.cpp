// An entitled job meets a full cluster, and the model tries every set of victims in every order.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "model.hpp"
#include "support/scale.hpp"
#include "support/scratch_table.hpp"

namespace berth::test::reclaim_test {
namespace {

using namespace job_model;
using Running = std::vector<Allocation>;

// An application has its queue's name. The claimant is of the first, and the last has no guarantee.
const std::array<std::string, 5> leaves{"east.a", "east.b", "west.c", "west.d", "free"};

class Tenants {
 public:
  explicit Tenants(unsigned seed)
      : dice_{std::mt19937(seed)}, scheduler_(scratch_.table(), {.threads = 1, .seed = seed}) {
    for (int i = 0; i < 4; ++i)
      producer_.put_node(nodes_.emplace_back(Node{
          .name = fmt::format("n{}", i), .rack = i < 2 ? "/r0" : "/r1", .capacity = {{"cpu", 4}}}));
    guarantees_ = {{"east.a", 8},
                   {"east.b", 1 + dice_.below(4)},
                   {"west.c", 1 + dice_.below(4)},
                   {"west.d", 1 + dice_.below(4)},
                   {"west", 3 + dice_.below(6)}};
    for (const auto& [queue, cpus] : guarantees_)
      producer_.put_quota({.name = queue, .queue = queue, .guaranteed = {{"cpu", cpus}}});
    for (const auto& leaf : leaves) producer_.put_application({.id = leaf, .queue = leaf});
    for (int i = 0; i < 30 && running_.size() < 10; ++i) {
      const Job job = job_of(leaves.at(1 + dice_.below(dice_.below(4) == 0 ? 4 : 3)), 2);
      const JobMember& member = job.members[0];
      const Outcome outcome =
          scheduler_.place(scheduler_.prepare(member.request), member.count, {.job = job.name});
      if (outcome.placed()) running_.push_back(outcome.allocations);
    }
  }

  Job job_of(const std::string& app, int most) {
    const Request request{.app = app,
                          .resources = {{"cpu", 1 + dice_.below(most + 1)}},
                          .precedence = dice_.below(3)};
    return {fmt::format("j{}", made_++),
            {{request, static_cast<std::size_t>(1 + dice_.below(2))}},
            {.within = dice_.below(2) == 0 ? "rack" : ""}};
  }

  // A bit stands for each running job.
  [[nodiscard]] unsigned all_sets() const { return 1U << running_.size(); }

  [[nodiscard]] bool fits_without(unsigned victims, const Job& job) const {
    Cluster cluster(nodes_);
    for (std::size_t i = 0; i < running_.size(); ++i) {
      if (((victims >> i) & 1) != 0) continue;
      for (const Allocation& each : running_[i]) cluster.add(each);
    }
    return cluster.fits(job);
  }

  // Whether each set can go, in some order.
  [[nodiscard]] std::vector<bool> legal_sets() const {
    std::vector<bool> legal{true};
    for (unsigned set = 1; set < all_sets(); ++set) {
      bool is_legal = false;
      for (std::size_t last = 0; last < running_.size(); ++last) {
        const unsigned before = set & ~(1U << last);
        is_legal =
            is_legal || (before != set && legal[before] && may_go(running_[last][0].app, before));
      }
      legal.push_back(is_legal);
    }
    return legal;
  }

  [[nodiscard]] unsigned set_of(const std::vector<std::string>& evicted) const {
    unsigned set = 0;
    for (std::size_t i = 0; i < running_.size(); ++i) {
      const auto gone = std::ranges::count_if(running_[i], [&](const Allocation& each) {
        return std::ranges::count(evicted, each.id) > 0;
      });
      REQUIRE((gone == 0 || gone == std::ssize(running_[i])));
      set |= gone > 0 ? 1U << i : 0;
    }
    return set;
  }

  Scheduled submit_and_reclaim(const Job& job) {
    producer_.submit(job);
    return scheduler_.schedule({.reclaim = true});
  }

  Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] const Table& table() const { return scratch_.table(); }

 private:
  [[nodiscard]] bool may_go(const std::string& leaf, unsigned gone) const {
    return std::ranges::all_of(guarantees_, [&](const auto& guarantee) {
      std::int64_t used = 0;
      for (std::size_t i = 0; i < running_.size(); ++i) {
        if (((gone >> i) & 1) == 0 && running_[i][0].app.starts_with(guarantee.first))
          used += std::ssize(running_[i]) * amount(running_[i][0].resources, "cpu");
      }
      return !leaf.starts_with(guarantee.first) || used > std::int64_t{1000} * guarantee.second;
    });
  }

  Dice dice_;
  ScratchTable scratch_;
  Producer producer_{scratch_.table()};
  Scheduler scheduler_;
  std::vector<Node> nodes_;
  std::map<std::string, int> guarantees_;
  std::vector<Running> running_;
  int made_ = 0;
};

TEST_CASE("a reclaim finds victims whenever a legal set makes room, and takes no other") {
  int reclaimed = 0;
  int refused_by_guarantees = 0;
  for (unsigned seed = 0; seed < scaled(1200); ++seed) {
    CAPTURE(seed);
    Tenants tenants(seed);
    const Job job = tenants.job_of(leaves[0], 3);
    const std::vector<bool> legal = tenants.legal_sets();
    bool is_possible = false;
    for (unsigned set = 0; set < tenants.all_sets() && !is_possible; ++set)
      is_possible = legal[set] && tenants.fits_without(set, job);

    const std::uint64_t before = tenants.table().stats().allocations;
    const Scheduled scheduled = tenants.submit_and_reclaim(job);
    REQUIRE(scheduled.started.size() == (is_possible ? 1 : 0));
    if (!is_possible) {
      REQUIRE(tenants.table().stats().allocations == before);
      ++refused_by_guarantees;
      continue;
    }
    const unsigned victims = tenants.set_of(scheduled.started[0].evicted);
    REQUIRE(legal[victims]);
    for (unsigned spared = 1; spared <= victims; spared <<= 1) {
      if ((victims & spared) != 0) REQUIRE(!tenants.fits_without(victims & ~spared, job));
    }
    reclaimed += victims != 0 ? 1 : 0;
  }
  CHECK(std::min(reclaimed, refused_by_guarantees) > static_cast<int>(scaled(30)));
}

TEST_CASE("queues that all reclaim come to rest in one call") {
  int evictions = 0;
  for (unsigned seed = 0; seed < scaled(200); ++seed) {
    CAPTURE(seed);
    Tenants tenants(seed);
    for (std::size_t round = 0; round < 15; ++round) {
      const Scheduled scheduled =
          tenants.submit_and_reclaim(tenants.job_of(leaves.at(round * 2 % leaves.size()), 2));
      for (const StartedJob& each : scheduled.started) evictions += each.evicted.empty() ? 0 : 1;
      REQUIRE(tenants.scheduler().schedule({.reclaim = true}).started.empty());
    }
    CHECK(tenants.table().check().problems.empty());
  }
  CHECK(evictions > 100);
}

}  // namespace
}  // namespace berth::test::reclaim_test
