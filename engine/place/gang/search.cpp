#include "search.hpp"

#include <berth/progress.hpp>

#include "explain.hpp"
#include "pruning.hpp"

namespace berth::engine {
std::uint64_t Search::Choice::hash() const {
  std::uint64_t hash = mix(kind, slot);
  for (const auto& [resource, indexes] : devices) {
    for (const std::uint32_t index : indexes) hash = mix(hash, index);
  }
  return hash;
}

Search::Search(Evaluator& evaluator, Chooser& chooser, Trial& trial,
               std::span<const Member> members)
    : evaluator_(evaluator),
      chooser_(chooser),
      trial_(trial),
      members_(members),
      gang_(evaluator, trial, members) {}

Ending Search::run(const Region* region, std::size_t allowance) {
  start(region);
  // A region is one of many to try, and is counted in a fraction of the time that it is searched.
  if (region != nullptr && is_rest_hopeless()) return Ending::impossible;
  if (descend()) return Ending::placed;
  if (region == nullptr) {
    retrace({});
    if (is_rest_hopeless()) return Ending::impossible;
    retrace(furthest_);
  }
  has_backtracked_ = true;
  work_limit_ = work_ + allowance;
  while (take_back()) {
    // A count is far cheaper than going down to the dead end and back.
    if (!is_rest_hopeless() && descend()) return Ending::placed;
  }
  return path_.empty() ? Ending::impossible : Ending::gave_up;
}

bool Search::approach(const Region* region) {
  start(region);
  is_approach_ = true;
  return descend();
}

void Search::rewind() {
  if (trial_.mark() != start_) trial_.undo_to(start_);
  path_.clear();
  for (Kind& kind : kinds_) kind.placed = 0;
  state_ = 0;
  first_unfinished_ = 0;
}

void Search::start(const Region* region) {
  rewind();
  region_ = region;
  is_approach_ = false;
  exhausted_.clear();
  furthest_.clear();
}

// Lists the containers of the path, and then as many spares as fit.
void Search::finish() {
  std::vector<std::size_t> done(kinds_.size());
  assignments_ = transformed(path_, [&](const Frame& frame) {
    return kinds_[frame.choice.kind].containers[done[frame.choice.kind]++];
  });
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    for (Assignment spare : kinds_[kind].spares) {
      if (!QuotaCheck(trial_).add(kinds_[kind].query->request()).passes()) break;
      auto choice = best_choice(kind);
      if (!choice) break;
      spare.slot = choice->slot;
      spare.devices = std::move(choice->devices);
      trial_.add_container(open_class(trial_, kinds_[kind].description), spare.slot, spare.devices);
      assignments_.push_back(std::move(spare));
    }
  }
}

void Search::push(const Choice& choice, std::optional<std::vector<Choice>> others) {
  path_.push_back({.mark = trial_.mark(), .choice = choice, .others = std::move(others)});
  Kind& kind = kinds_[choice.kind];
  kind.containers[kind.placed].slot = choice.slot;
  kind.containers[kind.placed++].devices = choice.devices;
  state_ += choice.hash();
  Progress::report("searching", path_.size(), gang_.size());
  work_ += work_per_step;
  if (path_.size() == gang_.size() && !gang_.has_spares()) return;  // None comes after it.
  if (kind.placed == 1) kind.trial_class = open_class(trial_, kind.description);
  trial_.add_container(kind.trial_class, choice.slot, choice.devices);
}

Search::Frame Search::pop() {
  Frame frame = std::move(path_.back());
  path_.pop_back();
  trial_.undo_to(frame.mark);
  --kinds_[frame.choice.kind].placed;
  state_ -= frame.choice.hash();
  first_unfinished_ = std::min(first_unfinished_, frame.choice.kind);
  return frame;
}

void Search::retrace(std::span<const Choice> choices) {
  rewind();
  for (const Choice& choice : choices) push(choice);
}

std::optional<Search::Choice> Search::best_choice(std::size_t kind) {
  const Query& query = *kinds_[kind].query;
  const auto slot = chooser_.best(trial_, query, kinds_[kind].plan(), confines_of(kinds_[kind]));
  if (!slot) return std::nullopt;
  return Choice{kind, *slot, chooser_.best_devices(trial_, query, *slot)};
}

