#include "incumbents.hpp"

#include <fmt/core.h>

#include "allowance_checks.hpp"
#include "table/records/allocations.hpp"

namespace berth::roles {
namespace {

std::string instance_id(std::string_view app, std::string_view group_tag, std::size_t number) {
  return fmt::format("{}/{}-{}", app, group_tag, number);
}

// An instance has three tags: ROLE, ROLE-GROUP and its config's. Its id repeats the second.
std::optional<Incumbent> as_instance(Allocation allocation) {
  std::vector<std::string> names = allocation.tags;
  const auto marks = std::erase_if(
      names, [](const std::string& tag) { return tag.starts_with(config_tag_prefix); });
  if (marks != 1 || names.size() != 2 || !names[1].starts_with(names[0] + "-")) return std::nullopt;

  const std::string_view digits =
      std::string_view(allocation.id).substr(allocation.id.rfind('-') + 1);
  std::size_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  if (allocation.id != instance_id(allocation.app, names[1], number)) return std::nullopt;
  return Incumbent{.allocation = std::move(allocation),
                   .role = names[0],
                   .name = names[1].substr(names[0].size() + 1),
                   .number = number};
}

bool grows(const Incumbent& one, const std::string& resource, Quantity amount) {
  return amount > value_or_default(one.allocation.resources, resource);
}

// Where two instances compete to stay, the lower number does.
class Review {
 public:
  Review(const store::Snapshot& view, std::span<Incumbent> incumbents,
         std::span<const Shape> shapes, DraftSite& site)
      : view_(view), budgets_(view), incumbents_(incumbents), shapes_(shapes), site_(site) {}

  void dismiss_unwanted() {
    std::map<Seat, std::size_t> seated;
    for (Incumbent& one : incumbents_) {
      if (!one.group) {
        dismiss(one, "its group was deleted");
      } else if (one.number >= shape_of(one).group->instances.value_or(SIZE_MAX)) {
        dismiss(one, "scaled down");
      } else if (!site_.holds(shape_of(one).matching, one.node)) {
        dismiss(one, "the node no longer matches");
      } else if (++seated[{*one.group, one.node}] > shape_of(one).group->per_node) {
        dismiss(one, "over instancesPerNode");
      }
      if (!one.stays()) site_.step_out(one.container);
    }
  }

  // Instances with a new constraint step out, and come back in any order in which it holds. New
  // labels are taken first, since the constraints may count by them.
  void check_new_constraints() {
    std::vector<Incumbent*> waiting;
    for (Incumbent& one : incumbents_) {
      if (one.is_under_review() && has_new_labels(one)) reshape(one);
      if (!one.is_under_review() || !shape_of(one).counts_containers || !has_new_constraint(one))
        continue;
      site_.step_out(one.container);
      waiting.push_back(&one);
    }
    const auto comes_back = [&](const Incumbent* one) {
      if (!site_.holds(shape_of(*one).own, one->node)) return false;
      site_.step_in(one->container,
                    has_new_labels(*one) ? shape_of(*one).query.description() : as_stored(*one),
                    one->allocation.devices);
      return true;
    };
    while (std::erase_if(waiting, comes_back) > 0) {
    }
    for (Incumbent* one : waiting) dismiss_absent(*one, "its new constraint fails there");
  }

  // Instances that shrink go first, as they may leave room for those that grow.
  void take_new_shapes() {
    std::vector<Incumbent*> growing;
    for (Incumbent& one : incumbents_) {
      if (!one.is_under_review() || one.is_up_to_date) continue;
      const auto is_more = [&](const auto& need) { return grows(one, need.first, need.second); };
      if (std::ranges::any_of(shape_of(one).group->resources, is_more)) {
        growing.push_back(&one);
      } else {
        reshape(one);
      }
    }
    for (; !growing.empty(); growing.pop_back()) reshape(*growing.back());
  }

 private:
  // All that leave do so in one transaction, so they draw on the budgets together.
  void dismiss(Incumbent& one, std::string why) {
    const auto& budgets = budgets_.over(class_of(view_, one.container));
    const auto spent = std::ranges::find_if(budgets, [&](const auto* each) {
      return engine::is_strict(each) && drawn_[each] >= each->slack();
    });
    if (spent != budgets.end()) {
      one.held_by = (*spent)->reason().constraint;
      return;
    }
    for (const auto* each : budgets) ++drawn_[each];
    one.why_leaving = std::move(why);
  }

  // Dismisses an instance that has stepped out of the site. If a budget holds it, it steps back in.
  void dismiss_absent(Incumbent& one, std::string why) {
    dismiss(one, std::move(why));
    if (one.stays())
      site_.step_in(one.container, as_stored(one), held_devices(view_, one.container));
  }

  [[nodiscard]] const Shape& shape_of(const Incumbent& one) const { return shapes_[*one.group]; }

  [[nodiscard]] table::OwnedDescription as_stored(const Incumbent& one) const {
    return description_of(view_, class_of(view_, one.container));
  }

  [[nodiscard]] bool has_new_labels(const Incumbent& one) const {
    return one.allocation.labels != shape_of(one).group->labels;
  }

