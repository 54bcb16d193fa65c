#include "follower.hpp"

#include "table/log/movements.hpp"

namespace berth::engine {

bool Follower::catch_up(const store::Snapshot& view) {
  const std::uint64_t lineage = view.lineage();
  if (lineage != 0 && std::ranges::count(layers_, lineage, &Layer::lineage) == 0) {
    const bool is_rebuilt = catch_up(view.base());
    layers_.push_back({lineage, position_, tentative_changes()});
    return follow(view) || is_rebuilt;
  }
  for (; !layers_.empty() && layers_.back().lineage != lineage; layers_.pop_back()) {
    position_ = position_ ? layers_.back().start : std::nullopt;
    take_back(layers_.back().earlier_changes, position_.has_value());
  }
  return follow(view);
}

bool Follower::follow(const store::Snapshot& view) {
  thread_local News news;
  news.movements.reserve(table::remembered_movements);  // A warm query allocates nothing.
  const std::uint64_t end = table::movements_made(view);
  // The follower is marked invalid meanwhile, since any read may throw.
  const auto first = std::exchange(position_, std::nullopt);
  const bool is_replayed =
      first && end - *first <= std::min(most_movements(), table::remembered_movements) &&
      read_news(view, *first, end, news) && replay(view, news);
  if (!is_replayed) {
    for (Layer& layer : layers_) layer = {layer.lineage, std::nullopt, 0};
    take_back(0, false);
    rebuild(view);
  }
  position_ = end;
  return !is_replayed;
}

// Returns false after an upheaval, which the ring does not describe.
bool Follower::read_news(const store::Snapshot& view, std::uint64_t first, std::uint64_t end,
                         News& news) const {
  using table::Movement;
  thread_local ClassSet newborn;
  newborn.clear();
  news.movements.clear();
  news.founded.clear();
  const std::uint32_t wanted = signature_ & Movement::slot_mask;
  for (; first < end; ++first) {
    const Movement movement = table::movement_at(view, first);
    if (movement.kind == Movement::upheaval) return false;
    if (movement.kind == Movement::founded) {
      if ((movement.slot & wanted) != wanted) continue;
      newborn.insert(movement.of);
      news.founded.push_back(movement.of);
    } else if (news.founded.empty() || !newborn.contains(movement.of)) {
      news.movements.push_back(movement);
    } else if (movement.kind == Movement::dissolved) {
      newborn.erase(movement.of);
    }
  }
  std::erase_if(news.founded, [&](ClassSet::Item each) { return !newborn.erase(each); });
  return true;
}

}  // namespace berth::engine
