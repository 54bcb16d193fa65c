#pragma once

// YARN's resource requests: containers that an application asks for and any scheduler grants later.

#include <berth/cluster.hpp>
#include <berth/export.hpp>
#include <berth/quantity.hpp>

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline BERTH_ABI {

// The name that stands for any host in any rack.
inline constexpr std::string_view any_location = "*";

enum class ExecutionType : std::uint8_t {
  guaranteed,
  opportunistic,  // neither needs nor reserves capacity
};

// One entry of a request. An application's entries with the same priority and id are one request:
// its `*` entry says how many containers it wants, and the others where it would like them.
struct ResourceRequest {
  std::int32_t priority = 0;       // the lowest number is served first
  std::string name{any_location};  // a host, a rack or `*`
  Resources resources{};           // of each container; none: those of the `*` entry
  std::int32_t count = 1;          // absolute: it replaces the entry's last count, and 0 removes it
  // False on a rack allows only its named hosts; false on `*` allows only the named racks.
  bool relax_locality = true;
  // The node label expression: one declared partition, on `*` only. No value: as in Request.
  std::optional<std::string> partition{};
  ExecutionType execution_type = ExecutionType::guaranteed;
  std::int64_t id = -1;
  // How long the request holds out for the best locality that it names.
  std::chrono::milliseconds locality_wait{0};
  // As in Request. Those of the `*` entry apply to the other entries too.
  std::vector<std::string> tags{};
  std::string expression{};
  // When the request was first made, from which its locality wait counts. No value: when it gets
  // its `*` entry. Listings leave it out; dumps and feeds have it for a request that holds out.
  std::optional<Instant> asked{};
  std::vector<Toleration> tolerations{};  // Those of the `*` entry apply to the others too.

  friend bool operator==(const ResourceRequest&, const ResourceRequest&) = default;
};

// Hadoop's compareTo, which is not the order of service: the larger priority number first, then by
// name, execution type, size (memory, cpu, the rest), count and id. Then by the other fields, so
// that it agrees with ==.
BERTH_API std::weak_ordering operator<=>(const ResourceRequest& left, const ResourceRequest& right);

struct Host {
  std::string name{};
  std::string rack{};  // empty: "/default-rack"
};

// The host, rack and `*` entries that ask for `common.count` containers on any of `hosts` or in any
// of `racks`; if `common.relax_locality` is false, nowhere else.
BERTH_API std::vector<ResourceRequest> requests_at(const ResourceRequest& common,
                                                   const std::vector<Host>& hosts,
                                                   const std::vector<std::string>& racks = {});

// Entries of one application.
struct Ask {
  std::string app{};
  std::vector<ResourceRequest> requests{};

  friend bool operator==(const Ask&, const Ask&) = default;
};

enum class Wait : std::uint8_t {
  scheduler,        // it could be granted now
  no_any_entry,     // it has hosts or racks, but wants no container
  locality_wait,    // it is holding out for a better place
  strict_locality,  // no node that it allows will do
  no_node,          // no node anywhere will do
  queue,            // queue rules that came after it refuse it
  quota,            // its next container would exceed one
  too_large,        // the job would not fit an empty cluster, or an unused quota
  reserved,         // it fits only in room that is held for a job
};

// The enumerator's name.
BERTH_API std::string_view to_string(Wait wait) noexcept;

// One outstanding request, and why it has not been granted.
struct Pending {
  std::string app{};
  std::int32_t priority = 0;
  std::int64_t id = -1;
  std::int32_t count = 0;                  // containers still wanted
  std::vector<ResourceRequest> entries{};  // by name
  Wait why = Wait::scheduler;
  std::string detail{};  // the same in words, with the constraint at fault
};

struct ScheduleOptions {
  std::string app{};                   // serve this application alone
  std::string node{};                  // offer this node alone, as a heartbeat would
  std::optional<std::size_t> limit{};  // of containers; never more than limits::grants
  bool dry_run = false;
  std::optional<Instant> now{};  // For the plan and for `started`. No value: the clock's time.
  bool reclaim = false;  // A job within its queue's guarantee may evict those that borrow it.
  std::chrono::milliseconds overdue = std::chrono::hours(48);  // A longer wait goes first.
};

}  // namespace berth::inline BERTH_ABI

template <>
struct BERTH_API std::hash<berth::ResourceRequest> {
  std::size_t operator()(const berth::ResourceRequest& request) const noexcept;
};
