#include "counter.hpp"

#include <array>

#include "mix.hpp"
#include "table/index/terms.hpp"
#include "table/index/topology.hpp"

namespace berth::engine {
namespace {

// This uses the slot map, which takes an eighth of a byte a slot and which a rack scan reads next.
void turn_into_racks(const Snapshot& view, std::span<Index> slots) {
  constexpr std::size_t batch = 256;
  const auto families = view.get(table::slot_map()[&table::SlotMap::tile_family]);
  const auto racks = view.get(table::slot_map()[&table::SlotMap::group_rack]);
  std::array<std::uint32_t, batch> family;
  std::array<std::uint8_t, batch> rack;
  for (; !slots.empty(); slots = slots.subspan(std::min(batch, slots.size()))) {
    const auto some = slots.first(std::min(batch, slots.size()));
    families.gather<tile_slots>(view, some, family.data());
    racks.gather<table::group_slots>(view, some, rack.data());
    for (std::size_t i = 0; i < some.size(); ++i)
      some[i] = (family[i] * table::family_racks) + rack[i];
  }
}

void turn_into_domains(const Snapshot& view, Scope scope, std::vector<Index>& slots) {
  const auto domains = view.get(table::scope_record(scope)[&table::ScopeRecord::domain_of_slot]);
  for (Index& slot : slots) slot = domains.get(view, slot) - 1;
  std::erase(slots, table::nowhere);
}

}  // namespace

std::size_t Gatherer::start(const Snapshot& view,
                            std::span<const store::Ref<table::ClassRecord>> classes) {
  first_members_.clear();
  other_members_.clear();
  members_ = 0;
  for (const auto each : classes) {
    const auto [first, end] = view.get(each[&table::ClassRecord::members]);
    if (end.size == 0) store::throw_damaged("a class has no members");
    store::bag::prefetch_chunk(view, end);
    first_members_.push_back(first.slot);
    other_members_.push_back(end);
    members_ += end.size;
  }
  if (members_ > table::allocation_index().size(view) && view.lineage() == 0) {
    store::throw_damaged("a class has more members than the table");
  }
  return members_;
}

void Gatherer::finish(const Snapshot& view, Scope scope, std::vector<Index>& indexes) {
  indexes.resize(members_);
  Index* next = std::ranges::copy(first_members_, indexes.data()).out;
  store::bag::for_each_in_chunks<table::Member>(
      view, other_members_, [&](table::Member member) { *next++ = member.slot; });
  if (scope == table::rack_scope) {
    turn_into_racks(view, indexes);
  } else if (scope != table::node_scope) {
    turn_into_domains(view, scope, indexes);
  }
}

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
  constexpr std::size_t at_once = 16;  // A core keeps about this many cache misses in flight.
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
  if (is_tentative()) tentative_.push_back({.index = index, .sign = sign});
}

void Census::toggle(ClassSet::Item of) {
  if (!classes_.erase(of)) classes_.insert(of);
  if (is_tentative()) tentative_.push_back({.toggled = of});
}

void Census::take_back(std::size_t kept, bool undoes) {
  for (; undoes && tentative_.size() > kept; tentative_.pop_back()) {
    const auto [index, sign, toggled] = tentative_.back();
    if (!toggled) {
      column_.add(index, -sign);
    } else if (!classes_.erase(toggled)) {
      classes_.insert(toggled);
    }
  }
  tentative_.resize(kept);
}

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

// Returns false, and adds nothing, if there are too many containers or classes.
bool Counter::gather(const Snapshot& view, Scope scope, Counts& counts) {
  table::ClassFinder& finder = scratch_.finder;
  if (finder.most_members() == 0) return true;
  if (finder.most_classes() > most_searched_classes) return false;
  if (scratch_.gatherer.start(view, finder.find()) > most_gathered_members) return false;
  scratch_.gatherer.finish(view, scope, counts.ones);
  return true;
}

}  // namespace berth::engine
