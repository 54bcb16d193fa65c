#include "role_planner.hpp"

#include <fmt/core.h>

#include "commit.hpp"
#include "incumbents.hpp"
#include "table/records/nodes.hpp"

namespace berth::roles {
namespace {

using engine::Arrival;
using store::Snapshot;

// A proposal is a plan, and the decision that carries it out.
struct Proposal {
  RolePlan plan{};
  engine::Decision decision{};
  std::vector<Shape> shapes{};  // The decision refers to their queries.
  std::string stranded{};  // The id of an inherited instance that must leave, and fits nowhere.

  // These are enough to check the proposal on a later state, in which slots may have changed hands.
  std::vector<std::size_t> wanted{};
  std::vector<std::pair<std::size_t, std::string>> seats{};
};

// A planner serves one state of the table, and is used once.
class Planner {
 public:
  Planner(engine::Evaluator& evaluator, const Snapshot& view, const Document& document,
          std::string_view app)
      : view_(view),
        proposal_{.plan = {.warnings = document.warnings}},
        document_(settled(view, app, document)),
        shapes_(compile_shapes(evaluator.cache(), view, document_, app, proposal_.plan.warnings)),
        site_(evaluator, view, shapes_),
        incumbents_(find_incumbents(site_.view(), app, shapes_)),
        held_(shapes_.size()) {
    review(view, incumbents_, shapes_, site_);
    for (const Incumbent& one : incumbents_) {
      if (one.stays() && one.group) ++held_[*one.group][one.node];
      if (!one.held_by.empty())
        proposal_.plan.warnings.push_back(quote(one.allocation.id) +
                                          " stays as it is, because of the " + one.held_by);
    }
    std::size_t total = 0;
    for (std::size_t group = 0; group < shapes_.size(); ++group) {
      const GroupNeeds& demand = demands_.emplace_back(demand_of(group));
      proposal_.wanted.push_back(demand.wanted);
      if (!demand.open_ended) total += demand.wanted;
      check_limit("new instances", total, max_instances);
    }
  }

  Proposal search() && { return describe(assign(demands_, site_)); }

  // Returns nothing unless the earlier seats are still wanted, still fit, and leave no room unused.
  std::optional<Proposal> repeat(const Proposal& earlier) && {
    if (earlier.wanted != proposal_.wanted) return std::nullopt;
    std::vector<Seat> seats;
    std::vector<std::size_t> unseated = proposal_.wanted;
    for (const auto& [group, name] : earlier.seats) {
      const auto node = table::node_index().find(view_, name);
      if (!node || !site_.admits({group, table::slot_of(view_, node)})) return std::nullopt;
      site_.add(seats.emplace_back(Seat{group, table::slot_of(view_, node)}));
      --unseated[group];
    }
    for (std::size_t group = 0; group < shapes_.size(); ++group) {
      if (unseated[group] > 0 && site_.admits_anywhere(group)) return std::nullopt;
    }
    return describe(seats);
  }

 private:
  // Returns how many more of the group these nodes would take, if they had the room.
  [[nodiscard]] std::size_t vacancies(std::size_t group, std::span<const NodeIndex> nodes) const {
    std::size_t count = nodes.size() * shapes_[group].group->per_node;
    for (const auto& [node, held] : held_[group]) {
      if (std::ranges::binary_search(nodes, node))
        count -= std::min(held, shapes_[group].group->per_node);
    }
    return count;
  }

  // Returns how many more instances the group asks for. A budget may keep more than it wants.
  [[nodiscard]] std::size_t lacking(std::size_t group) const {
    std::size_t count = *shapes_[group].group->instances;
    for (const auto& [node, held] : held_[group]) count -= std::min(count, held);
    return count;
  }

  void note_kin(const Group& group, GroupNeeds& demand) const {
    for (std::size_t other = 0; other < shapes_.size(); ++other) {
      const Group& its = *shapes_[other].group;
      if (its.role != group.role || its.cluster != group.cluster) continue;
      demand.kin.push_back(other);
      for (const auto& [node, count] : held_[other]) demand.running_kin[node] += count;
    }
  }

  GroupNeeds demand_of(std::size_t group) {
    const Shape& shape = shapes_[group];
    const auto instances = shape.group->instances;
    GroupNeeds demand{.nodes = site_.nodes_where(shape.possible),
                      .far_reaching = shape.counts_containers,
                      .open_ended = !instances && shape.counts_containers,
                      .follows = shape.follows};
    demand.wanted = instances ? lacking(group) : vacancies(group, demand.nodes);
    if (demand.open_ended) demand.wanted = std::min(demand.wanted, max_instances);
    if (shape.group->spreads_role) note_kin(*shape.group, demand);
    const auto is_new = [&](NodeIndex node) { return !held_[group].contains(node); };
    demand.choices =
        held_[group].size() + std::ranges::count_if(site_.nodes_where(shape.admitting), is_new);
    return demand;
  }

  // A group without `instances` wants every node that it would have but for lack of room.
  std::size_t missing(std::size_t group) {
    const Shape& shape = shapes_[group];
    if (shape.group->instances) return lacking(group);
    const std::size_t count = vacancies(group, site_.nodes_where(shape.inviting));
    check_limit("new instances", count, max_instances);
    return count;
  }

