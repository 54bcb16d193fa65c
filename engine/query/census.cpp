#include "census.hpp"

#include <algorithm>
#include <utility>

#include "table/movements.hpp"
#include "table/topology.hpp"

namespace berth::engine {

using table::Movement;

bool Census::catch_up(const Snapshot& view, Scratch& scratch) {
  if (lineage_ != 0 && lineage_ != view.lineage()) take_back();
  bool recounted = false;
  if (lineage_ != view.lineage()) {
    recounted = follow(view.last_commit(), scratch);
    committed_movements_ = movements_;
    lineage_ = view.lineage();
    can_take_back_ = true;
  }
  return follow(view, scratch) || recounted;
}

bool Census::follow(const Snapshot& view, Scratch& scratch) {
  const std::uint64_t end = table::movements_made(view);
  column_.cover(table::extent_of(view, scope_));
  // Not valid meanwhile, since any read may throw.
  const bool replayed =
      std::exchange(is_valid_, false) && is_worth_replaying(end) && replay(view, end, scratch);
  if (!replayed) recount(view, scratch);
  movements_ = end;
  is_valid_ = true;
  return !replayed;
}

// A movement costs about what a member does, and clearing the column about a thousand.
bool Census::is_worth_replaying(std::uint64_t end) const {
  const std::uint64_t cost_of_recount = 1024 + column_.total() + (8 * classes_.size());
  return end >= movements_ &&
         end - movements_ <= std::min<std::uint64_t>(cost_of_recount, table::remembered_movements);
}

// A class that was founded meanwhile may be gone again, and its block be anything. So it is judged
// only at the end, if it is still there, and with the members that it then has.
bool Census::replay(const Snapshot& view, std::uint64_t end, Scratch& scratch) {
  scratch.unjudged.clear();
  scratch.founded.clear();
  const std::uint32_t wanted = selection_.signature() & Movement::slot_mask;
  const bool is_whole = table::for_each_movement(view, movements_, end, [&](Movement movement) {
    if (movement.kind == Movement::upheaval) return false;
    if (movement.kind == Movement::founded) {
      if ((movement.slot & wanted) != wanted) return true;
      scratch.unjudged.insert(movement.of);
      scratch.founded.push_back(movement.of);
    } else if (classes_.contains(movement.of)) {
      count(table::index_in(view, scope_, movement.slot),
            movement.kind == Movement::joined ? 1 : -1);
      if (movement.kind == Movement::dissolved) toggle(movement.of);
    } else if (movement.kind == Movement::dissolved) {
      scratch.unjudged.erase(movement.of);
    }
    return true;
  });
  if (is_whole && !scratch.founded.empty()) judge_founded(view, scratch);
  return is_whole;
}

void Census::judge_founded(const Snapshot& view, Scratch& scratch) {
  scratch.finder.bind(view, selection_);
  std::erase_if(scratch.founded, [&](ClassSet::Item each) {
    return !scratch.unjudged.erase(each) || !scratch.finder.matches(each);
  });
  admit(view, scratch.founded, scratch);
}

void Census::recount(const Snapshot& view, Scratch& scratch) {
  can_take_back_ = false;
  column_.clear();
  classes_.clear();
  scratch.finder.bind(view, selection_);
  admit(view, scratch.finder.find(), scratch);
}

void Census::admit(const Snapshot& view, std::span<const ClassSet::Item> classes,
                   Scratch& scratch) {
  constexpr std::size_t at_once = 16;  // as many cache misses as a core keeps in flight
  while (!classes.empty()) {
    const auto some = classes.first(std::min(at_once, classes.size()));
    classes = classes.subspan(some.size());
    for (const auto each : some) toggle(each);
    scratch.gatherer.start(view, some);
    scratch.gatherer.finish(view, scope_, scratch.indexes);
    for (const Index index : scratch.indexes) count(index, 1);
  }
}

void Census::count(Index index, int sign) {
  column_.add(index, sign);
  if (can_take_back_) tentative_counts_.push_back({.index = index, .sign = sign});
}

void Census::toggle(ClassSet::Item of) {
  if (!classes_.erase(of)) classes_.insert(of);
  if (can_take_back_) tentative_classes_.push_back(of);
}

void Census::take_back() {
  is_valid_ = std::exchange(can_take_back_, false) && is_valid_;
  for (; is_valid_ && !tentative_counts_.empty(); tentative_counts_.pop_back()) {
    column_.add(tentative_counts_.back().index, -tentative_counts_.back().sign);
  }
  for (const auto each : tentative_classes_) toggle(each);
  tentative_counts_.clear();
  tentative_classes_.clear();
  movements_ = committed_movements_;
  lineage_ = 0;
}

}  // namespace berth::engine
