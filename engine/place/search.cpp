#include "search.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "mix.hpp"
#include "proof.hpp"
#include "query/explain.hpp"
#include "symmetry.hpp"
#include "table/classes.hpp"
#include "table/devices.hpp"
#include "waitlist.hpp"

namespace berth::engine {
namespace {

// One step of the search takes about as long as this many look-ups of a count.
constexpr std::size_t work_per_step = 128;

struct Choice {
  std::size_t kind;
  Slot slot;
  DeviceIndexes devices;

  // A state is a multiset of choices, and its hash is their sum.
  [[nodiscard]] std::uint64_t hash() const {
    std::uint64_t hash = mix(kind, slot);
    for (const auto& [resource, indexes] : devices) {
      for (const std::uint32_t index : indexes) hash = mix(hash, index);
    }
    return hash;
  }
};

struct Frame {
  store::Draft::Mark mark;  // before the choice
  Choice choice;
  std::optional<std::vector<Choice>> others;  // listed when first needed; the best is last
};

class Search {
 public:
  Search(Evaluator& evaluator, Chooser& chooser, store::Draft& draft, std::span<const Want> wants)
      : evaluator_(evaluator),
        chooser_(chooser),
        draft_(draft),
        trial_(draft),
        wants_(wants),
        gang_(evaluator, trial_, wants),
        kinds_(gang_.kinds()),
        order_matters_(gang_.order_matters()) {}

  Finding run(std::size_t budget) {
    if (descend()) return steps();
    retrace({});
    if (is_hopeless(evaluator_, trial_, gang_, work_)) return failure(Refusal::impossible);
    retrace(furthest_);
    work_limit_ = work_ + (budget * work_per_step);
    while (take_back()) {
      // A count is far cheaper than going down to the dead end and back.
      if (path_.size() < gang_.size() && is_hopeless(evaluator_, trial_, gang_, work_)) continue;
      if (descend()) return steps();
    }
    return failure(path_.empty() ? Refusal::impossible : Refusal::gave_up);
  }

 private:
  void push(const Choice& choice, std::optional<std::vector<Choice>> others = {}) {
    path_.push_back({.mark = draft_.mark(), .choice = choice, .others = std::move(others)});
    Kind& kind = kinds_[choice.kind];
    kind.containers[kind.placed].slot = choice.slot;
    kind.containers[kind.placed++].devices = choice.devices;
    state_ += choice.hash();
    work_ += work_per_step;
    if (path_.size() == gang_.size()) return;  // nobody comes after it
    if (kind.placed == 1) kind.trial_class = open_class(trial_, kind.description);
    join_class(trial_, make_trial_container(trial_, table::node_at(trial_, choice.slot)),
               kind.trial_class, choice.devices);
  }

  Frame pop() {
    Frame frame = std::move(path_.back());
    path_.pop_back();
    draft_.undo_to(frame.mark);
    --kinds_[frame.choice.kind].placed;
    state_ -= frame.choice.hash();
    first_unfinished_ = std::min(first_unfinished_, frame.choice.kind);
    return frame;
  }

  void retrace(std::span<const Choice> choices) {
    while (!path_.empty()) pop();
    for (const Choice& choice : choices) push(choice);
  }

  // Calls `visit(kind)` for those that may go next, until it returns true.
  template <class Visit>
  bool for_next_kinds(const Visit& visit) {
    while (kinds_[first_unfinished_].left() == 0) ++first_unfinished_;
    const std::size_t end = order_matters_ ? kinds_.size() : first_unfinished_ + 1;
    for (std::size_t kind = first_unfinished_; kind < end; ++kind) {
      if (kinds_[kind].left() != 0 && visit(kind)) return true;
    }
    return false;
  }

  // Places a container of the first kind that may go next and has a node. False if none has.
  bool push_best(Waitlist& waitlist) {
    while (const auto index = waitlist.next()) {
      const Kind& kind = kinds_[*index];
      if (const auto slot = chooser_.best(trial_, *kind.query, kind.plan(), kind.pinned)) {
        push({.kind = *index,
              .slot = *slot,
              .devices = chooser_.best_devices(trial_, *kind.query, *slot)});
        waitlist.note_placed(*index);
        return true;
      }
      if (!order_matters_) break;
      waitlist.put_to_sleep(evaluator_, trial_, *index);
    }
    return false;
  }

  // Takes the best choice again and again. False at a dead end.
  bool descend() {
    Waitlist waitlist(gang_, first_unfinished_);
    while (path_.size() < gang_.size()) {
      if (exhausted_.contains(state_)) return false;
      if (push_best(waitlist)) continue;
      if (path_.size() > furthest_.size()) {
        furthest_.clear();
        for (const Frame& frame : path_) furthest_.push_back(frame.choice);
      }
      return false;
    }
    return true;
  }

