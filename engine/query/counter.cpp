#include "counter.hpp"

#include <algorithm>

#include "mix.hpp"
#include "table/terms.hpp"

namespace berth::engine {
namespace {

std::uint64_t census_key(const table::Selection& selection, Scope scope) {
  return mix(selection.hash(), scope);
}

}  // namespace

void Counter::count(const Snapshot& view, const table::Selection& selection, Scope scope,
                    Counts& counts) {
  scratch_.finder.bind(view, selection);
  if (const auto column = stored_column(view)) return counts.add(view.get(column[scope]));
  Kept* kept = find_census(selection, scope);
  if (kept == nullptr && gather(view, scope, counts)) return;
  counts.own = consult(view, kept != nullptr ? *kept : start_census(selection, scope));
}

void Counter::reserve(const Snapshot& view, const table::Selection& selection, Scope scope) {
  scratch_.finder.bind(view, selection);
  if (stored_column(view)) return;
  if (scratch_.finder.most_members() <= most_gathered_members) return prefetch_members(view);
  Counts unused;
  count(view, selection, scope, unused);
}

// Of the first class alone, which is often the only one.
void Counter::prefetch_members(const Snapshot& view) const {
  const auto term = scratch_.finder.sole_term();
  if (!term) return;
  const auto first = table::first_class_with(view, term);
  store::bag::prefetch_chunk(view, view.get(first[&table::ClassRecord::members]).end);
}

store::Ref<table::TermColumn> Counter::stored_column(const Snapshot& view) const {
  const auto term = scratch_.finder.sole_term();
  return term ? view.get(term[&table::TermRecord::column]) : store::Ref<table::TermColumn>{};
}

Counter::Kept* Counter::find_census(const table::Selection& selection, Scope scope) {
  if (scratch_.finder.most_members() <= most_gathered_members) return nullptr;
  const auto found = censuses_.find(census_key(selection, scope));
  const bool is_its_own = found != censuses_.end() && found->second.census->is_of(selection, scope);
  return is_its_own ? &found->second : nullptr;
}

// False, with nothing added, if they are too many.
bool Counter::gather(const Snapshot& view, Scope scope, Counts& counts) {
  table::ClassFinder& finder = scratch_.finder;
  if (finder.most_members() == 0) return true;
  if (finder.most_classes() > most_searched_classes) return false;
  if (scratch_.gatherer.start(view, finder.find()) > most_gathered_members) return false;
  scratch_.gatherer.finish(view, scope, counts.ones);
  return true;
}

Counter::Kept& Counter::start_census(const table::Selection& selection, Scope scope) {
  Kept& kept = censuses_[census_key(selection, scope)];
  kept.census = std::make_shared<Census>(selection, scope);
  return kept;
}

// One that makes way lives on for as long as an operand is bound to it.
std::shared_ptr<const PrivateColumn> Counter::consult(const Snapshot& view, Kept& kept) {
  ++(kept.census->catch_up(view, scratch_) ? recounts_ : replays_);
  kept.last_used = recounts_ + replays_;
  bytes_ += kept.census->bytes() - std::exchange(kept.bytes, kept.census->bytes());
  while (bytes_ > most_bytes && censuses_.size() > 1) {
    const auto oldest = std::ranges::min_element(
        censuses_, {}, [](const auto& entry) { return entry.second.last_used; });
    bytes_ -= oldest->second.bytes;
    censuses_.erase(oldest);
  }
  return {kept.census, &kept.census->column()};
}

}  // namespace berth::engine
