#include "audit.hpp"

#include <berth/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "allocations.hpp"
#include "apps.hpp"
#include "asks.hpp"
#include "cells.hpp"
#include "jobs.hpp"
#include "names.hpp"
#include "nodes.hpp"
#include "policies.hpp"
#include "resources.hpp"
#include "slots.hpp"
#include "topology.hpp"

namespace berth::table {
namespace {

constexpr std::size_t most_problems = 100;

// Stands for an array of counts or amounts: the sum of each times a hash of its index. It is built
// in any order, in constant memory, and arrays that differ all but never have the same one.
class Digest {
 public:
  void add(Index index, std::int64_t amount) {
    std::uint64_t hash = (index + 1ULL) * 0x9e37'79b9'7f4a'7c15;
    hash = (hash ^ (hash >> 31)) * 0xbf58'476d'1ce4'e5b9;
    sum_ += ((hash ^ (hash >> 29)) | 1) * static_cast<std::uint64_t>(amount);
  }
  friend bool operator==(Digest, Digest) = default;

 private:
  std::uint64_t sum_ = 0;
};

std::string describe_column(std::string_view key) {
  const auto [kind, owner, name] = split_column_key(key);
  return fmt::format("column {}",
                     quote(fmt::format("{}:{}:{}", static_cast<char>(kind), owner, name)));
}

class Auditor {
 public:
  Auditor(const Snapshot& view, std::vector<std::string>& problems)
      : view_(view), problems_(problems), levels_(levels(view)) {}

  void run() {
    for (const auto node : node_index().all(view_)) check_node(node);
    for (const auto app : app_index().all(view_)) check_app(app);
    check_totals();
    check_leases();
    check_constraints();
    check_request_totals();
    for (const auto domain : domain_index().all(view_)) check_domain(domain);
    for (const auto column : column_index().all(view_)) check_column(column);
    for (const auto resource : resource_index().all(view_)) check_resource(resource);
    for (const auto& [key, digests] : columns_) report(describe_column(key), "is missing");
    for (const auto& [name, use] : resources_) report("resource " + quote(name), "is missing");
  }

 private:
  struct Use {
    Digest free;
    std::uint64_t users = 0;
  };

  void report(std::string_view subject, std::string_view problem) {
    if (problems_.size() < most_problems)
      problems_.push_back(fmt::format("{} {}", subject, problem));
  }

  // Walks a list that may be damaged, and returns its length.
  template <class Record, Links<Record> Record::* Thread, class Visit>
  std::size_t walk(store::List<Record, Thread> list, const Visit& visit) {
    std::size_t length = 0;
    Ref<Record> previous;
    list.for_each(view_, [&](Ref<Record> record) {
      if (view_.get(record[Thread]).previous != previous) store::throw_damaged("a list is broken");
      previous = record;
      ++length;
      visit(record);
    });
    return length;
  }

  void check_node(Ref<NodeRecord> record) {
    const Node node = read_node(view_, record);
    const auto subject = "node " + quote(node.name);
    const Location location = view_.get(record[&NodeRecord::location]);
    const Slot slot = location[node_scope];
    if (node_index().find(view_, node.name) != record) report(subject, "cannot be found by name");
    if (!is_seated(record, location)) report(subject, "does not have its slot");
    for (Scope scope = rack_scope; scope < scope_limit; ++scope) {
      if (!is_in_domain(node, scope, location)) report(subject, "is in the wrong domain");
      if (location[scope] != nowhere) members_[{scope, location[scope]}].add(slot, 1);
    }

    for (const auto& [key, count] : own_tally(node)) expect_count(key, location);
    for (const auto& [name, amount] : node.capacity) expect_free(name, slot, amount.thousandths());
    const std::size_t allocations = walk(allocations_on(record), [&](Ref<AllocationRecord> each) {
      check_allocation(each, record, location);
    });
    if (allocations != view_.get(record[&NodeRecord::allocation_count])) {
      report(subject, "miscounts its allocations");
    }
    on_nodes_ += allocations;
  }

  [[nodiscard]] bool is_seated(Ref<NodeRecord> record, const Location& location) const {
    const SlotMap map = view_.get(slot_map());
    const Slot slot = location[node_scope];
    const std::size_t rack = (map.tile_family.get(view_, slot / tile_slots) * family_racks) +
                             map.group_rack.get(view_, slot / group_slots);
    const unsigned taken = map.taken_slots.get(view_, slot / group_slots);
    return slot < extent_of(view_, node_scope) && node_at(view_, slot) == record &&
           rack == location[rack_scope] && ((taken >> (slot % group_slots)) & 1) != 0;
  }

