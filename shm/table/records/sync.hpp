#pragma once

#include <berth/cluster.hpp>

#include <unordered_map>
#include <unordered_set>

#include "allocations.hpp"
#include "table/layout.hpp"

namespace berth::table {

// A release leaves no record, so only the change log knows of it. This remembers what has been read
// there, so that a sweep over all nodes reads each version once. It is used under the writer lock.
class RecentReleases {
 public:
  // Returns whether the id was released after that version, as far as the change log reaches.
  bool has(Transaction& transaction, std::string_view id, Version after);

 private:
  void read(const Transaction& transaction, Version after);

  std::unordered_map<std::string, Version> released_at_;
  // released_at_ covers the versions after first_, up to and including last_.
  Version first_ = 0;
  Version last_ = 0;
  std::uint64_t forget_at_ = 0;  // in bytes of the change log

  // These are the open transaction's releases, from the first `events_read_` bytes of its events.
  std::unordered_set<std::string> released_now_;
  std::uint64_t lineage_ = 0;
  std::size_t events_read_ = 0;
};

struct Sighting {
  Particulars particulars;
  OwnedDescription description;
};

// Makes these the node's allocations, sparing leases and what changed after `as_of`. Returns the
// ids that are gone.
std::vector<std::string> sync_allocations(Transaction& transaction, std::string_view node_name,
                                          std::span<const Sighting> wanted,
                                          std::optional<Version> as_of, RecentReleases& releases);

}  // namespace berth::table
