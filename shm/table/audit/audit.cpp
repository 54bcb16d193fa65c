#include "audit.hpp"

#include <berth/progress.hpp>

#include <fmt/core.h>

#include "names.hpp"
#include "resources.hpp"
#include "table/bulk_work.hpp"
#include "table/records/allocations.hpp"
#include "table/records/allowances.hpp"
#include "table/records/apps.hpp"
#include "table/records/asks.hpp"
#include "table/records/nodes.hpp"
#include "table/records/policies.hpp"

namespace berth::table {
namespace {

std::string describe_column(std::string_view key) {
  const auto [kind, owner, name] = split_column_key(key);
  return "column " + quote(fmt::format("{}:{}:{}", static_cast<char>(kind), owner, name));
}

class Auditor : Findings {
 public:
  Auditor(const Snapshot& view, std::vector<std::string>& problems)
      : Findings(view, problems), resources_(view, problems) {
    for (Scope scope = first_level; scope < scope_limit; ++scope) {
      if (is_in_force(view, scope)) levels_[scope] = level_at(view, scope);
    }
  }

  void run() {
    const auto nodes = node_index().all(view_);
    for (const auto& node : nodes) {
      Progress::report("checking nodes", &node - nodes.data(), nodes.size());
      check_node(node);
    }
    for (const auto app : app_index().all(view_)) check_app(app);
    check_totals();
    check_leases();
    check_policies();
    check_request_totals();
    for (const auto domain : domain_index().all(view_)) check_domain(domain);
    const auto columns = column_index().all(view_);
    for (const auto& column : columns) {
      Progress::report("checking columns", &column - columns.data(), columns.size());
      check_column(column);
    }
    for (const auto& [key, digests] : columns_) report(describe_column(key), "is missing");
    resources_.finish();
  }

 private:
  void check_node(Ref<NodeRecord> record) {
    const Node node = read_node(view_, record);
    const auto subject = "node " + quote(node.name);
    const NodeRecord stored = view_.get(record);
    const Location& location = stored.location;
    const Slot slot = location[node_scope];
    if (node_index().find(view_, node.name) != record) report(subject, "cannot be found by name");
    if (!is_seated(record, location)) report(subject, "does not have its slot");
    for (Scope scope = rack_scope; scope < scope_limit; ++scope) {
      if (!is_in_domain(node, scope, location)) report(subject, "is in the wrong domain");
      if (location[scope] != nowhere) members_[{scope, location[scope]}].add(slot, 1);
    }

    for (const auto& key : own_tally(node)) columns_[key].add(location);
    if (std::max(stored.seated_version, stored.release_version) > view_.version()) {
      report(subject, "has a version that the table has not reached");
    }
    const std::vector<Allocation> allocations = check_allocations(record);
    resources_.add_node(node, slot, allocations);
    if (allocations.size() != stored.allocation_count) report(subject, "miscounts its allocations");
    on_nodes_ += allocations.size();
  }

  std::vector<Allocation> check_allocations(Ref<NodeRecord> node) {
    std::vector<Allocation> allocations;
    walk(allocations_on(node), [&](Ref<AllocationRecord> each) {
      const AllocationRecord record = view_.get(each);
      const std::string& id = allocations.emplace_back(read_allocation(view_, each)).id;
      if (record.node != node || allocation_index().find(view_, id) != each)
        report("allocation " + quote(id), "is misplaced");
      if (record.lease != 0) ++leases_;
    });
    return allocations;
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
    } else if (levels_.contains(scope)) {
      name = domain_name(node, levels_.at(scope));
    }
    const Index index = location[scope];
    if (index_in(view_, scope, location[node_scope]) != index) return false;
    if (!name) return index == nowhere;
    const auto domain = domain_index().find(view_, domain_key(scope, *name));
    return domain && index < extent_of(view_, scope) && domain == domain_at(view_, scope, index);
  }

  void check_app(Ref<AppRecord> app) {
    const std::string id = read_app(view_, app).id;
    const auto subject = "application " + quote(id);
    if (app_index().find(view_, id) != app) report(subject, "cannot be found by id");
    Version newer = view_.version();
    in_apps_ += walk(allocations_of(app), [&](Ref<AllocationRecord> allocation) {
      const AllocationRecord record = view_.get(allocation);
      if (view_.get(record.membership.of[&ClassRecord::app]) != app || record.version > newer) {
        report(subject, "has a disordered list");
      }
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

  void check_policies() {
    for (const Constraint& constraint : all_constraints(view_)) {
      if (!is_shelved(view_, constraint)) {
        report("constraint " + quote(constraint.expression), "cannot be found by its tags");
      }
    }
    for (const auto& name : unsound_quotas(view_)) {
      report("quota " + quote(name), "cannot be found, or miscounts what is used");
    }
    if (!are_shares_sound(view_)) report("the table", "miscounts what its queues use or share");
    for (const auto& name : unsound_jobs(view_)) report("job " + quote(name), "is damaged");
    for (const auto& name : unsound_budgets(view_)) {
      report("budget " + quote(name), "cannot be found");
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
    check_counts(describe_column(key), record.cells, expected.mapped());
    const auto parent = parent_key(key);
    if (record.parent != (parent ? column_index().find(view_, *parent) : Ref<Column>{})) {
      report(describe_column(key), "is in the wrong family");
    }
    const auto [kind, owner, name] = split_column_key(key);
    if (record.number != (kind == ColumnKind::label ? number_in_label(name).value_or(0) : 0)) {
      report(describe_column(key), "has the wrong number");
    }
    walk(children_of(column), [](Ref<Column>) {});
  }

  std::map<Scope, Level> levels_;
  ResourceAudit resources_;

  // These members hold what the records add up to.
  std::unordered_map<std::string, ColumnDigest> columns_;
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
    if (view.get(root[&Root::level_count]) > scope_limit - first_level ||
        view.get(root[&Root::staged_scope]) >= scope_limit ||
        extent_of(view, node_scope) > slot_limit) {
      store::throw_damaged("it has more levels or slots than can be");
    }
    store::Draft draft;
    draft.reset(view);
    Transaction finished(draft);
    finish_bulk_work(finished);
    // A draft logs nothing, so the version that the work's last step would make is counted here.
    const bool is_part_way = has_bulk_work(view) || has_paused_work(view);
    if (is_part_way) finished.add(store::ledger[&store::Ledger::version], 1);
    Auditor(is_part_way ? finished : view, problems).run();
    audit_classes(is_part_way ? finished : view, problems);
  } catch (const Error& damage) {
    problems.emplace_back(damage.what());
  }
  return problems;
}

}  // namespace berth::table
