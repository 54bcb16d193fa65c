#include "sync.hpp"

#include <berth/error.hpp>

#include <algorithm>

#include "names.hpp"
#include "nodes.hpp"
#include "table/index/classes.hpp"
#include "table/index/devices.hpp"
#include "table/log/change_log.hpp"

namespace berth::table {
namespace {

class Sync {
 public:
  Sync(Transaction& transaction, Ref<NodeRecord> node, std::optional<Version> as_of,
       RecentReleases& releases)
      : transaction_(transaction),
        node_(node),
        as_of_(as_of),
        releases_(releases),
        has_late_release_(as_of && transaction.get(node[&NodeRecord::release_version]) > *as_of) {}

  std::vector<std::string> release_all_but(const std::unordered_set<std::string_view>& wanted) {
    std::vector<std::string> released;
    allocations_on(node_).for_each(transaction_, [&](Ref<AllocationRecord> allocation) {
      std::string id = key_of(transaction_, allocation);
      if (wanted.contains(id) || is_spared(allocation)) return;
      release_allocation(transaction_, allocation);
      released.push_back(std::move(id));
    });
    return released;
  }

  void record(const Sighting& seen) {
    const store::Key id = seen.particulars.id;
    if (const auto known = find_unexpired(transaction_, id)) {
      if (!is_spared(known)) correct(known, seen);
    } else if (!has_late_release_ || !releases_.has(transaction_, id.text, *as_of_)) {
      add_allocation(transaction_, seen.particulars, open_class(transaction_, seen.description),
                     node_);
    }
  }

 private:
  [[nodiscard]] bool is_spared(Ref<AllocationRecord> allocation) const {
    const AllocationRecord record = transaction_.get(allocation);
    return record.lease != 0 || (as_of_ && record.version > *as_of_);
  }

  // Most reports repeat the facts and leave out the rest, which shows without decoding anything.
  [[nodiscard]] bool is_plainly_known(Ref<AllocationRecord> known, const Sighting& seen) const {
    const auto is_a_fact = [](const std::string& name) {
      bool found = false;
      for_each_row<Allocation, part::facts>(
          [&](const auto& row) { found = found || row.field.name == name; });
      return found;
    };
    const Particulars& told = seen.particulars;
    return seen.description.rules.bytes.empty() && told.payload.empty() &&
           std::ranges::all_of(told.clears, is_a_fact) &&
           has_facts(transaction_, class_of(transaction_, known), seen.description.facts) &&
           holds_devices(transaction_, known, told.devices);
  }

  void correct(Ref<AllocationRecord> known, const Sighting& seen) {
    Particulars particulars = seen.particulars;
    if (const auto other = transaction_.get(known[&AllocationRecord::node]); other != node_) {
      throw Error(ErrorCode::conflict, "allocation " + quote(particulars.id.text) + " is on node " +
                                           quote(key_of(transaction_, other)));
    }
    if (is_plainly_known(known, seen)) return;
    const Report report(transaction_, known, particulars, seen.description);
    if (report.is_as_known) return;
    release_allocation(transaction_, known, Leaving::returns_job);
    particulars.lease_expiry.reset();  // It has been confirmed since the producer saw the lease.
    particulars.payload = report.payload;
    particulars.devices = report.devices;
    add_allocation(transaction_, particulars, open_class(transaction_, report.description), node_);
  }

  Transaction& transaction_;
  Ref<NodeRecord> node_;
  std::optional<Version> as_of_;
  RecentReleases& releases_;
  bool has_late_release_;
};

bool names_no_device(const Sighting& seen) {
  return std::ranges::all_of(seen.particulars.devices,
                             [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace

bool RecentReleases::has(Transaction& transaction, std::string_view id, Version after) {
  read(transaction, after);
  const std::string& events = *transaction.events();
  if (lineage_ != transaction.lineage()) {
    lineage_ = transaction.lineage();
    released_now_.clear();
    events_read_ = 0;
  }
  for (auto& each : released_ids(std::string_view(events).substr(events_read_))) {
    released_now_.insert(std::move(each));
  }
  events_read_ = events.size();
  const std::string key(id);
  const auto found = released_at_.find(key);
  return (found != released_at_.end() && found->second > after) || released_now_.contains(key);
}

void RecentReleases::read(const Transaction& transaction, Version after) {
  const store::Ledger history = transaction.get(store::ledger);
  // Starting again whenever the change log has wrapped keeps this map no larger than the log.
  if (after < first_ || history.events_end >= forget_at_) {
    released_at_.clear();
    first_ = last_ = after;
    forget_at_ = history.events_end + transaction.change_log_bytes();
  }
  transaction.for_each_frame_after(last_, [&](Version version, std::string_view events) {
    for (auto& id : released_ids(events)) released_at_[std::move(id)] = version;
  });
  last_ = history.version;
}

std::vector<std::string> sync_allocations(Transaction& transaction, std::string_view node,
                                          std::span<const Sighting> wanted,
                                          std::optional<Version> as_of, RecentReleases& releases) {
  std::unordered_set<std::string_view> ids;
  for (const Sighting& seen : wanted) {
    if (ids.insert(seen.particulars.id.text).second) continue;
    throw Error(ErrorCode::invalid_argument,
                "allocation " + quote(seen.particulars.id.text) + " is listed twice");
  }
  Sync sync(transaction, require_node(transaction, node), as_of, releases);
  auto released = sync.release_all_but(ids);
  // Devices are chosen for those that name none only once the others have theirs.
  for (const bool names_none : {false, true}) {
    for (const Sighting& seen : wanted) {
      if (names_no_device(seen) == names_none) sync.record(seen);
    }
  }
  return released;
}

}  // namespace berth::table
