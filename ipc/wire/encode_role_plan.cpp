#include <algorithm>

#include "encode.hpp"

namespace berth::wire {
namespace {

struct GroupedInstance {
  const RoleGroupPlan* group;
  const RoleInstance* instance;
};

void encode_instance(JsonWriter& out, const GroupedInstance& each) {
  const auto [group, instance] = each;
  out.field("id", instance->id)
      .field_if_set("cluster", group->cluster)
      .field("role", group->role)
      .field("group", group->name);
  out.field("action", to_string(instance->action));
  if (!instance->node.empty()) out.field("node", instance->node).embedded("config", group->config);
  if (!instance->old_node.empty())
    out.field("old_node", instance->old_node).field("why", instance->why);
}

void encode_shortfall(JsonWriter& out, const RoleGroupPlan* group) {
  out.field_if_set("cluster", group->cluster)
      .field("role", group->role)
      .field("group", group->name);
  out.field("missing",
            std::ranges::count(group->instances, RoleAction::missing, &RoleInstance::action));
  out.objects("reasons", group->shortfall->reasons, encode_reason)
      .field("hints", group->shortfall->hints);
}

}  // namespace

void encode_role_plan(JsonWriter& out, const RolePlan& plan, bool is_applied) {
  std::vector<GroupedInstance> placed;
  std::vector<GroupedInstance> removed;
  std::vector<GroupedInstance> missing;
  std::vector<const RoleGroupPlan*> short_groups;
  for (const RoleGroupPlan& group : plan.groups) {
    for (const RoleInstance& instance : group.instances) {
      auto& absent = instance.action == RoleAction::missing ? missing : removed;
      (instance.node.empty() ? absent : placed).push_back({&group, &instance});
    }
    if (group.shortfall) short_groups.push_back(&group);
  }
  out.field("applied", is_applied)
      .field("complete", plan.complete())
      .objects("instances", placed, encode_instance)
      .objects("removed", removed, encode_instance)
      .objects("missing", missing, encode_instance)
      .objects("shortfalls", short_groups, encode_shortfall)
      .field("warnings", plan.warnings);
}

}  // namespace berth::wire