  [[nodiscard]] bool is_in_domain(const Node& node, Scope scope, const Location& location) const {
    std::optional<std::string_view> name;
    if (scope == rack_scope) {
      name = node.rack;
    } else if (scope - first_level < levels_.size()) {
      name = domain_name(node, levels_[scope - first_level]);
    }
    const Index index = location[scope];
    if (index_in(view_, scope, location[node_scope]) != index) return false;
    if (!name) return index == nowhere;
    const auto domain = domain_index().find(view_, domain_key(scope, *name));
    return domain && index < extent_of(view_, scope) && domain == domain_at(view_, scope, index);
  }

  void check_allocation(Ref<AllocationRecord> allocation, Ref<NodeRecord> node,
                        const Location& location) {
    const AllocationRecord record = view_.get(allocation);
    const std::string id = read_allocation(view_, allocation).id;
    if (record.node != node || allocation_index().find(view_, id) != allocation) {
      report("allocation " + quote(id), "is misplaced");
    }
    if (record.lease != 0) ++leases_;
    const StoredFootprint stored(view_, allocation);
    stored.get().for_each_column(true, [&](std::string_view key) { expect_count(key, location); });
    stored.get().for_each_resource([&](std::string_view name, std::int64_t amount) {
      expect_free(name, location[node_scope], -amount);
    });
  }

  void expect_count(std::string_view key, const Location& location) {
    auto& digests = columns_[std::string(key)];
    for (Scope scope = 0; scope < scope_limit; ++scope) {
      if (location[scope] != nowhere) digests[scope].add(location[scope], 1);
    }
  }

  void expect_free(std::string_view name, Slot slot, std::int64_t amount) {
    Use& use = resources_[std::string(name)];
    use.free.add(slot, amount);
    ++use.users;
  }

  void check_app(Ref<AppRecord> app) {
    const std::string id = read_app(view_, app).id;
    const auto subject = "application " + quote(id);
    if (app_index().find(view_, id) != app) report(subject, "cannot be found by id");
    Version newer = view_.version() + 1;
    in_apps_ += walk(allocations_of(app), [&](Ref<AllocationRecord> allocation) {
      const AllocationRecord record = view_.get(allocation);
      if (record.app != app || record.version > newer) report(subject, "has a disordered list");
      newer = record.version;
    });
    walk(constraints_of(app), [](Ref<ConstraintRecord>) {});
    requests_ += walk(requests_of(app), [&](Ref<RequestRecord> each) { check_request(each, id); });
    if (is_idle(view_, app)) report(subject, "has nothing and should have gone");
  }

  void check_request(Ref<RequestRecord> request, const std::string& app) {
    bool sound = key_of(view_, view_.get(request[&RequestRecord::app])) == app;
    const std::size_t entries = walk(entries_of(request), [&](Ref<AskRecord> entry) {
      const AskRecord record = view_.get(entry);
      sound = sound && record.request == request && record.count > 0;
    });
    for (const ResourceRequest& entry : read_request(view_, request).requests) {
      const std::string key = request_key(app, entry.priority, entry.id);
      const auto found = find_ask(view_, key, entry.name);
      const bool is_any = entry.name == any_location;
      sound = sound && found && request_index().find(view_, key) == request &&
              (view_.get(found[&AskRecord::is_any]) != 0) == is_any;
      if (is_any) wanted_ += entry.count;
    }
    if (!sound || entries == 0) report("application " + quote(app), "has a damaged request");
    asks_ += entries;
  }

  void check_request_totals() {
    const Busy state = view_.get(busy);
    std::uint64_t newer = state.revisions + 1;
    const std::size_t listed = walk(newest_requests(), [&](Ref<RequestRecord> request) {
      const std::uint64_t revision = view_.get(request[&RequestRecord::revision]);
      if (revision >= newer) report("the table", "has its requests out of order");
      newer = revision;
    });
    if (listed != requests_ || state.requests.size != requests_ || state.asks.size != asks_ ||
        state.wanted != wanted_) {
      report("the table", "miscounts its requests");
    }
  }

  void check_totals() {
    const std::size_t indexed = allocation_index().all(view_).size();
    if (on_nodes_ != indexed || in_apps_ != indexed) {
      report("the table", fmt::format("has {} allocations, but its nodes have {} and its "
                                      "applications {}",
                                      indexed, on_nodes_, in_apps_));
    }
    const SlotMap map = view_.get(slot_map());
    std::size_t taken = 0;
    for (std::size_t group = 0; group < std::min(map.tiles * tile_groups, slot_limit); ++group) {
      taken += std::popcount(map.taken_slots.get(view_, group));
    }
    if (taken != node_index().size(view_)) report("the table", "has slots taken by no node");
  }

  void check_leases() {
    const Busy state = view_.get(busy);
    if (state.lease_count != leases_) return report("the table", "miscounts its leases");
    for (std::uint64_t place = 1; place <= state.lease_count; ++place) {
      const Lease lease = state.leases.get(view_, place);
      if (view_.get(lease.allocation[&AllocationRecord::lease]) != place ||
          (place > 1 && lease.expiry_ms < state.leases.get(view_, place / 2).expiry_ms)) {
        return report("the table", "has its leases out of order");
      }
    }
  }