// Takes the best choice for the first kind that may go next and has a node, until the gang is
// placed. Returns false at a dead end.
bool Search::descend() {
  Waitlist waitlist(gang_, first_unfinished_);
  while (path_.size() < gang_.size()) {
    if (exhausted_.contains(state_)) return false;
    const auto kind = waitlist.next();
    if (const auto choice = kind ? best_choice(*kind) : std::nullopt) {
      push(*choice);
      waitlist.note_placed(*kind);
      // In the tightest region that might do, a leader on the wrong node leaves its workers short.
      if (region_ != nullptr && !is_approach_ && has_one_kind_to_go() && is_rest_hopeless())
        return false;
    } else if (kind && (order_matters_ || is_approach_)) {
      waitlist.put_to_sleep(evaluator_, trial_, *kind);
    } else {
      if (path_.size() > furthest_.size()) furthest_ = transformed(path_, &Frame::choice);
      return false;
    }
  }
  finish();
  return true;
}

bool Search::is_rest_hopeless() {
  return path_.size() < gang_.size() && GangBounds(state_in(region_)).is_hopeless();
}

// This is true only just after the last container of the other kinds has been placed.
bool Search::has_one_kind_to_go() const {
  return kinds_[path_.back().choice.kind].left() == 0 &&
         kinds_.back().left() == gang_.size() - path_.size();
}

// Returns the choices of devices for the kind's shares that differ in what they leave free.
std::vector<DeviceIndexes> Search::device_options(const Kind& kind, Slot slot) {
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

// Returns one choice for each set of interchangeable nodes and devices, except the set that failed.
std::vector<Search::Choice> Search::other_choices(const Choice& failed) {
  std::vector<Choice> choices;
  if (is_rest_hopeless()) return choices;
  Symmetry symmetry(state_in(region_));
  const auto class_of = [&](const Choice& choice) {
    return mix(choice.kind, symmetry.signature(choice.slot, choice.devices));
  };
  std::unordered_set<std::uint64_t> tried = {class_of(failed)};
  while (kinds_[first_unfinished_].left() == 0) ++first_unfinished_;
  const std::size_t end = order_matters_ ? kinds_.size() : first_unfinished_ + 1;
  for (std::size_t index = first_unfinished_; index < end && work_ <= work_limit_; ++index) {
    const Kind& kind = kinds_[index];
    if (kind.left() == 0) continue;
    for (const Slot slot : chooser_.ranked(trial_, *kind.query, kind.plan(), confines_of(kind))) {
      if (work_ > work_limit_) break;
      for (DeviceIndexes& devices : device_options(kind, slot)) {
        Choice choice{.kind = index, .slot = slot, .devices = std::move(devices)};
        if (tried.insert(class_of(choice)).second) choices.push_back(std::move(choice));
      }
    }
  }
  std::ranges::reverse(choices);
  return choices;
}

// Changes the newest choice that has an alternative. Returns false if none has, which leaves the
// path empty, or if the allowance is spent, which does not.
bool Search::take_back() {
  while (!path_.empty() && work_ <= work_limit_) {
    exhausted_.insert(state_);
    Frame frame = pop();
    auto others = frame.others ? std::move(*frame.others) : other_choices(frame.choice);
    while (!others.empty() && exhausted_.contains(state_ + others.back().hash())) others.pop_back();
    if (!others.empty()) {
      const Choice next = std::move(others.back());
      others.pop_back();
      push(next, std::move(others));
      return true;
    }
    if (work_ > work_limit_) push(frame.choice);  // The list may have been cut short.
  }
  return false;
}

Failure Search::failure(Refusal why) {
  retrace(furthest_);
  const Kind& stuck =
      *std::ranges::find_if(kinds_, [](const Kind& kind) { return kind.left() != 0; });
  const std::size_t member = stuck.containers[stuck.placed].member;
  return {.why = why,
          .member = member,
          .fitted = path_.size(),
          .wanted = gang_.size(),
          .explanation =
              explain(evaluator_, trial_, *stuck.query, members_[member].node, stuck.gang_guards)};
}

}  // namespace berth::engine
