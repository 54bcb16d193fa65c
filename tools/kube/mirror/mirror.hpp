#pragma once

// Keeps a table equal to what the API server has said. The table's nodes are the cluster's, and
// each bound, unfinished pod on one of them is an allocation. Other schedulers' allocations are
// left alone. Any number of threads may share a Mirror.
//
// A pod or a node that the table refuses is logged and *abridged*: it is kept in a smaller form
// that lets in no pod that the whole would keep out. Whatever is thrown is trouble with the table
// itself, and the caller must list again.

#include <berth/error.hpp>
#include <berth/producer.hpp>
#include <berth/scheduler.hpp>

#include <atomic>
#include <mutex>
#include <unordered_set>

#include "claim_ledger.hpp"
#include "inventory/inventory.hpp"

namespace berth::kube {

// Says true if what was given to the table is at fault, and not the table.
bool blames_input(const Error& error);

// `pairs` are NAME=LABEL. With none, and none in the table, there is still `zone`.
std::vector<Level> read_levels(const std::vector<std::string>& pairs);
void declare_levels(const Table& table, std::vector<Level> levels);

struct MirrorOptions {
  std::string rack_label{};
  ReadMode mode = ReadMode::whole;
  std::function<void(std::string_view)> log{};
  // This is called, under the mirror's lock, with each pod that waits for a node, and with null
  // once it no longer does. It comes before the table is written, since a write may throw.
  std::function<void(const std::string& id, const Pod* waiting)> on_waiting = [](auto&&...) {};
};

class Mirror {
 public:
  Mirror(Table table, MirrorOptions options);

  [[nodiscard]] const Table& table() const { return table_; }

  void put(const NodeObject& node);
  void put(const Pod& pod);
  void fill(std::vector<Replica> pods);  // The mirror must have no pods yet.
  void put(const DisruptionBudget& budget);
  void remove(const NodeObject& node);
  void remove(const Pod& pod);
  void remove(const DisruptionBudget& budget);

  // `as_of` is the version that the table had before the list was asked for.
  void replace(std::vector<NodeObject> nodes, Version as_of);
  void replace(std::vector<Pod> pods, Version as_of);
  void replace(const std::vector<DisruptionBudget>& budgets, Version as_of);

  // These serve every kind of the ObjectStore.
  template <std::derived_from<Kept> Object>
  void put(Object object) {
    const std::scoped_lock lock(mutex_);
    keep(std::string(object.key), &object);
    follow_changes<Object>();
  }
  template <std::derived_from<Kept> Object>
  void remove(const Object& object) {
    const std::scoped_lock lock(mutex_);
    keep<Object>(object.key, nullptr);
    follow_changes<Object>();
  }
  template <std::derived_from<Kept> Object>
  void replace(std::vector<Object> objects, Version /*as_of*/) {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> stale;
    for (const auto& [key, known] : cluster_.objects.all<Object>()) stale.insert(key);
    for (Object& object : objects) {
      stale.erase(object.key);
      keep(std::string(object.key), &object);
    }
    for (const std::string& key : stale) keep<Object>(key, nullptr);
    follow_changes<Object>();
  }

  // This holds the mirror's lock while it lives, so the mirror must not be called meanwhile.
  struct LockedClaims {
    std::unique_lock<std::mutex> lock;
    ClaimLedger& ledger;

    ClaimLedger* operator->() const { return &ledger; }
  };
  LockedClaims claims() { return {std::unique_lock(mutex_), claims_}; }
  NodesByRefusal match_domains(std::span<const Pod* const> gang, const std::string& scope);
  [[nodiscard]] ClaimProgress progress_of(const std::string& id) const;

  [[nodiscard]] Gang gang_of(const PodFacts& pod) const;
  [[nodiscard]] std::optional<Pod> pod(const std::string& id) const;
  // Declares the scopes that the pod needs. ErrorCode::limit if a rule that binds it can have none.
  // A gang has started if some of its pods have places.
  Translation translation_of(const Pod& pod, bool gang_has_started = false);
  // Gives the abridged pods and nodes the labels and tags that these requests may ask about. It
  // must come before they are answered, and throws if the table cannot hold so many. It first
  // writes any pod that a failed write has left outdated.
  void expose_to(std::span<const PreparedRequest> requests);
  // Counts the changes that a translation can see and the table cannot.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

