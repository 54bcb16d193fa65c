#include "census.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "table/topology.hpp"

namespace berth::engine {

void Census::rebuild(const Snapshot& view) {
  column_.cover(table::extent_of(view, scope_));
  column_.clear();
  classes_.clear();
  scratch_.finder.bind(view, selection_);
  admit(view, scratch_.finder.find());
}

bool Census::replay(const Snapshot& view, News& news) {
  column_.cover(table::extent_of(view, scope_));
  for (const table::Movement movement : news.movements) {
    if (!classes_.contains(movement.of)) continue;
    count(table::index_in(view, scope_, movement.slot),
          movement.kind == table::Movement::joined ? 1 : -1);
    if (movement.kind == table::Movement::dissolved) toggle(movement.of);
  }
  if (news.founded.empty()) return true;
  scratch_.finder.bind(view, selection_);
  std::erase_if(news.founded, [&](ClassSet::Item each) { return !scratch_.finder.matches(each); });
  admit(view, news.founded);
  return true;
}

void Census::admit(const Snapshot& view, std::span<const ClassSet::Item> classes) {
  constexpr std::size_t at_once = 16;  // as many cache misses as a core keeps in flight
  while (!classes.empty()) {
    const auto some = classes.first(std::min(at_once, classes.size()));
    classes = classes.subspan(some.size());
    for (const auto each : some) toggle(each);
    scratch_.gatherer.start(view, some);
    scratch_.gatherer.finish(view, scope_, scratch_.indexes);
    for (const Index index : scratch_.indexes) count(index, 1);
  }
}

void Census::count(Index index, int sign) {
  column_.add(index, sign);
  if (is_tentative()) tentative_counts_.push_back({.index = index, .sign = sign});
}

void Census::toggle(ClassSet::Item of) {
  if (!classes_.erase(of)) classes_.insert(of);
  if (is_tentative()) tentative_classes_.push_back(of);
}

void Census::take_back(bool undoes) {
  if (undoes) {
    for (const auto [index, sign] : std::views::reverse(tentative_counts_))
      column_.add(index, -sign);
    for (const auto each : tentative_classes_) toggle(each);
  }
  tentative_counts_.clear();
  tentative_classes_.clear();
}

}  // namespace berth::engine
