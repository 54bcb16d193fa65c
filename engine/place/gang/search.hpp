#pragma once

// Finds nodes for a whole gang, on a draft of the table.
//
// It goes depth first, and its first descent is the greedy one, which costs what the single
// placements would. Only at a dead end does it do more: it looks for a proof that the gang is
// hopeless, and then takes choices back, passing over states that it has seen, nodes that are
// interchangeable with one that failed, and states that are provably hopeless. None of that loses a
// solution, so running out of choices is a proof too.

#include <berth/answer.hpp>

#include <unordered_set>

#include "chooser.hpp"
#include "gang_bounds.hpp"
#include "trial.hpp"

namespace berth::engine {

// Work is counted in look-ups of a count. One step of a search takes about as long as this many.
inline constexpr std::size_t work_per_step = 128;

enum class Ending : std::uint8_t { placed, impossible, gave_up };

// A search may run many times, each time from the trial as it was at first.
class Search {
 public:
  // The queries must be refreshed.
  Search(Evaluator& evaluator, Chooser& chooser, Trial& trial, std::span<const Member> members);

  // Searches the region, or all nodes if null. `allowance` bounds the work after a first dead end.
  Ending run(const Region* region, std::size_t allowance);
  // Goes as far as it can without taking a choice back. Returns true if that places the gang.
  bool approach(const Region* region);

  // Returns the containers of the last successful run, in an order in which each passes.
  [[nodiscard]] std::vector<Assignment>& assignments() { return assignments_; }
  // Explains the last run, which must have failed.
  Failure failure(Refusal why);

  // Returns whether counting shows that the containers which have no node yet cannot all get one.
  bool is_rest_hopeless();
  // Takes the gang off the trial again.
  void rewind();

  // Returns whether spares might help the runs that failed. They cannot if counting refuted those.
  [[nodiscard]] bool may_need_spares() const { return has_backtracked_ && gang_.may_need_spares(); }
  [[nodiscard]] Chooser& chooser() { return chooser_; }
  SearchState state_in(const Region* region) { return {evaluator_, trial_, gang_, region, work_}; }

 private:
  struct Choice {
    std::size_t kind;
    Slot slot;
    DeviceIndexes devices;

    // A state is a multiset of choices, and its hash is their sum.
    [[nodiscard]] std::uint64_t hash() const;
  };

  struct Frame {
    store::Draft::Mark mark;  // The state of the draft before the choice.
    Choice choice;
    std::optional<std::vector<Choice>> others;  // These are listed on demand, the best last.
  };

  void start(const Region* region);
  void finish();

  void push(const Choice& choice, std::optional<std::vector<Choice>> others = {});
  Frame pop();
  void retrace(std::span<const Choice> choices);

  [[nodiscard]] Confines confines_of(const Kind& kind) const { return {kind.pinned, region_}; }
  std::optional<Choice> best_choice(std::size_t kind);
  bool descend();
  [[nodiscard]] bool has_one_kind_to_go() const;

  std::vector<DeviceIndexes> device_options(const Kind& kind, Slot slot);
  std::vector<Choice> other_choices(const Choice& failed);
  bool take_back();

  Evaluator& evaluator_;
  Chooser& chooser_;
  Trial& trial_;
  store::Draft::Mark start_ = trial_.mark();
  std::span<const Member> members_;
  Gang gang_;
  std::span<Kind> kinds_ = gang_.kinds();
  bool order_matters_ = gang_.order_matters();
  std::vector<Assignment> assignments_;
  std::size_t work_ = 0;
  bool has_backtracked_ = false;

  // These members hold the state of one run.
  const Region* region_ = nullptr;
  bool is_approach_ = false;
  std::vector<Frame> path_;
  std::uint64_t state_ = 0;
  std::size_t first_unfinished_ = 0;  // No earlier kind has a container left.
  std::unordered_set<std::uint64_t> exhausted_;
  std::vector<Choice> furthest_;  // The longest path to a dead end.
  std::size_t work_limit_ = 0;
};

}  // namespace berth::engine
