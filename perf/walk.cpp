#include "walk.hpp"

#include <algorithm>
#include <map>

#include "cluster.hpp"

namespace berth::perf {

Walk::Walk(std::size_t nodes) {
  for_each_node(nodes, [&](const Node& node) {
    intern(host_ids_, node.name);
    rack_of_.push_back(intern(rack_ids_, node.rack));
  });
  for_each_container(nodes, [&](const Allocation& container) { allocate(container); });
}

Walk::Id Walk::intern(Names& names, const std::string& name) {
  return names.try_emplace(name, static_cast<Id>(names.size())).first->second;
}

Walk::Id Walk::tag_id(const std::string& tag) {
  const Id id = intern(tag_ids_, tag);
  if (id == counts_.size()) {
    counts_.push_back({std::vector<int>(rack_of_.size()), std::vector<int>(rack_ids_.size())});
  }
  return id;
}

void Walk::count(const Container& container, int delta) {
  for (const Id tag : container.tags) {
    counts_[tag].by_node[container.host] += delta;
    counts_[tag].by_rack[rack_of_[container.host]] += delta;
  }
}

void Walk::allocate(const Allocation& allocation) {
  Container container{.host = host_ids_.at(allocation.node), .tags = {}};
  for (const auto& tag : allocation.tags) container.tags.push_back(tag_id(tag));
  const auto [entry, fresh] = containers_.try_emplace(allocation.id, std::move(container));
  if (fresh) count(entry->second, 1);
}

void Walk::release(const std::string& id) {
  const auto entry = containers_.find(id);
  if (entry == containers_.end()) return;
  count(entry->second, -1);
  containers_.erase(entry);
}

inline bool Walk::holds(const Expression& expression, Id host) const {
  if (!expression.children.empty()) return group_holds(expression, host);
  const Counts& counts = counts_[expression.tag];
  const int count = expression.kind == Expression::Kind::on_node ? counts.by_node[host]
                                                                 : counts.by_rack[rack_of_[host]];
  // One comparison for both bounds, so that there is no branch to mispredict.
  return static_cast<unsigned>(count - expression.min) <=
         static_cast<unsigned>(expression.max - expression.min);
}

bool Walk::group_holds(const Expression& group, Id host) const {
  const bool deciding = group.kind == Expression::Kind::any_of;
  for (const Expression& child : group.children) {
    if (holds(child, host) == deciding) return deciding;
  }
  return !deciding;
}

void Walk::query(const Expression& expression, std::vector<std::uint64_t>& bits) const {
  bits.resize((rack_of_.size() + 63) / 64);
  for (Id first = 0; first < rack_of_.size(); first += 64) {
    const Id end = std::min<Id>(first + 64, rack_of_.size());
    std::uint64_t word = 0;
    for (Id host = first; host < end; ++host) {
      word |= std::uint64_t{holds(expression, host) ? 1U : 0U} << (host - first);
    }
    bits[first / 64] = word;
  }
}

Walk& walk_of(std::size_t nodes) {
  static std::map<std::size_t, Walk> built;
  return built.try_emplace(nodes, nodes).first->second;
}

}  // namespace berth::perf
