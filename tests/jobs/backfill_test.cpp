// Random jobs come and go, and every start and reservation is held against a slow model.

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <set>

#include "model.hpp"
#include "support/scale.hpp"
#include "support/scratch_table.hpp"

namespace berth::test::backfill_test {
namespace {

using namespace job_model;
using std::chrono::milliseconds;

constexpr milliseconds overdue{40};

struct Reached {
  int backfills = 0;
  int overdue_firsts = 0;
  int two_reservations = 0;
  int reserved_for_two_sizes = 0;
  int reserved_for_shares_of_a_gpu = 0;
};

std::string partition_of(const Job& job) {
  return job.members[0].request.partition.value_or("");
}

class Site {
 public:
  Site(unsigned seed, Reached& reached)
      : dice_{std::mt19937(seed)},
        reached_(reached),
        scheduler_(scratch_.table(), {.threads = 1, .seed = seed}) {
    producer_.put_partition({.name = "p"});
    for (int i = 0; i < 6; ++i) {
      producer_.put_node(nodes_.emplace_back(Node{.name = fmt::format("n{}", i),
                                                  .rack = i % 2 == 0 ? "/even" : "/odd",
                                                  .partition = i < 4 ? "" : "p",
                                                  .capacity = {{"cpu", 3 + dice_.below(2)}},
                                                  .devices = {{"gpu", 2}}}));
    }
  }

  void step() {
    now_ += milliseconds(1 + dice_.below(6));
    std::erase_if(running_, [&](const auto& entry) {
      const bool ends = end_of(entry.second) <= now_ ? dice_.below(4) > 0 : dice_.below(12) == 0;
      if (ends) REQUIRE(producer_.release_job(entry.first).ids.size() == entry.second.size());
      return ends;
    });
    for (int more = waiting_.size() < 8 ? dice_.below(3) : 0; more > 0; --more) submit();
    const Scheduled scheduled = scheduler_.schedule({.now = now_, .overdue = overdue});
    for (const StartedJob& each : scheduled.started) check_start(each);
    check_reservations(scheduled.reserved);
  }

  [[nodiscard]] std::vector<std::string> problems() const {
    return scratch_.table().check().problems;
  }

 private:
  static Instant end_of(const std::vector<Allocation>& job) {
    return job[0].started.value_or(Instant()) + job[0].limit.value_or(milliseconds(0));
  }

  void submit() {
    Job job{.name = fmt::format("j{}", submitted_++), .submitted = now_};
    job.options = {.within = dice_.below(3) == 0 ? "rack" : "",
                   .limit = milliseconds(5 + dice_.below(40))};
    const std::string partition = dice_.below(4) == 0 ? "p" : "";
    for (int sizes = 1 + (dice_.below(4) / 3); sizes > 0; --sizes) {
      Request request{
          .app = "a", .resources = {{"cpu", 1 + dice_.below(3)}}, .partition = partition};
      if (dice_.below(3) == 0) request.resources["gpu"] = dice_.below(2) == 0 ? 0.5 : 1.0;
      job.members.push_back({request, static_cast<std::size_t>(1 + dice_.below(3))});
    }
    producer_.submit(job);
    // One that is too large stays in the table, where it must hold up nobody.
    if (Cluster(nodes_).fits(job)) waiting_.push_back(job);
  }

  [[nodiscard]] Cluster cluster_at(Instant time) const {
    Cluster cluster(nodes_);
    for (const auto& [name, containers] : running_) {
      if (end_of(containers) <= time) continue;
      for (const Allocation& each : containers) cluster.add(each);
    }
    return cluster;
  }

  [[nodiscard]] Instant earliest(const Job& job) const {
    std::set<Instant> times{now_};
    for (const auto& entry : running_) times.insert(std::max(now_, end_of(entry.second)));
    return *std::ranges::find_if(times, [&](Instant time) { return cluster_at(time).fits(job); });
  }

  [[nodiscard]] const Job* first_in(const std::string& partition) const {
    const Job* first = nullptr;
    for (const Job& job : waiting_) {
      if (partition_of(job) != partition) continue;
      if (now_ - job.submitted.value_or(now_) > overdue) return &job;
      if (first == nullptr || job.options.limit < first->options.limit) first = &job;
    }
    return first;
  }

  void check_start(const StartedJob& started) {
    CAPTURE(started.job);
    const auto job = std::ranges::find(waiting_, started.job, &Job::name);
    REQUIRE(job != waiting_.end());
    std::size_t wanted = 0;
    for (const JobMember& member : job->members) wanted += member.count;
    REQUIRE(started.allocations.size() == wanted);

    const Job* first = first_in(partition_of(*job));
    const Instant promised = earliest(*first);
    if (first != &*job) REQUIRE(!cluster_at(Instant::min()).fits(*first));
    running_[started.job] = started.allocations;
    REQUIRE(!cluster_at(Instant::min()).is_overcommitted());
    if (first != &*job) REQUIRE(earliest(*first) <= promised);
    reached_.backfills += first != &*job ? 1 : 0;
    waiting_.erase(job);
  }

  void check_reservations(const std::vector<Reservation>& reserved) {
    std::size_t expected = 0;
    for (const std::string partition : {"", "p"}) {
      const Job* first = first_in(partition);
      if (first == nullptr) continue;
      CAPTURE(first->name);
      REQUIRE(!cluster_at(Instant::min()).fits(*first));
      const Reservation& got = reserved.at(expected++);
      REQUIRE(got.job == first->name);
      REQUIRE((got.at == earliest(*first)));
      reached_.overdue_firsts += now_ - first->submitted.value_or(now_) > overdue ? 1 : 0;
      reached_.reserved_for_two_sizes += first->members.size() > 1 ? 1 : 0;
      reached_.reserved_for_shares_of_a_gpu +=
          amount(first->members[0].request.resources, "gpu") == 500 ? 1 : 0;
    }
    REQUIRE(reserved.size() == expected);
    reached_.two_reservations += expected == 2 ? 1 : 0;
  }

  Dice dice_;
  Reached& reached_;
  ScratchTable scratch_;
  Producer producer_{scratch_.table()};
  Scheduler scheduler_;
  std::vector<Node> nodes_;
  std::vector<Job> waiting_;  // The oldest is first.
  std::map<std::string, std::vector<Allocation>> running_;
  Instant now_;
  int submitted_ = 0;
};

TEST_CASE("a job starts once and whole, and no backfill delays the first in its partition") {
  Reached reached;
  for (unsigned seed = 0; seed < scaled(60); ++seed) {
    CAPTURE(seed);
    Site site(seed, reached);
    for (int step = 0; step < 120; ++step) site.step();
    CHECK(site.problems().empty());
  }
  CHECK(std::min({reached.backfills, reached.overdue_firsts, reached.two_reservations,
                  reached.reserved_for_two_sizes, reached.reserved_for_shares_of_a_gpu}) > 50);
}

}  // namespace
}  // namespace berth::test::backfill_test
