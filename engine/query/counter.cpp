#include "counter.hpp"

#include <algorithm>

#include "mix.hpp"
#include "table/terms.hpp"

namespace berth::engine {
void Counter::count(const Snapshot& view, const table::Selection& selection, Scope scope,
                    Counts& counts) {
  scratch_.finder.bind(view, selection);
  if (const auto column = stored_column(view)) return counts.add(view.get(column[scope]));
  const bool may_be_few = scratch_.finder.most_members() <= most_gathered_members;
  auto census = may_be_few ? nullptr : cache_.find<Census>(selection.hash(), scope);
  if (!census && gather(view, scope, counts)) return;
  const auto take = [&] {
    auto taken = std::make_shared<Census>(selection, scope, scratch_);
    taken->catch_up(view);
    ++recounts_;
    return taken;
  };
  if (!census) {
    census = cache_.get<Census>(take, selection.hash(), scope);
  } else {
    ++(census->catch_up(view) ? recounts_ : replays_);
  }
  if (!census->is_of(selection, scope)) census = take();  // Another target has the same hash.
  counts.own = {census, &census->column()};
}

void Counter::reserve(const Snapshot& view, const table::Selection& selection, Scope scope) {
  scratch_.finder.bind(view, selection);
  if (stored_column(view) || scratch_.finder.most_members() <= most_gathered_members) return;
  Counts unused;
  count(view, selection, scope, unused);
}

store::Ref<table::TermColumn> Counter::stored_column(const Snapshot& view) const {
  const auto term = scratch_.finder.sole_term();
  return term ? view.get(term[&table::TermRecord::column]) : store::Ref<table::TermColumn>{};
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

}  // namespace berth::engine