  // The ways of giving the kind's shares devices on the node that differ in what they leave free.
  std::vector<DeviceIndexes> device_options(const Kind& kind, Slot slot) {
    if (!table::has_devices(trial_)) return {{}};
    const Resources& needs = kind.query->request().resources;
    const DeviceIndexes usual = table::choose_devices(trial_, needs, slot);
    std::vector<DeviceIndexes> options = {usual};
    for (const auto& held : usual) {
      const std::int64_t amount = needs.at(held.first).thousandths();
      if (!table::is_share(amount)) continue;
      const table::DeviceRoom room = table::device_room(trial_, held.first, slot);
      for (DeviceIndexes& option : std::exchange(options, {})) {
        work_ += work_per_step / 4;
        if (work_ > work_limit_) return {};
        room.for_each_unlike_device(amount, [&](std::uint32_t device) {
          option[held.first] = {device};
          options.push_back(option);
        });
      }
    }
    return options;
  }

  // One choice for each class of interchangeable nodes and devices, but for the class that has
  // failed.
  std::vector<Choice> other_choices(const Choice& failed) {
    std::vector<Choice> choices;
    if (is_hopeless(evaluator_, trial_, gang_, work_)) return choices;
    Symmetry symmetry(evaluator_, trial_, gang_, work_);
    const auto class_of = [&](const Choice& choice) {
      return mix(choice.kind, symmetry.signature(choice.slot, choice.devices));
    };
    std::unordered_set<std::uint64_t> tried = {class_of(failed)};
    for_next_kinds([&](std::size_t index) {
      const Kind& kind = kinds_[index];
      for (const Slot slot : chooser_.ranked(trial_, *kind.query, kind.plan(), kind.pinned)) {
        if (work_ > work_limit_) return true;
        for (DeviceIndexes& devices : device_options(kind, slot)) {
          Choice choice{.kind = index, .slot = slot, .devices = std::move(devices)};
          if (tried.insert(class_of(choice)).second) choices.push_back(std::move(choice));
        }
      }
      return false;
    });
    std::ranges::reverse(choices);
    return choices;
  }

  // Changes the newest choice that has an alternative. False if none has, which leaves the path
  // empty, or if the budget is spent, which does not.
  bool take_back() {
    while (!path_.empty() && work_ <= work_limit_) {
      exhausted_.insert(state_);
      Frame frame = pop();
      auto others = frame.others ? std::move(*frame.others) : other_choices(frame.choice);
      while (!others.empty() && exhausted_.contains(state_ + others.back().hash()))
        others.pop_back();
      if (!others.empty()) {
        const Choice next = std::move(others.back());
        others.pop_back();
        push(next, std::move(others));
        return true;
      }
      if (work_ > work_limit_) push(frame.choice);  // the list may have been cut short
    }
    return false;
  }

  std::vector<Step> steps() const {
    std::vector<std::size_t> done(kinds_.size());
    std::vector<Step> found;
    found.reserve(path_.size());
    for (const Frame& frame : path_) {
      found.push_back(kinds_[frame.choice.kind].containers[done[frame.choice.kind]++]);
    }
    return found;
  }

  Failure failure(Refusal why) {
    retrace(furthest_);
    const Kind& stuck =
        *std::ranges::find_if(kinds_, [](const Kind& kind) { return kind.left() != 0; });
    const std::size_t member = stuck.containers[stuck.placed].member;
    return {.why = why,
            .member = member,
            .fitted = path_.size(),
            .wanted = gang_.size(),
            .explanation =
                explain(evaluator_, trial_, *stuck.query, wants_[member].node, stuck.gang_guards)};
  }

  Evaluator& evaluator_;
  Chooser& chooser_;
  store::Draft& draft_;
  store::Transaction trial_;
  std::span<const Want> wants_;
  Gang gang_;
  std::span<Kind> kinds_;
  bool order_matters_;

  std::vector<Frame> path_;
  std::uint64_t state_ = 0;
  std::size_t first_unfinished_ = 0;  // no earlier kind has a container left
  std::unordered_set<std::uint64_t> exhausted_;
  std::vector<Choice> furthest_;  // the longest path to a dead end
  std::size_t work_ = 0;
  std::size_t work_limit_ = 0;
};

}  // namespace

Finding search(Evaluator& evaluator, Chooser& chooser, store::Draft& draft,
               std::span<const Want> wants, std::size_t budget) {
  return Search(evaluator, chooser, draft, wants).run(budget);
}

}  // namespace berth::engine
