#include "gangs.hpp"

#include <fmt/core.h>
#include <berth/limits.hpp>

#include "inventory/readers.hpp"
#include "names.hpp"
#include "translation.hpp"

namespace berth::kube {
namespace {

using Spelling = Membership::Spelling;

std::size_t read_gang_size(const JsonValue& value, std::int64_t least) {
  if (!value) return 0;
  const std::string whole = value.scalar();
  const std::string_view text = inventory::trimmed(whole);
  const std::int64_t size = number_in_label(text).value_or(-1);
  if (size >= least && std::cmp_less_equal(size, limits::gang_members)) return size;
  value.refuse(
      fmt::format("must be from {} to {}, not {}", least, limits::gang_members, quote(text)));
}

// The projects' fields have different names, so one reader serves them all.
GangTerms read_gang_terms(const JsonValue& spec) {
  const JsonValue policy = spec[spec["policy"] ? "policy" : "schedulingPolicy"];
  GangTerms terms{read_gang_size(policy ? policy["gang"]["minCount"] : spec["minMember"], 0)};
  for (const JsonValue& each : spec["schedulingConstraints"]["topology"].items(1))
    terms.within = each["key"].required_string();
  const JsonValue mode = spec["disruptionMode"];
  terms.is_evicted_whole = mode.is_text() ? mode.text() != "Pod" : !mode["single"];
  std::size_t of_tasks = 0;
  for (const JsonValue& each : spec["minTaskMember"].members())
    of_tasks += terms.task_sizes[std::string(each.name())] = read_gang_size(each, 0);
  if (of_tasks > terms.size) terms.task_sizes.clear();  // Volcano too then passes over them.

  if (spec["networkTopology"] && spec["networkTopology"]["mode"].text() != "soft")
    terms.unchecked = "networkTopology";
  if (spec["parentCompositePodGroupName"]) terms.unchecked = "parentCompositePodGroupName";
  for (const char* list : {"subGroupPolicy", "resourceClaims"}) {
    if (!spec[list].items().empty()) terms.unchecked = list;
  }
  return terms;
}

// Kubernetes' own fields come first. Kueue's label comes last, since Kueue only admits pods, and
// leaves them to a scheduler that has a spelling of its own.
std::pair<Spelling, JsonValue> find_spelling(const JsonValue& object) {
  const JsonValue labels = object["metadata"]["labels"];
  const JsonValue annotations = object["metadata"]["annotations"];
  const std::array<std::pair<Spelling, JsonValue>, 7> names{{
      {Spelling::kubernetes, object["spec"]["schedulingGroup"]["podGroupName"]},
      {Spelling::workload, object["spec"]["workloadRef"]["name"]},
      {Spelling::berth, labels["berth/gang"]},
      {Spelling::coscheduling, labels["scheduling.x-k8s.io/pod-group"]},
      {Spelling::volcano, annotations["scheduling.k8s.io/group-name"]},
      {Spelling::volcano, annotations["scheduling.volcano.sh/group-name"]},
      {Spelling::kueue, labels["kueue.x-k8s.io/pod-group-name"]},
  }};
  const auto is_given = [](const auto& each) { return !each.second.text().empty(); };
  return *std::ranges::find_if(names.begin(), names.end() - 1, is_given);
}

// Where Kueue has chosen the domains, it has put them in the pods' selectors, and each set of pods
// may have another.
void read_kueue_topology(const JsonValue& annotations, const PodFacts& pod, Membership& own) {
  const std::string required = annotations["kueue.x-k8s.io/podset-required-topology"].string();
  const auto is_chosen = [&](const Requirement& each) {
    return each.key == required || each.key == "kubernetes.io/hostname";
  };
  if (std::ranges::any_of(pod.rules.node_selector, is_chosen)) return;
  if (own.terms.within.empty()) own.terms.within = required;
  own.compact = annotations["kueue.x-k8s.io/podset-preferred-topology"].string();
}

// Two runs of a CronJob have the same labels, but the Jobs of a JobSet are one run.
std::string run_of(const PodFacts& pod) {
  const std::string& set = at_or_empty(pod.labels, "jobset.sigs.k8s.io/jobset-name");
  if (!set.empty() || pod.controller.kind != "Job") return set;
  return pod.controller.name + '/' + at_or_empty(pod.labels, "batch.kubernetes.io/controller-uid");
}

template <class Object>
Gang gang_from(const PodFacts& pod, const ClusterFacts& cluster) {
  const Membership& own = pod.gang;
  const Object* group = cluster.objects.find<Object>(pod.space + '/' + own.name);
  if (group == nullptr && own.terms.size > 0) return {own.terms};
  const auto waits = [&](const std::string& why) -> Gang {
    return {{}, fmt::format("its {} {} {}", Object::kind.name, quote(own.name), why)};
  };
  if (group == nullptr) return waits(fmt::format("is not among the {}", Object::kind.resource));
  if (!group->problem.empty()) return waits("cannot be read: " + group->problem);
  if (!group->parts.contains(own.part)) return waits("has no group " + quote(own.part));
  Gang gang{group->parts.at(own.part)};
  if (gang.within.empty()) gang.within = own.terms.within;
  return gang;
}

}  // namespace

void read_fields(const JsonValue& object, ReadMode /*mode*/, Group& group) {
  const JsonValue spec = object["spec"];
  if (!spec["podGroups"]) group.parts[""] = read_gang_terms(spec);
  for (const JsonValue& each : spec["podGroups"].items())
    group.parts[each["name"].required_string()] = read_gang_terms(each);
}

Membership read_membership(const JsonValue& object, PodFacts& pod) {
  constexpr std::size_t longest_name = 253;
  const JsonValue annotations = object["metadata"]["annotations"];
  const JsonValue own_size = annotations["berth/gang-size"];
  const JsonValue volcano_size = annotations["scheduling.volcano.sh/group-min-member"];
  const auto [spelling, name] = find_spelling(object);
  Membership own{.spelling = spelling, .name = label_text(name, name.string())};
  if (own.name.size() > longest_name) name.refuse("is too long for a name");
  own.terms.within = inventory::trimmed(annotations["berth/within"].text());
  if (own.name.empty()) {
    if (own_size || !own.terms.within.empty())
      pod.problem = "berth/gang-size and berth/within need the label berth/gang";
    if (annotations["yunikorn.apache.org/task-group-name"])
      pod.rules.unchecked = "YuniKorn's task groups";
    if (volcano_size) pod.rules.unchecked = "a group-min-member that has no group-name";
    return {};
  }
  if (spelling == Spelling::workload) {
    own.part = object["spec"]["workloadRef"]["podGroup"].string();
    own.replica = object["spec"]["workloadRef"]["podGroupReplicaKey"].string();
  } else if (spelling == Spelling::volcano) {
    own.terms.size = read_gang_size(volcano_size, 0);
    own.task = annotations["volcano.sh/task-spec"].string();
    if (own.task.empty()) own.task = object["metadata"]["labels"]["volcano.sh/task-spec"].string();
  } else if (spelling == Spelling::berth || spelling == Spelling::kueue) {
    const JsonValue kueue_size = annotations["kueue.x-k8s.io/pod-group-total-count"];
    const JsonValue size = spelling == Spelling::berth ? own_size : kueue_size;
    own.terms.size = read_gang_size(size, 1);
    if (!size)
      pod.problem = fmt::format("the label {} needs the annotation {}", name.name(), size.name());
  }
  read_kueue_topology(annotations, pod, own);
  return own;
}

std::string gang_key(const PodFacts& pod) {
  const Membership& own = pod.gang;
  if (own.name.empty()) return "";
  const bool is_label = own.spelling == Spelling::berth || own.spelling == Spelling::kueue;
  const std::string rest = fmt::format("{}/{}/{}", static_cast<int>(own.spelling), own.part,
                                       is_label ? run_of(pod) : own.replica);
  return fmt::format("{}/{}/{:x}", pod.space, own.name, std::hash<std::string>()(rest));
}

Gang gang_of(const PodFacts& pod, const ClusterFacts& cluster) {
  const Spelling spelling = pod.gang.spelling;
  if (spelling == Spelling::kubernetes) return gang_from<KubernetesGroup>(pod, cluster);
  if (spelling == Spelling::workload) return gang_from<KubernetesWorkload>(pod, cluster);
  if (spelling == Spelling::coscheduling) return gang_from<CoschedulingGroup>(pod, cluster);
  if (spelling == Spelling::volcano) return gang_from<VolcanoGroup>(pod, cluster);
  return {pod.gang.terms};
}

}  // namespace berth::kube
