#pragma once

// Grants outstanding requests, in rounds. A round is planned on a draft; one transaction then makes
// its grants in order, for as long as each still holds.

#include "commit.hpp"
#include "scheduling_queue.hpp"
#include "trial.hpp"

namespace berth::engine {

// Says why each request of `app`, or of all if that is empty, has not been granted. Each is judged
// as if it were served first.
std::vector<Pending> pending(Evaluator& evaluator, Chooser& chooser, const Snapshot& view,
                             std::string_view app);

struct Granted {
  Version version = 0;
  std::vector<Allocation> allocations{};
};

// A granter belongs to one thread.
class Granter {
 public:
  Granter(Evaluator& evaluator, Chooser& chooser)
      : evaluator_(evaluator), chooser_(chooser), locator_(evaluator, chooser) {}

  // With `before`, a queue's path, it stops when that queue's turn has come.
  Granted schedule(table::SharedTable& table, const ScheduleOptions& options,
                   const std::string* before = nullptr);

  // Returns the quotas that held a request back in the last call, keyed by their text.
  [[nodiscard]] const std::map<std::string, Reason>& objections() const { return objections_; }
  // Returns how many times the granter has looked for a node for a request.
  [[nodiscard]] std::uint64_t searches() const { return searches_; }

 private:
  struct Call {
    const ScheduleOptions& options;
    SchedulingQueue& queue;
    std::size_t limit;
    const std::string* before;
    Committer committer;
    std::vector<Allocation> granted{};
    std::size_t bytes = 0;  // The size of `granted` in an answer.
  };

  // A block records a request that found no node.
  struct Block {
    PendingRequest* waiter;
    std::size_t after_picks;
    std::optional<Watch> watch{};  // This is set if no node passes the condition of its line.
    std::optional<Diagnosis> diagnosis{};
  };

  bool run_round(Call& call);
  void plan(const Snapshot& view, const Call& call, std::size_t most);
  void walk(Trial& trial, const Call& call, std::size_t most, bool notes_blocks);
  void note_block(const Snapshot& view, PendingRequest& waiter, bool whole_line);
  store::Ref<table::ClassRecord> pick(Trial& trial, const RequestCopy& demand, const Spot& spot);

  Evaluator& evaluator_;
  Chooser& chooser_;
  Locator locator_;
  SchedulingQueue queue_;
  ShareOrder shares_;
  store::Draft draft_;
  std::uint64_t searches_ = 0;
  std::map<std::string, Reason> objections_;

  // These members hold the last plan.
  std::vector<Decision> picks_;
  std::size_t planned_bytes_ = 0;
  std::vector<Block> blocks_;
};

}  // namespace berth::engine
