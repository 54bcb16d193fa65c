#pragma once

// Jobs: gangs that run whole or not at all, and that wait in the table until they can.

#include <berth/resource_request.hpp>

namespace berth::inline BERTH_ABI {

// Identical containers of a job, as in Member.
struct JobMember {
  Request request{};
  std::size_t count = 1;
  std::vector<std::string> ids{};
  std::string node{};
  std::optional<std::size_t> min_count{};

  friend bool operator==(const JobMember&, const JobMember&) = default;
};

// A placement that waits its turn. It is in the queue of its first member's application.
struct Job {
  std::string name{};
  std::vector<JobMember> members{};
  PlaceOptions options{};              // Its `job` is not looked at.
  std::optional<Instant> submitted{};  // No value: now.
  // Orders jobs that are equally old. The table gives it, and a dump or a feed carries it.
  std::uint64_t sequence = 0;

  friend bool operator==(const Job&, const Job&) = default;
};

// Room for so many containers of one size on a node.
struct Hold {
  std::string node{};
  Resources resources{};
  std::size_t count = 1;

  friend bool operator==(const Hold&, const Hold&) = default;
};

// Room that is held for the first job of a partition that cannot start.
struct Reservation {
  std::string partition{};
  std::string job{};
  std::optional<Instant> at{};  // When it will fit, if the limits of running containers say.
  std::int32_t precedence = 0;  // A placement with a higher one may take the room.
  std::vector<Hold> holds{};    // By node.

  [[nodiscard]] std::vector<std::string> nodes() const {
    std::vector<std::string> names;
    for (const Hold& hold : holds) {
      if (names.empty() || names.back() != hold.node) names.push_back(hold.node);
    }
    return names;
  }

  friend bool operator==(const Reservation&, const Reservation&) = default;
};

struct StartedJob {
  std::string job{};
  std::vector<Allocation> allocations{};
  std::vector<std::string> evicted{};
};

// A job that runs or waits.
struct JobState {
  std::string job{};
  std::string app{};
  std::string queue{};
  std::size_t containers = 0;  // That it has, or wants.
  std::optional<std::chrono::milliseconds> limit{};
  std::optional<Instant> submitted{};
  std::optional<Instant> started{};
  std::optional<Wait> why{};    // It has no value while the job runs.
  std::string detail{};         // The same in words.
  std::optional<Instant> at{};  // The time of its reservation.
};

}  // namespace berth::inline BERTH_ABI
