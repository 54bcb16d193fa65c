#include "roster.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace berth::roles {
namespace {

RoleInstance staying(const Shape& shape, const Incumbent& one) {
  const bool same_config = std::ranges::count(one.allocation.tags, shape.config_tag) > 0;
  return {.id = one.allocation.id,
          .action = same_config || one.is_inherited || !one.held_by.empty() ? RoleAction::keep
                                                                            : RoleAction::update,
          .node = one.allocation.node};
}

// What a group has to hand out: nodes by name, and after them the places that are missing.
class Offers {
 public:
  explicit Offers(const Roster& roster)
      : nodes_(roster.new_nodes.begin(), roster.new_nodes.end()), missing_(roster.missing) {}

  [[nodiscard]] bool empty() const { return nodes_.empty() && missing_ == 0; }

  bool take(const std::string& node) { return !nodes_.extract(node).empty(); }

  // Empty for one that is missing.
  std::string take_next() {
    if (!nodes_.empty()) return std::move(nodes_.extract(nodes_.begin()).value());
    --missing_;
    return {};
  }

 private:
  std::multiset<std::string> nodes_;
  std::size_t missing_;
};

}  // namespace

RoleInstance leaving(const Incumbent& one, RoleAction action, std::string new_node) {
  return {.id = one.allocation.id,
          .action = action,
          .node = std::move(new_node),
          .old_node = one.allocation.node,
          .why = one.why_leaving};
}

std::vector<Numbered> number_instances(const Shape& shape, const Roster& roster) {
  const std::size_t end = shape.group->instances.value_or(SIZE_MAX);
  Offers offers(roster);
  std::map<std::size_t, Numbered> numbered;
  // The search may have given an instance its node back, once what it needed there had come.
  for (const auto& [number, one] : roster.incumbents) {
    if (one->stays() || (number < end && offers.take(one->allocation.node))) {
      numbered[number] = {staying(shape, *one), one};
    }
  }
  for (const auto& [number, one] : roster.incumbents) {
    if (numbered.contains(number)) continue;
    if (number >= end || offers.empty()) {
      numbered[number] = {leaving(*one, RoleAction::remove), one};
      continue;
    }
    const std::string node = offers.take_next();
    numbered[number] = {leaving(*one, node.empty() ? RoleAction::missing : RoleAction::move, node),
                        one};
  }
  for (std::size_t number = 0; !offers.empty(); ++number) {
    if (numbered.contains(number)) continue;
    const std::string node = offers.take_next();
    numbered[number].instance = {
        .id = instance_id(shape.query.request().app, shape.group->tag(), number),
        .action = node.empty() ? RoleAction::missing : RoleAction::add,
        .node = node};
  }
  std::vector<Numbered> ordered;
  ordered.reserve(numbered.size());
  for (auto& entry : numbered) ordered.push_back(std::move(entry.second));
  return ordered;
}

}  // namespace berth::roles
