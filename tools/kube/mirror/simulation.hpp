#pragma once

// A simulation keeps a saved cluster in a table of its own, on which pods can be tried.

#include "kube/model/manifests.hpp"
#include "prepared_pods.hpp"

namespace berth::kube {

// An objection is one rule, and what it does to the nodes.
struct Objection {
  std::string rule{};
  std::string constraint{};
  std::uint64_t rejected = 0;
  std::vector<std::string> details{};   // The rule saw these on a few of them.
  std::vector<std::string> blockers{};  // These pods, as NAMESPACE/NAME, are in the way there.
};

struct PodResult {
  std::string pod{};                 // It is NAMESPACE/NAME.
  std::vector<std::string> nodes{};  // These pass, or the pod took this one.
  std::size_t more_nodes = 0;        // So many more pass than are named.
  std::vector<std::string> victims{};
  std::string from{};  // The pod is drained from this node.
  std::string why_not{};
  std::string unchecked{};  // Berth cannot check this, so the answer for the pod is not known.
  std::vector<Objection> objections{};

  static PodResult of(const Pod& pod, std::string why_not = {}) {
    return {.pod = PodName::of(pod.id).text(),
            .why_not = std::move(why_not),
            .unchecked = pod.rules.unchecked};
  }
};

class Simulation {
 public:
  Simulation(SavedCluster cluster, const std::string& rack_label, const std::vector<Level>& levels);

  // Gives pods the API server's defaults, and turns each template into its pods.
  std::vector<Rollout> admit(std::vector<Workload> workloads);

  // Judges each pod by itself, without the old pods of its workload if any of those may go first.
  // A result names at most `most` nodes. With `explained`, it has objections too: only those that
  // this node meets, unless its name is empty.
  std::vector<PodResult> judge_alone(const std::vector<Rollout>& rollouts, std::size_t most,
                                     const std::string* explained);
  // Places the pods by priority, and then as given. The results are in the order given.
  std::vector<PodResult> place(std::vector<Rollout> rollouts, bool preempt);
  std::vector<PodResult> drain(const std::vector<std::string>& nodes);

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void note_limits(const Pod& pod);
  void give_claims(Pod& pod, bool is_recreated);
  std::vector<std::string> nodes_for_daemon(const Pod& pod);
  std::vector<Pod> pods_of(const Workload& workload);
  PodResult judge(const Pod& pod, std::size_t most, const std::string* explained);
  std::vector<std::string> samples(const PreparedRequest& request, const NodesByRefusal& refusals);
  std::vector<Objection> objections_on(const std::vector<std::string>& nodes,
                                       const PreparedRequest& request,
                                       const NodesByRefusal& refusals);
  void place_together(PreparedPods prepared, bool preempt);
  void evict(const std::string& id);
  std::optional<Pod> remove(const std::string& id);
  void schedule(std::vector<const Pod*>& queue, bool preempt);
  bool advance(Rollout& rollout, std::vector<const Pod*>& queue);
  std::string refusal_to_evict(Pod& pod) const;
  void close(const std::string& node);

  Table table_;
  std::vector<std::string> warnings_;
  Mirror mirror_;
  Scheduler scheduler_;
  Admission admission_;
  std::vector<DisruptionBudget> budgets_;
  std::vector<std::string> node_names_;                 // The names are sorted.
  std::unordered_map<std::string, PodResult> results_;  // It has the pods that place() has created.
};

}  // namespace berth::kube
