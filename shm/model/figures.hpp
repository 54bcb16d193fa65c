#pragma once

// The numbers of a table's Stats, with their names for programs and for people.

#include <berth/status.hpp>

#include <array>

namespace berth {

struct Figure {
  std::string_view name;
  std::uint64_t Stats::* value;
  std::string_view label;
  bool only_grows = false;
};

inline constexpr auto figures = std::to_array<Figure>({
    {"version", &Stats::version, "Version", true},
    {"nodes", &Stats::nodes, "Nodes"},
    {"schedulable_nodes", &Stats::schedulable_nodes, "Schedulable nodes"},
    {"racks", &Stats::racks, "Racks"},
    {"apps", &Stats::applications, "Applications"},
    {"allocations", &Stats::allocations, "Allocations"},
    {"leases", &Stats::leases, "Leases"},
    {"pending", &Stats::pending, "Pending containers"},
    {"running_jobs", &Stats::running_jobs, "Running jobs"},
    {"waiting_jobs", &Stats::waiting_jobs, "Waiting jobs"},
    {"constraints", &Stats::constraints, "Stored constraints"},
    {"quotas", &Stats::quotas, "Quotas"},
    {"budgets", &Stats::budgets, "Budgets"},
    {"classes", &Stats::classes, "Classes of container"},
    {"columns", &Stats::columns, "Columns"},
    {"placements", &Stats::placements, "Containers placed", true},
    {"conflicts", &Stats::conflicts, "Placement conflicts", true},
    {"recoveries", &Stats::recoveries, "Recoveries from dead writers", true},
    {"used_bytes", &Stats::used_bytes, "Memory in use"},
    {"reserved_bytes", &Stats::reserved_bytes, "Memory reserved"},
    {"max_bytes", &Stats::max_bytes, "Size limit"},
    {"journal_bytes", &Stats::journal_bytes, "Journal size"},
    {"journal_written_bytes", &Stats::journal_written_bytes, "Journal written", true},
});

}  // namespace berth
