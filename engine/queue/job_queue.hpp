#pragma once

// A JobQueue is what one scheduler knows of the waiting jobs. It is only a cache, brought up to
// date from committed states of the table.
//
// Jobs of one queue that ask for the same room on the same nodes stand in one line. Where that room
// is lacking, one test answers for all of them.

#include <set>

#include "gang.hpp"
#include "room.hpp"
#include "table/records/jobs.hpp"
#include "table/records/shares.hpp"

namespace berth::engine {

// Checks a job, and gives it the form that is stored. It returns warnings. A job that has its
// sequence comes from a dump or a feed, and is not refused for a policy that came after it.
std::vector<std::string> check_job(const Snapshot& view, Job& job);

struct CompiledJob {
  // Throws if the table's policies or the size of an answer refuse it. The queries are refreshed.
  CompiledJob(const Snapshot& view, Cache& cache, const Job& job);

  [[nodiscard]] std::string partition() const {
    return queries[0]->request().partition.value_or(
        queries[0]->policies().access.default_partition);
  }
  // Returns whether only the things that the job's line shares decide where it fits.
  [[nodiscard]] bool is_like_its_line() const;

  std::vector<std::shared_ptr<Query>> queries;
  std::vector<Member> members;  // These point into the job.
  std::optional<Scope> within;
};

// Returns the first of the job's ids that is in use and that it does not evict, or null.
const std::string* id_in_use(const Snapshot& view, const Job& job);

struct JobLine;

struct WaitingJob {
  [[nodiscard]] auto age() const { return std::pair(*job.submitted, job.sequence); }
  // Within a queue, the job with the least turn goes first.
  [[nodiscard]] auto turn() const {
    return std::tuple(-std::int64_t{precedence},
                      job.options.limit.value_or(std::chrono::milliseconds::max()), age());
  }
  // Returns whether the table has this revision of the job, and it is waiting.
  [[nodiscard]] bool waits_in(const Snapshot& view) const {
    const auto record = table::job_index().find(view, job.name);
    return record && view.get(record[&table::JobRecord::revision]) == revision;
  }

  Job job;
  std::uint64_t revision = 0;
  std::int32_t precedence = 0;
  JobLine* line = nullptr;
};

enum class JobOrder : std::uint8_t { by_turn, by_age };

struct JobLine {
  struct Before {
    bool operator()(const WaitingJob* left, const WaitingJob* right) const {
      if (order == JobOrder::by_age)
        return std::pair(left->age(), left) < std::pair(right->age(), right);
      return std::pair(left->turn(), left) < std::pair(right->turn(), right);
    }

    JobOrder order;
  };

  using Jobs = std::set<const WaitingJob*, Before>;

  [[nodiscard]] const Jobs& jobs(JobOrder order) const {
    return order == JobOrder::by_age ? by_age : by_turn;
  }

  std::string queue;  // The full path, or empty for none.
  std::string key;
  SizeCounts sizes{};
  table::Amounts least{};  // What one job asks for in all, without its spares and with them.
  table::Amounts most{};
  bool evicts = false;  // The jobs' options allow them to evict.
  Jobs by_turn{Before{JobOrder::by_turn}};
  Jobs by_age{Before{JobOrder::by_age}};
};

class JobQueue {
 public:
  using Lines = std::map<std::string, JobLine>;

  // If the snapshot is lapped, calling it again completes the work.
  void catch_up(const Snapshot& view);

  // The key is the queue's path. A job that has started or gone may still be listed.
  [[nodiscard]] const std::map<std::string, Lines>& queues() const { return queues_; }
  [[nodiscard]] const WaitingJob* find(const std::string& name) const {
    const auto found = jobs_.find(name);
    return found == jobs_.end() ? nullptr : &found->second;
  }
  // If the job no longer waits, the next catch_up drops it.
  bool still_waits(const Snapshot& view, const WaitingJob& waiter) {
    const bool waits = waiter.waits_in(view);
    if (!waits) gone_.push_back(waiter.job.name);
    return waits;
  }

 private:
  void add(const Snapshot& view, store::Ref<table::JobRecord> record);
  void drop(const std::string& name);

  std::unordered_map<std::string, WaitingJob> jobs_;
  std::map<std::string, Lines> queues_;
  std::vector<std::string> gone_;
  std::uint64_t revisions_ = 0;
};

}  // namespace berth::engine
