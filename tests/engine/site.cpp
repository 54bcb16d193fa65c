#include "site.hpp"

#include <algorithm>

namespace berth::test {

std::string listed(std::vector<std::string> names) {
  std::ranges::sort(names);
  std::string text;
  for (const auto& name : names) text.append(text.empty() ? "" : " ").append(name);
  return text;
}

std::string nodes_of(const Outcome& outcome) {
  std::vector<std::string> nodes(outcome.allocations.size());
  std::ranges::transform(outcome.allocations, nodes.begin(), &Allocation::node);
  return listed(nodes);
}

void Site::add_rack(const std::string& rack, std::initializer_list<const char*> nodes,
                    const Resources& capacity) {
  for (const char* node : nodes) {
    producer.put_node({.name = node, .rack = rack, .capacity = capacity});
  }
}

void Site::run(const std::string& id, const std::string& tag, const std::string& node) {
  producer.allocate({.id = id, .app = "app", .node = node, .tags = {tag}});
}

std::string Site::passing(const Request& request) {
  NodeSet nodes;
  scheduler.query(scheduler.prepare(request), nodes);
  return listed(nodes.names());
}

std::string Site::ids(const AllocationFilter& filter) const {
  std::vector<std::string> found;
  for (const Allocation& allocation : table.allocations(filter).items) {
    found.push_back(allocation.id);
  }
  return listed(found);
}

}  // namespace berth::test