  Proposal describe(std::span<const Seat> seats) {
    std::vector<Roster> rosters(shapes_.size());
    for (const auto [group, node] : seats) {
      ++held_[group][node];
      turns_.emplace(Seat{group, node}, turns_.size() + 1);
      const std::string name = table::name_at(view_, table::node_scope, node);
      rosters[group].new_nodes.insert(name);
      proposal_.seats.emplace_back(group, name);
    }
    for (const Incumbent& one : incumbents_) {
      if (one.group) rosters[*one.group].incumbents.emplace(one.number, &one);
    }
    for (std::size_t group = 0; group < shapes_.size(); ++group) {
      rosters[group].missing = missing(group);
      describe_group(group, rosters[group]);
    }
    describe_deleted_groups();
    std::ranges::stable_sort(proposal_.decision.arrivals, {}, &Arrival::number);
    proposal_.shapes = std::move(shapes_);
    return std::move(proposal_);
  }

  void describe_group(std::size_t group, const Roster& roster) {
    const Shape& shape = shapes_[group];
    RoleGroupPlan plan{.role = shape.group->role,
                       .name = shape.group->name,
                       .config = shape.group->config,
                       .resources = shape.group->resources,
                       .cluster = shape.group->cluster};

    for (auto& [number, instance] : number_instances(shape, roster)) {
      record_changes(group, instance, value_or_default(roster.incumbents, number));
      plan.instances.push_back(std::move(instance));
    }

    if (!shape.group->instances && plan.instances.empty()) {
      proposal_.plan.warnings.push_back("the group " + quote(shape.group->tag()) +
                                        " matches no schedulable node, so it has no instances");
    }
    if (roster.missing > 0) plan.shortfall = site_.explain(group);
    proposal_.plan.groups.push_back(std::move(plan));
  }

  void record_changes(std::size_t group, const RoleInstance& instance, const Incumbent* incumbent) {
    const bool stays = incumbent != nullptr && instance.node == incumbent->allocation.node;
    if (incumbent != nullptr) {
      // An instance that is kept is written again if another selector or constraint is to judge it.
      if (!incumbent->held_by.empty() ||
          (instance.action == RoleAction::keep && incumbent->is_up_to_date))
        return;
      if (!stays) proposal_.decision.departures.push_back(instance.id);
      if (incumbent->is_inherited && instance.action == RoleAction::missing)
        proposal_.stranded = instance.id;
    } else if (table::allocation_index().find(view_, instance.id)) {
      throw Error(ErrorCode::conflict, "allocation " + quote(instance.id) +
                                           " exists and is not a role instance: release it first");
    }
    if (instance.node.empty()) return;
    check_name("the instance's id", instance.id);
    const Seat seat{group, slot_of(view_, table::require_node(view_, instance.node))};
    const bool is_seated = incumbent == nullptr || !incumbent->stays();
    proposal_.decision.arrivals.push_back(
        {.query = &shapes_[group].query,
         .slot = seat.node,
         .node = instance.node,
         .id = instance.id,
         .number = is_seated ? turns_.extract(seat).mapped() : 0,
         .devices = is_seated ? site_.claim_devices(seat) : incumbent->allocation.devices,
         .kind = stays ? Arrival::Kind::rewritten : Arrival::Kind::fresh});
  }

  void describe_deleted_groups() {
    auto& groups = proposal_.plan.groups;
    for (const Incumbent& one : incumbents_) {
      if (one.group) continue;
      if (groups.empty() || groups.back().role != one.role || groups.back().name != one.name) {
        groups.push_back({.role = one.role, .name = one.name});
      }
      const RoleInstance kept{one.allocation.id, RoleAction::keep, one.allocation.node};
      groups.back().instances.push_back(one.stays() ? kept : leaving(one, RoleAction::remove));
      if (!one.stays()) proposal_.decision.departures.push_back(one.allocation.id);
    }
  }

  const Snapshot& view_;
  Proposal proposal_;
  Document document_;
  std::vector<Shape> shapes_;
  DraftSite site_;
  std::vector<Incumbent> incumbents_;
  std::vector<std::map<NodeIndex, std::size_t>> held_;  // by group
  std::vector<GroupNeeds> demands_;
  std::multimap<Seat, std::size_t> turns_;  // The order in which the site admitted the new seats.
};

bool makes_the_same_changes(const engine::Decision& left, const engine::Decision& right) {
  const auto change = [](const Arrival& each) { return std::tie(each.id, each.slot, each.kind); };
  return left.departures == right.departures &&
         std::ranges::equal(left.arrivals, right.arrivals, {}, change, change);
}

}  // namespace

RolePlan plan(const table::SharedTable& table, const Document& document, std::string_view app) {
  check_name("the application's id", app);
  engine::Evaluator evaluator;
  return table.read([&](const Snapshot& view) {
    RolePlan found = Planner(evaluator, view, document, app).search().plan;
    found.version = table.version_of(view);
    return found;
  });
}

RolePlan apply(table::SharedTable& table, const Document& document, std::string_view app) {
  check_name("the application's id", app);
  engine::Evaluator evaluator;
  for (engine::Committer committer(table, evaluator, false);;) {
    Proposal proposal = committer.decide(
        [&](const Snapshot& view) { return Planner(evaluator, view, document, app).search(); });
    if (!proposal.stranded.empty()) {
      throw Error(ErrorCode::conflict,
                  quote(proposal.stranded) +
                      " was placed by release 0.2.0, and now fits nowhere. See "
                      "why with 'berth roles plan'; make room, or release it");
    }
    engine::Decision& decision = proposal.decision;
    decision.premise = [&](const Snapshot& view) {
      auto again = Planner(evaluator, view, document, app).repeat(proposal);
      if (again) proposal.plan = std::move(again->plan);
      return again && makes_the_same_changes(again->decision, decision);
    };
    const bool changes_nothing = decision.departures.empty() && decision.arrivals.empty();
    if (!changes_nothing && !committer.commit(decision)) continue;
    proposal.plan.version = committer.version();
    return std::move(proposal.plan);
  }
}

}  // namespace berth::roles
