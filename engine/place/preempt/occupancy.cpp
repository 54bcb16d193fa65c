#include "occupancy.hpp"

#include "names.hpp"

namespace berth::engine {

bool NodeOccupancy::replay(const Snapshot& view, News& news) {
  // Reading a node's records costs about what listing this many nodes from the classes does.
  constexpr std::size_t cost_of_rereading = 8;
  for (const table::Movement movement : news.movements) stale_.push_back(movement.slot);
  for (const auto of : news.founded) {
    for_each_member(view, of, [&](table::Member member) { stale_.push_back(member.slot); });
  }
  sort_unique(stale_);
  cover(view);
  if (stale_.size() * cost_of_rereading > candidates_.size() || sizes_.size() > most_sizes_)
    return false;
  for (const Slot slot : stale_) reread(view, slot);
  if (is_tentative()) tentative_.insert(tentative_.end(), stale_.begin(), stale_.end());
  stale_.clear();
  return true;
}

void NodeOccupancy::take_back(std::size_t kept, bool /*undoes*/) {
  stale_.insert(stale_.end(), tentative_.begin() + static_cast<std::ptrdiff_t>(kept),
                tentative_.end());
  tentative_.resize(kept);
}

void NodeOccupancy::cover(const Snapshot& view) {
  const std::size_t slots = table::tile_count(view) * tile_slots;
  if (slots <= candidates_.size()) return;
  candidates_.resize(slots);
  lowest_.resize(slots, highest);
  for (auto& entry : fronts_) entry.second.resize(slots);
}

void NodeOccupancy::rebuild(const Snapshot& view) {
  constexpr std::size_t spare_sizes = 4096;
  ++rebuilds_;
  stale_.clear();
  cover(view);
  for (auto& list : candidates_) list.clear();
  fronts_.clear();
  precedences_.clear();
  links_.clear();
  sizes_.clear();

  std::vector<Candidate> classes;
  for (const auto of : table::class_index().all(view)) classes.push_back(candidate_of(view, of));
  std::ranges::sort(classes, {}, &Candidate::precedence);
  for (const Candidate& common : classes) {
    precedences_[common.precedence] += size_of(view, common.of);
    for_each_candidate(view, common, [&](const Candidate& each) {
      if (each.slot >= candidates_.size()) store::throw_damaged("a container is on no node");
      candidates_[each.slot].push_back(each);
    });
  }
  std::ranges::transform(candidates_, lowest_.begin(), [](const std::vector<Candidate>& list) {
    return list.empty() ? highest : list[0].precedence;
  });
  most_sizes_ = (2 * sizes_.size()) + spare_sizes;
}

void NodeOccupancy::reread(const Snapshot& view, Slot slot) {
  if (slot >= candidates_.size()) store::throw_damaged("a container is on no node");
  std::vector<Candidate>& list = candidates_[slot];
  for (const Candidate& candidate : list) {
    if (--precedences_[candidate.precedence] == 0) precedences_.erase(candidate.precedence);
  }
  list.clear();
  if (const auto node = table::node_at(view, slot)) {
    allocations_on(node).for_each(view,
                                  [&](auto each) { list.push_back(candidate_of(view, each)); });
  }
  for (const Candidate& candidate : list) ++precedences_[candidate.precedence];
  std::ranges::sort(list, {}, &Candidate::precedence);
  lowest_[slot] = list.empty() ? highest : list[0].precedence;
  for (auto& [word, column] : fronts_) column[slot] = front_of(slot, {word});
}

NodeOccupancy::Front NodeOccupancy::front_of(Slot slot, ResourceRef resource) const {
  Front front;
  for (const Candidate& candidate : candidates_[slot]) {
    if (candidate.precedence != lowest_[slot]) break;
    const std::int64_t held = amount(candidate, resource);
    front = {.total = saturating_sum(front.total, held), .largest = std::max(front.largest, held)};
  }
  return front;
}

std::span<const NodeOccupancy::Front> NodeOccupancy::fronts(ResourceRef resource) {
  std::vector<Front>& column = fronts_[resource.word];
  while (column.size() < candidates_.size()) {
    column.push_back(front_of(static_cast<Slot>(column.size()), resource));
  }
  return column;
}

Candidate NodeOccupancy::candidate_of(const Snapshot& view, store::Ref<table::ClassRecord> of) {
  const table::ClassRecord record = view.get(of);
  const auto first = table::ClassLinks(of, record).resources;
  size_key_.resize(record.resources * sizeof(table::ResourceLink));
  view.read(first.offset, size_key_.data(), size_key_.size());
  auto size = sizes_.find(size_key_);
  if (size == sizes_.end()) {
    const auto start = static_cast<std::uint32_t>(links_.size());
    links_.resize(start + record.resources + 1);
    std::memcpy(static_cast<void*>(&links_[start]), size_key_.data(), size_key_.size());
    size = sizes_.emplace(size_key_, start).first;
  }
  return {.precedence = precedence_of(view, of), .size = size->second, .of = of, .container = {}};
}

Candidate NodeOccupancy::candidate_of(const Snapshot& view,
                                      store::Ref<table::AllocationRecord> container) {
  const table::AllocationRecord record = view.get(container);
  Candidate candidate = candidate_of(view, record.membership.of);
  candidate.slot = slot_of(view, record.node);
  candidate.container = container;
  return candidate;
}

}  // namespace berth::engine