 private:
  enum class Abridgement : std::uint8_t;
  // A list has a workload's replicas in a row, and the allocation of one serves for the next.
  struct Twin {
    std::shared_ptr<const Pod> of;
    std::optional<Allocation> allocation;
  };
  // The first `core` of a gang's pods make a job, and the others are its spares.
  struct RunningGang {
    std::vector<std::string> pods{};
    std::size_t core = 0;  // It is 0 if the pods are evicted one by one.
  };

  // All that follow need `mutex_` held.

  // Moves the object into the store. With null, the key's object is removed.
  template <class Object>
  void keep(const std::string& key, Object* object) {
    auto& all = cluster_.objects.all<Object>();
    if (const auto known = all.find(key); known != all.end()) {
      // A list repeats versions that the store has, and its copies may be held.
      if (object != nullptr && known->second.resource_version == object->resource_version) return;
      claims_.set_listed(known->second, false);
      all.erase(known);
    }
    ++revision_;
    if (object != nullptr) {
      const Object& kept = all.emplace(key, std::move(*object)).first->second;
      claims_.set_listed(kept, true);
      if constexpr (std::same_as<Object, Claim>) tag_users(kept);
    }
    if constexpr (std::derived_from<Object, Group>) resize_jobs(key);
  }
  template <class Object>
  void follow_changes() {
    if constexpr (std::same_as<Object, DeviceClass>) lend_capacity();
    if constexpr (std::same_as<Object, Namespace>) outdated_pods_.merge(pods_reading_namespaces_);
    record_outdated();
  }
  void tag_users(const Claim& claim);
  void lend_capacity();
  void put_abridged(const std::string& node);
  void count_labels(const std::string& node, const Labels& labels);
  void warn_of_racks(const std::string& node);
  void put_budget(const std::string& key, const DisruptionBudget& budget);
  bool hide_unless_named(const std::string& word, std::size_t& room);
  ContainerLabels only_named(ContainerLabels labels);
  void abridge_again();

  bool read_scopes();
  bool free_a_scope(const std::vector<std::string>& needed_keys);
  void declare_scope(const std::string& key, const Translation& translation);
  Translation with_scopes(const std::function<Translation()>& translate);
  void require_checkable(const Pod& newcomer);

  const Replica& remember(Replica pod);
  void forget(const std::string& id);
  void join_gang(const Replica& pod);
  void leave_gang(const Replica& pod);
  void resize_jobs(const std::string& group_key);
  void release_stale(Version as_of);
  void record_outdated();
  Allocation allocation_of(const PodFacts& pod);
  void record_listed(const Replica& pod, Twin& twin);
  // Returns the allocation if the table took it whole.
  std::optional<Allocation> record(const Pod& pod);
  Allocation abridged(PodFacts pod, Abridgement abridgement);
  void write(const Allocation& allocation);

  Table table_;
  Producer producer_;
  MirrorOptions options_;

  mutable std::mutex mutex_;
  std::map<std::string, Replica> pods_;  // It has the unfinished pods, by id.
  // The watches keep no order between them, so a pod may be heard of before its node.
  Index<const Replica*> pods_by_node_;
  std::map<std::string, RunningGang> gangs_;  // The key is the gang's, and the job's name.
  bool has_warned_of_racks_ = false;

  ClusterFacts cluster_;
  ClaimLedger claims_{cluster_};
  // Device classes backed these resources at the last loan. It is unset while one is unfinished.
  std::optional<std::set<std::string>> backed_{std::in_place};
  std::atomic<std::uint64_t> revision_ = 0;
  std::set<std::string> outdated_pods_;  // Their allocations have yet to be written again.
  // These bound pods' allocations would change with a namespace, or if a node gained a key.
  std::set<std::string> pods_reading_namespaces_;
  std::set<std::string> pods_awaiting_keys_;
  // These bound pods' allocations lack their required rules on those keys, which have no scope.
  std::map<std::string, std::set<std::string>> unchecked_keys_;

  std::set<std::string> abridged_pods_;
  std::map<std::string, ContainerLabels> abridged_nodes_;  // It keeps all their labels.
  // A label or a tag that no rule names cannot change an answer, so what is abridged has only
  // those in `named_`. Gangs and nominations look up two labels without a request.
  std::set<std::string> named_{gang_label, terminating_label};
  std::set<std::string> hidden_;
};

}  // namespace berth::kube
