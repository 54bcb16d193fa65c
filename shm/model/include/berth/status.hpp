#pragma once

// How a table is made, and how it is doing.

#include <berth/cluster.hpp>
#include <berth/export.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace berth::inline BERTH_ABI {

struct OpenOptions {
  bool read_only = false;  // needs read permission alone. It changes nothing, but may pause writers
  std::chrono::milliseconds lock_timeout{10'000};  // for a writer that is alive but not moving
};

struct CreateOptions {
  std::optional<unsigned> mode{};  // 0600, or 0660 with a group
  std::string group{};             // a name or a number
  // Address space only: memory is taken as the table grows. At most 32 GiB.
  std::uint64_t max_bytes = std::uint64_t{16} << 30;
  // Bounds one transaction, and how far writers can get ahead of a reader. A power of two.
  std::uint64_t journal_bytes = 16 << 20;
  // How far a watcher can fall behind. A power of two.
  std::uint64_t change_log_bytes = 16 << 20;
};

struct Stats {
  Version version = 0;
  std::uint32_t format = 0;  // of the file

  std::uint64_t nodes = 0;
  std::uint64_t schedulable_nodes = 0;
  std::uint64_t racks = 0;
  std::uint64_t applications = 0;
  std::uint64_t allocations = 0;
  std::uint64_t leases = 0;
  std::uint64_t pending = 0;  // containers that are asked for and not yet granted
  std::uint64_t constraints = 0;
  std::uint64_t columns = 0;

  // Totals since the table was made.
  std::uint64_t placements = 0;  // containers
  std::uint64_t conflicts = 0;
  std::uint64_t recoveries = 0;  // takeovers from a writer that died
  std::uint64_t journal_written_bytes = 0;

  std::uint64_t used_bytes = 0;      // by live records and columns
  std::uint64_t reserved_bytes = 0;  // all that the table takes from its file system
  std::uint64_t max_bytes = 0;
  std::uint64_t journal_bytes = 0;

  std::optional<std::int32_t> lock_holder{};  // its process id, in its own namespace

  std::uint64_t classes = 0;  // distinct descriptions of the containers
  // The file is of an earlier format and open read-only, so this handle reads a converted copy.
  bool is_copy = false;

  std::uint64_t quotas = 0;
  std::uint64_t budgets = 0;
  std::uint64_t running_jobs = 0;
  std::uint64_t waiting_jobs = 0;
};

// Where the containers are.
struct Usage {
  struct Tag {
    std::string name{};
    std::uint64_t containers = 0;
  };
  struct Rack {
    std::string name{};
    std::uint64_t nodes = 0;
    std::uint64_t containers = 0;
  };

  std::vector<Tag> tags{};    // the commonest first
  std::vector<Rack> racks{};  // by name
};

// The verdict of Table::check.
struct Audit {
  Version version = 0;
  std::vector<std::string> problems{};  // none: the table is sound
};

}  // namespace berth::inline BERTH_ABI
