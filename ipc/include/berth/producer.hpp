#pragma once

#include <berth/cluster.hpp>
#include <berth/export.hpp>
#include <berth/job.hpp>
#include <berth/resource_request.hpp>
#include <berth/table.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

class QueueRules;

struct Released {
  Version version = 0;
  std::vector<std::string> ids{};
};

struct Admission {
  Version version = 0;
  std::string queue{};
  std::optional<std::string> rejection{};  // Why the queue rules refused the application.
};

struct ConstraintChange {
  Version version = 0;
  bool existed = false;  // The key was in use, so a constraint was replaced or removed.
  std::vector<std::string> warnings{};
};

struct Asked {
  Version version = 0;
  std::vector<std::string> warnings{};  // These say what cannot be granted as the table stands.
};

// Tells the table what is true. Any number of threads may share one.
//
// Each call is atomic, and returns the version that has its effect; one that changes nothing makes
// no new version. A call marked "in steps" commits in parts when it is too large for one
// transaction, and if its caller dies the next writer finishes it.
class BERTH_API Producer {
 public:
  explicit Producer(Table table);

  // Creates the node or replaces every field. Its allocations stay, and their counts move with it.
  Version put_node(const Node& node);
  // Creates the node or changes some fields.
  Version update_node(const NodeUpdate& update);
  // Removes the node and releases its allocations, in steps. An unknown node is an error.
  Released remove_node(std::string_view name);

  // Declares a level, in steps. A repeat is harmless; another label for the same name is an error.
  Version put_level(const Level& level);
  // Frees a label scope, in steps. Throws ErrorCode::conflict while a container, a stored
  // constraint, a resource request or a job names it. An unknown name is harmless.
  Version remove_level(std::string_view name);
  Version put_partition(const Partition& partition);

  // Declares the application, so that it stays when it has nothing.
  Admission put_application(const Application& application);
  // Removes its allocations, constraints and requests too, in steps. An unknown id is harmless.
  Released remove_application(std::string_view id);

  // Records a fact, checking no constraint and no capacity. A repeat is harmless, and may leave out
  // labels, precedence and what it was placed under.
  Version allocate(const Allocation& allocation);
  // Changes some fields in place, checking no more than allocate does. An unknown id is an error.
  Version update(const AllocationUpdate& update);
  // An unknown id is harmless.
  Released release(std::string_view id);
  // Releases all the job's containers, in steps, or withdraws it if it waits. An unknown name is
  // harmless.
  Released release_job(std::string_view name);
  // Ends the lease and keeps the allocation. Throws ErrorCode::not_found once it has expired.
  Version confirm(std::string_view id);
  // Makes these the node's allocations (their own `node` may be empty). Spares leases, and whatever
  // changed after `as_of`. One that is there keeps what a repeat may leave out.
  Released sync(std::string_view node, const std::vector<Allocation>& allocations,
                std::optional<Version> as_of = {});

  ConstraintChange put_constraint(const Constraint& constraint);
  // Finds the constraint by its key, and ignores `expression`.
  ConstraintChange remove_constraint(const Constraint& constraint);

  // Each replaces the one of its name. A quota binds Scheduler::place and schedule, not allocate.
  Version put_quota(const Quota& quota);
  Version put_budget(const Budget& budget);
  // An unknown name is harmless.
  Version remove_quota(std::string_view name);
  Version remove_budget(std::string_view name);

  // Leaves requests for Scheduler::schedule to grant. Each entry replaces the one that has its
  // priority, id and name. A bad one refuses them all.
  Asked ask(std::string_view app, const std::vector<ResourceRequest>& requests);
  // Asks for what requests_at gives, with each host's rack looked up in the table.
  Asked ask_at(std::string_view app, const ResourceRequest& common,
               const std::vector<std::string>& hosts, const std::vector<std::string>& racks = {});
  // Leaves a job for Scheduler::schedule to start. A repeat is harmless, whether the job waits or
  // runs. Throws ErrorCode::conflict if it differs in more than its times.
  Asked submit(const Job& job);
  // Replaces the partition's reservation, or with no job removes it. `schedule` does this itself:
  // dumps and feeds carry held room in this way.
  Version reserve(const Reservation& reservation);
  // Sends the application to the back of the order of service, as a grant does. Dumps and feeds
  // carry the order in this way. An unknown application is harmless.
  Version mark_served(std::string_view app);

  // From now on put_application asks these rules, and a write must name a declared application.
  // Applications keep their queues, and created queues stay.
  Version put_queues(const QueueRules& rules);
  // Loads the rules from text, as Table::queues gives it, and adds its created queues.
  Version put_queues(const QueueState& state);

 private:
  Table table_;
};

}  // namespace berth::inline BERTH_ABI
