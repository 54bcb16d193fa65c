#include "walk.hpp"

#include <algorithm>
#include <map>

#include "cluster.hpp"

namespace berth::perf {
namespace {

template <class Map>
void add(Map& counts, typename Map::key_type key, int delta) {
  const auto entry = counts.try_emplace(key).first;
  entry->second += delta;
  if (entry->second == 0) counts.erase(entry);
}

}  // namespace

Walk::Walk(std::size_t nodes) {
  for_each_node(nodes, [&](const Node& node) {
    intern(host_ids_, node.name);
    hosts_.push_back({.counts = {}, .rack = &racks_[node.rack]});
  });
  for_each_container(nodes, [&](const Allocation& container) { allocate(container); });
}

Walk::Id Walk::intern(Names& names, const std::string& name) {
  return names.try_emplace(name, static_cast<Id>(names.size())).first->second;
}

void Walk::count(const Container& container, int delta) {
  Host& host = hosts_[container.host];
  for (Counts* counts : {&host.counts, host.rack}) {
    for (const Id tag : container.tags) {
      add(counts->by_tag, tag, delta);
      add(counts->by_app_and_tag, (std::uint64_t{container.app} << 32) | tag, delta);
    }
  }
}

void Walk::allocate(const Allocation& allocation) {
  Container container{
      .host = host_ids_.at(allocation.node), .app = intern(app_ids_, allocation.app), .tags = {}};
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

bool Walk::holds(const Expression& expression, const Host& host) {
  const auto child_holds = [&](const Expression& child) { return holds(child, host); };
  switch (expression.kind) {
    case Expression::Kind::all_of:
      return std::ranges::all_of(expression.children, child_holds);
    case Expression::Kind::any_of:
      return std::ranges::any_of(expression.children, child_holds);
    default:
      break;
  }
  const auto& counts =
      (expression.kind == Expression::Kind::on_node ? host.counts : *host.rack).by_tag;
  const auto entry = counts.find(expression.tag);
  const int count = entry == counts.end() ? 0 : entry->second;
  return expression.min <= count && count <= expression.max;
}

void Walk::query(const Expression& expression, std::vector<std::uint64_t>& bits) const {
  bits.assign((hosts_.size() + 63) / 64, 0);
  for (std::size_t i = 0; i < hosts_.size(); ++i) {
    bits[i / 64] |= std::uint64_t{holds(expression, hosts_[i]) ? 1U : 0U} << (i % 64);
  }
}

Walk& walk_of(std::size_t nodes) {
  static std::map<std::size_t, Walk> built;
  return built.try_emplace(nodes, nodes).first->second;
}

}  // namespace berth::perf