  // Release 0.2.0 spelt affinities in other words, and checked them if it gave the right labels.
  [[nodiscard]] bool has_new_constraint(const Incumbent& one) const {
    const Allocation& old = one.allocation;
    const bool is_respelt = one.is_inherited && !old.expression.empty() &&
                            old.labels.contains(product_label) &&
                            std::ranges::includes(shape_of(one).group->labels, old.labels);
    return !is_respelt && old.expression != shape_of(one).query.merged().expression;
  }

  void reshape(Incumbent& one) {
    site_.step_out(one.container);
    const Resources& needs = shape_of(one).group->resources;
    DeviceIndexes devices = one.allocation.devices;
    const DeviceIndexes roomy =
        keep_devices(site_.view(), needs, one.node, devices, table::Keep::if_they_have_room);
    for (const auto& [name, amount] : needs) {
      if (!grows(one, name, amount)) continue;
      if (!roomy.contains(name)) devices.erase(name);
      if (!table::fits(site_.view(), name, one.node, amount.thousandths())) {
        return dismiss_absent(one, fmt::format("too little {} there for its new config", name));
      }
    }
    one.allocation.devices = site_.step_in(
        one.container, shape_of(one).query.description(),
        keep_devices(site_.view(), needs, one.node, devices, table::Keep::if_possible));
  }

  const store::Snapshot& view_;
  engine::BudgetCheck budgets_;
  std::map<const engine::BudgetCheck::Standing*, std::int64_t> drawn_;
  std::span<Incumbent> incumbents_;
  std::span<const Shape> shapes_;
  DraftSite& site_;
};

RoleInstance staying(const Shape& shape, const Incumbent& one) {
  const bool is_kept = std::ranges::count(one.allocation.tags, shape.config_tag) > 0 ||
                       one.is_inherited || !one.held_by.empty();
  return {one.allocation.id, is_kept ? RoleAction::keep : RoleAction::update, one.allocation.node};
}

}  // namespace

bool is_instance(std::string id, const std::string& app, const std::vector<std::string>& tags) {
  return tags.size() == 3 && as_instance({.id = std::move(id), .app = app, .tags = tags});
}

std::vector<Incumbent> find_incumbents(const store::Snapshot& view, std::string_view app,
                                       std::span<const Shape> shapes) {
  std::map<std::string, std::size_t> groups;
  for (const Shape& shape : shapes) groups.emplace(shape.group->tag(), groups.size());

  std::vector<Incumbent> incumbents;
  for (const auto record : table::find_allocations(view, {.app = std::string(app)})) {
    auto one = as_instance(table::read_allocation(view, record));
    if (!one) continue;
    one->container = record;
    one->node = table::slot_of(view, view.get(record[&table::AllocationRecord::node]));
    if (const auto found = groups.find(one->role + "-" + one->name); found != groups.end()) {
      one->group = found->second;
      const Shape& shape = shapes[found->second];
      one->is_up_to_date = class_of(view, record) == find_class(view, shape.query.description());
      one->is_inherited = shape.group->labels.contains(namespace_label) &&
                          !one->allocation.labels.contains(namespace_label) &&
                          std::ranges::count(one->allocation.tags, shape.plain_config_tag) > 0;
    }
    incumbents.push_back(std::move(*one));
  }
  std::ranges::sort(incumbents, {},
                    [](const Incumbent& one) { return std::tie(one.role, one.name, one.number); });
  return incumbents;
}

void review(const store::Snapshot& view, std::span<Incumbent> incumbents,
            std::span<const Shape> shapes, DraftSite& site) {
  Review review(view, incumbents, shapes, site);
  review.dismiss_unwanted();
  review.check_new_constraints();
  review.take_new_shapes();
}

RoleInstance leaving(const Incumbent& one, RoleAction action, std::string new_node) {
  return {.id = one.allocation.id,
          .action = action,
          .node = std::move(new_node),
          .old_node = one.allocation.node,
          .why = one.why_leaving};
}

std::map<std::size_t, RoleInstance> number_instances(const Shape& shape, Roster roster) {
  const std::size_t end = shape.group->instances.value_or(SIZE_MAX);
  std::map<std::size_t, RoleInstance> numbered;
  // The search may have given an instance its node back, once what it needed there had come.
  for (const auto& [number, one] : roster.incumbents) {
    if (one->stays() || (number < end && !roster.new_nodes.extract(one->allocation.node).empty()))
      numbered[number] = staying(shape, *one);
  }
  // The offers are the nodes in order of name, and then an empty name for each missing place.
  std::vector<std::string> offers(roster.new_nodes.begin(), roster.new_nodes.end());
  offers.resize(offers.size() + roster.missing);
  auto next = offers.begin();
  for (const auto& [number, one] : roster.incumbents) {
    if (numbered.contains(number)) continue;
    if (number >= end || next == offers.end()) {
      numbered[number] = leaving(*one, RoleAction::remove);
      continue;
    }
    const RoleAction action = next->empty() ? RoleAction::missing : RoleAction::move;
    numbered[number] = leaving(*one, action, *next++);
  }
  for (std::size_t number = 0; next != offers.end(); ++number) {
    if (numbered.contains(number)) continue;
    const std::string& node = *next++;
    numbered[number] = {.id = instance_id(shape.query.request().app, shape.group->tag(), number),
                        .action = node.empty() ? RoleAction::missing : RoleAction::add,
                        .node = node};
  }
  return numbered;
}

}  // namespace berth::roles
