#include "counter.hpp"

#include "follower.hpp"
#include "table/index/terms.hpp"

namespace berth::engine {
namespace {

// Beyond either limit, gathering costs more than scanning a column of 100,000 nodes does.
constexpr std::size_t most_gathered_members = 512;
constexpr std::size_t most_searched_classes = 1024;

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

store::Ref<table::TermColumn> stored_column(const Snapshot& view,
                                            const table::ClassFinder& finder) {
  const auto term = finder.sole_term();
  return term ? view.get(term[&table::TermRecord::column]) : store::Ref<table::TermColumn>{};
}

// A census is a scheduler's own column for a target that has too many containers to gather for each
// query, and no column in the table. It is counted once, and then follows the ring of movements.
class Census : public Follower {
 public:
  Census(const table::Selection& selection, Scope scope, Gatherer& gatherer)
      : Follower(selection.signature()),
        selection_(selection),
        scope_(scope),
        gatherer_(gatherer) {}

  [[nodiscard]] bool is_of(const table::Selection& selection, Scope scope) const {
    return scope == scope_ && selection == selection_;
  }
  [[nodiscard]] const PrivateColumn& column() const { return column_; }
  [[nodiscard]] std::size_t bytes() const { return column_.bytes() + classes_.bytes(); }

 private:
  // A change is a count that rose or fell, or else a class that was added or removed.
  struct Change {
    Index index = 0;
    int sign = 0;
    ClassSet::Item toggled{};
  };

  void rebuild(const Snapshot& view) override {
    column_.cover(table::extent_of(view, scope_));
    column_.clear();
    classes_.clear();
    gatherer_.finder.bind(view, selection_);
    admit(view, gatherer_.finder.find());
  }

  bool replay(const Snapshot& view, News& news) override {
    column_.cover(table::extent_of(view, scope_));
    for (const table::Movement movement : news.movements) {
      if (!classes_.contains(movement.of)) continue;
      const int sign = movement.kind == table::Movement::joined ? 1 : -1;
      make({.index = table::index_in(view, scope_, movement.slot), .sign = sign});
      if (movement.kind == table::Movement::dissolved) make({.toggled = movement.of});
    }
    if (news.founded.empty()) return true;
    gatherer_.finder.bind(view, selection_);
    std::erase_if(news.founded, [&](auto each) { return !gatherer_.finder.matches(each); });
    admit(view, news.founded);
    return true;
  }

  [[nodiscard]] std::size_t tentative_changes() const override { return tentative_.size(); }

  void take_back(std::size_t kept, bool undoes) override {
    for (; undoes && tentative_.size() > kept; tentative_.pop_back()) apply(tentative_.back(), -1);
    tentative_.resize(kept);
  }

  // Replaying a movement costs about as much as counting a member, and clearing the column 1,000.
  [[nodiscard]] std::size_t most_movements() const override {
    return 1024 + column_.total() + (8 * classes_.size());
  }

  void admit(const Snapshot& view, std::span<const ClassSet::Item> classes) {
    constexpr std::size_t at_once = 16;  // A core keeps about this many cache misses in flight.
    while (!classes.empty()) {
      const auto some = classes.first(std::min(at_once, classes.size()));
      classes = classes.subspan(some.size());
      for (const auto each : some) make({.toggled = each});
      gatherer_.start(view, some);
      gatherer_.finish(view, scope_, gatherer_.found);
      for (const Index index : gatherer_.found) make({.index = index, .sign = 1});
    }
  }

  // `direction` is 1, or -1 to reverse the change.
  void apply(Change change, int direction) {
    if (!change.toggled) return column_.add(change.index, change.sign * direction);
    if (!classes_.erase(change.toggled)) classes_.insert(change.toggled);
  }

  void make(Change change) {
    apply(change, 1);
    if (is_tentative()) tentative_.push_back(change);
  }

  table::Selection selection_;
  Scope scope_;
  Gatherer& gatherer_;
  PrivateColumn column_;
  ClassSet classes_;
  std::vector<Change> tentative_;
};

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

void Counter::count(const Snapshot& view, const table::Selection& selection, Scope scope,
                    Counts& counts) {
  table::ClassFinder& finder = gatherer_.finder;
  finder.bind(view, selection);
  if (const auto column = stored_column(view, finder)) return counts.add(view.get(column[scope]));
  if (finder.most_members() == 0) return;
  const bool may_be_few = finder.most_members() <= most_gathered_members;
  auto census = may_be_few ? nullptr : cache_.find<Census>(selection.hash(), scope);
  if (!census && finder.most_classes() <= most_searched_classes &&
      gatherer_.start(view, finder.find()) <= most_gathered_members) {
    return gatherer_.finish(view, scope, counts.ones);
  }
  const auto take = [&] {
    auto taken = std::make_shared<Census>(selection, scope, gatherer_);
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
  table::ClassFinder& finder = gatherer_.finder;
  finder.bind(view, selection);
  if (stored_column(view, finder) || finder.most_members() <= most_gathered_members) return;
  Counts unused;
  count(view, selection, scope, unused);
}

}  // namespace berth::engine