  void check_constraints() {
    for (const Constraint& constraint : all_constraints(view_)) {
      if (!is_shelved(view_, constraint)) {
        report("constraint " + quote(constraint.expression), "cannot be found by its tags");
      }
    }
  }

  // Whether the cells have the counts that were digested, by every way of reading them.
  [[nodiscard]] bool has_counts(Cells cells, Digest expected) const {
    Digest scanned;
    std::size_t size = 0;
    bool sound = true;
    for_each_count(view_, cells, [&](Index index, std::uint32_t count) {
      scanned.add(index, count);
      ++size;
      sound = sound && count != 0 && count_at(view_, cells, index) == count;
    });
    if (is_paged(cells)) {
      std::size_t bytes_set = 0;
      for_each_chunk(view_.get(paged_part(cells)).low, [&](std::size_t, const auto& low) {
        bytes_set += low.size() - std::count(low.begin(), low.end(), 0);
      });
      sound = sound && bytes_set == size;
    }
    return sound && scanned == expected && size == cells.size;
  }

  // Calls `visit(first index, elements)` for each chunk that has memory.
  template <class T, class Visit>
  void for_each_chunk(const PagedArray<T>& array, const Visit& visit) const {
    std::array<T, PagedArray<T>::per_chunk> elements;
    for (std::size_t first = 0; first < array.capacity * elements.size();
         first += elements.size()) {
      if (!array.chunk_of(view_, first)) continue;
      array.read(view_, first, elements.size(), elements.data());
      visit(first, elements);
    }
  }

  void check_domain(Ref<DomainRecord> domain) {
    const std::string key = key_of(view_, domain);
    const DomainRecord record = view_.get(domain);
    const auto expected = members_.find({static_cast<Scope>(key[0]), record.index});
    if (expected == members_.end() || !has_counts(record.members, expected->second)) {
      report("domain " + quote(std::string(key).erase(0, 1)), "has the wrong members");
    }
  }

  void check_column(Ref<Column> column) {
    const std::string key = key_of(view_, column);
    const Column record = view_.get(column);
    const auto expected = columns_.extract(key);
    if (!expected) return report(describe_column(key), "counts what is not there");
    if (column_index().find(view_, key) != column) report(describe_column(key), "cannot be found");
    for (Scope scope = 0; scope < scope_limit; ++scope) {
      if (has_counts(record.cells[scope], expected.mapped()[scope])) continue;
      report(describe_column(key), scope == node_scope ? "has wrong counts on nodes"
                                                       : "has wrong counts in racks or levels");
    }
    const auto parent = parent_key(key);
    if (record.parent != (parent ? column_index().find(view_, *parent) : Ref<Column>{})) {
      report(describe_column(key), "is in the wrong family");
    }
    walk(children_of(column), [](Ref<Column>) {});
  }

  void check_resource(Ref<ResourceRecord> resource) {
    const std::string name = key_of(view_, resource);
    const ResourceRecord record = view_.get(resource);
    Digest free;
    bool sound = resource_index().find(view_, name) == resource;
    for_each_chunk(record.free, [&](std::size_t first, const auto& amounts) {
      for (std::size_t i = 0; i < amounts.size(); ++i) free.add(first + i, amounts[i]);
      for (std::size_t i = 0; i < amounts.size(); i += 64) {
        sound = sound && record.summaries.get(view_, first / tile_slots)[i / 64] ==
                             summarise(std::span(amounts).subspan(i).template first<64>());
      }
    });
    const auto expected = resources_.extract(name);
    if (!expected || !sound || expected.mapped().free != free ||
        expected.mapped().users != record.users) {
      report("resource " + quote(name), "has wrong free amounts");
    }
  }

  const Snapshot& view_;
  std::vector<std::string>& problems_;
  std::vector<Level> levels_;

  // What the records add up to.
  std::unordered_map<std::string, std::array<Digest, scope_limit>> columns_;
  std::unordered_map<std::string, Use> resources_;
  std::map<std::pair<Scope, Index>, Digest> members_;
  std::size_t on_nodes_ = 0;
  std::size_t in_apps_ = 0;
  std::size_t leases_ = 0;
  std::size_t requests_ = 0;
  std::size_t asks_ = 0;
  std::uint64_t wanted_ = 0;
};

}  // namespace

std::vector<std::string> audit(const Snapshot& view) {
  std::vector<std::string> problems;
  try {
    if (view.get(root[&Root::level_count]) > limits::levels ||
        extent_of(view, node_scope) > slot_limit) {
      store::throw_damaged("it has more levels or slots than can be");
    }
    store::Draft draft;
    draft.reset(view);
    Transaction finished(draft);
    while (has_job(finished)) advance_job(finished);
    Auditor(has_job(view) ? finished : view, problems).run();
  } catch (const Error& damage) {
    problems.emplace_back(damage.what());
  }
  return problems;
}

}  // namespace berth::table
