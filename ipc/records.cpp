#include "records.hpp"

#include "allowance_checks.hpp"
#include "json/encode.hpp"
#include "mapper.hpp"
#include "policies.hpp"
#include "query.hpp"
#include "table/bulk_work.hpp"
#include "table/records/allocations.hpp"
#include "table/records/apps.hpp"
#include "table/records/asks.hpp"
#include "table/records/nodes.hpp"
#include "table/records/policies.hpp"

namespace berth::inline BERTH_ABI {
namespace {

using store::Snapshot;
using store::Transaction;
using table::Change;
using table::Turn;
using table::Verb;
using table::VisitRecord;

template <class Record>
struct Kind {
  std::string_view op;
  std::string_view removal_op{};  // Either this operation removes a record,
  std::string_view null_field{};  // or `op` does, with this field null.
  void (*for_each)(const Snapshot&, const VisitRecord&);
  void (*put)(Transaction&, const Record&);
  void (*start_removing)(Transaction&, const Record&) = nullptr;  // Only work in steps is resumed.
};

template <auto List>
void give_all(const Snapshot& view, const VisitRecord& visit) {
  for (auto& record : List(view)) visit({std::move(record)});
}

void give_allocations(const Snapshot& view, const VisitRecord& visit) {
  for (const auto each : table::allocation_index().in_order_of_key(view)) {
    visit({.record = read_allocation(view, each), .version = view.get(each).version});
  }
}

void restore_allocation(Transaction& transaction, const Allocation& allocation) {
  const store::Key id(allocation.id);
  if (table::allocation_index().find(transaction, id)) store::throw_damaged("an id is there twice");
  const auto description =
      engine::describe(allocation, 0, [&] { return engine::level_names(transaction); });
  add_allocation(transaction,
                 {.id = id,
                  .lease_expiry = allocation.lease_expiry,
                  .payload = table::encode_payload(allocation),
                  .devices = allocation.devices},
                 open_class(transaction, description),
                 table::require_node(transaction, allocation.node));
}

void give_queues(const Snapshot& view, const VisitRecord& visit) {
  const auto queues = table::queue_state(view);
  if (!queues) return;
  visit({QueueState{queues->config, queues->rules}});
  for (const auto& path : queues->created) visit({QueueState{.created = {path}}});
}

// clang-format off
constexpr std::tuple kinds{
  Kind<Level>{.op = "level", .removal_op = "remove_level", .for_each = give_all<table::levels>,
    .put = [](Transaction& to, const Level& level) { table::start_level(to, level); }},

  Kind<Partition>{.op = "partition", .for_each = give_all<table::all_partitions>,
    .put = table::put_partition},

  Kind<Node>{.op = "node", .removal_op = "remove_node",
    .for_each = [](const Snapshot& view, const VisitRecord& visit) {
      for (auto each : table::node_index().in_order_of_key(view)) visit({read_node(view, each)});
    },
    .put = [](Transaction& to, const Node& node) { table::put_node(to, node); },
    .start_removing = [](auto& to, auto& node) { table::start_removing_node(to, node.name); }},

  Kind<Application>{.op = "app", .removal_op = "remove_app",
    .for_each = [](const Snapshot& view, const VisitRecord& visit) {
      for (auto each : table::app_index().in_order_of_key(view)) {
        if (is_declared(view, each)) visit({read_app(view, each)});
      }
    },
    .put = [](Transaction& to, const Application& app) { table::declare_app(to, app); },
    .start_removing = [](auto& to, auto& app) { table::start_removing_app(to, app.id); }},

  Kind<Constraint>{.op = "constraint", .null_field = "expression",
    .for_each = give_all<table::all_constraints>,
    .put = [](Transaction& to, const Constraint& each) { table::put_constraint(to, each); }},

  Kind<Job>{.op = "submit", .removal_op = "release",
    .for_each = [](const Snapshot& view, const VisitRecord& visit) {
      for (auto each : table::job_index().in_order_of_key(view)) {
        if (is_submitted(view, each)) visit({read_job(view, each)});
      }
    },
    .put = [](Transaction& to, const Job& job) { table::put_job(to, job); },
    .start_removing = [](auto& to, auto& job) { table::start_releasing_job(to, job.name); }},

  Kind<Allocation>{.op = "allocate", .removal_op = "release", .for_each = give_allocations,
    .put = restore_allocation},

  Kind<Reservation>{.op = "reserve", .null_field = "job",
    .for_each = give_all<table::all_reservations>, .put = table::put_reservation},

  Kind<Quota>{.op = "quota", .null_field = "resources",
    .for_each = [](const Snapshot& view, const VisitRecord& visit) {
      for (auto each : table::quota_index().in_order_of_key(view)) visit({read_quota(view, each)});
    },
    .put = [](Transaction& to, const Quota& quota) { table::put_quota(to, quota); }},

  Kind<Budget>{.op = "budget", .null_field = "min_running",
    .for_each = [](const Snapshot& view, const VisitRecord& visit) {
      for (auto each : table::budget_index().in_order_of_key(view)) visit({read_budget(view, each).budget});
    },
    .put = [](Transaction& to, const Budget& each) { put_budget(to, engine::parse_budget(each)); }},

  Kind<Ask>{.op = "ask",
    .for_each = [](const Snapshot& view, const VisitRecord& visit) {
      for (Ask& ask : all_asks(view, {}, table::Times::included)) visit({std::move(ask)});
    },
    .put = [](Transaction& to, const Ask& ask) {
      for (const auto& entry : ask.requests) table::put_ask(to, ask.app, entry);
    }},

  Kind<Turn>{.op = "served", .for_each = give_all<table::turns>,
    .put = [](auto& to, auto& turn) { mark_served(to, table::app_index().find(to, turn.app)); }},

  Kind<QueueState>{.op = "queues", .for_each = give_queues,
    .put = [](Transaction& to, const QueueState& state) { engine::QueueChange(state).apply(to); }},
};
// clang-format on

template <class Record>
constexpr const Kind<Record>& kind_of = std::get<table::number_of_kind<Record>()>(kinds);

std::vector<Change> unfinished_work(const Snapshot& view) {
  using Work = table::BulkWork::Kind;
  std::vector<Change> changes;
  for (const auto place : {&table::Root::bulk_work, &table::Root::paused_work}) {
    const table::BulkWork work = view.get(table::root[place]);
    if (work.kind == Work::remove_node) {
      changes.push_back({Node{key_of(view, work.node)}, Verb::remove});
    } else if (work.kind == Work::remove_app) {
      changes.push_back({Application{key_of(view, work.app)}, Verb::remove});
    } else if (work.kind == Work::release_job) {
      changes.push_back({Job{key_of(view, view.get(table::jobs()).ending)}, Verb::remove});
    } else if (work.kind == Work::build_level) {
      changes.push_back({table::level_at(view, table::staged_scope(view))});
    }
  }
  return changes;
}

template <unsigned Parts = part::any, class Record>
JsonWriter operation(const Record& record, std::string_view op = kind_of<Record>.op) {
  JsonWriter out = json_object("op", op);
  json::encode<Record, Parts>(out, record);
  return out;
}

using Lines = std::vector<std::string>;

// The `node` operation keeps a field that is left out, so empty fields are written as null.
void add_put(const Node& node, Audience audience, Lines& lines) {
  JsonWriter out = operation(node);
  if (node.partition.empty()) out.field("partition", nullptr);
  if (audience == Audience::feed && node.devices.empty()) out.field("devices", nullptr);
  if (audience == Audience::feed && node.taints.empty()) out.field("taints", nullptr);
  lines.push_back(out.line());
}

// The operation needs `resources` unless it has a guarantee.
void add_put(const Quota& quota, Audience, Lines& lines) {
  JsonWriter out = operation(quota);
  if (quota.resources.empty() && !quota.resources_percent) out.field("resources", quota.resources);
  lines.push_back(out.line());
}

// Each part is far below the limits of a line and of a transaction.
void add_put(const Ask& ask, Audience audience, Lines& lines) {
  constexpr std::size_t part_bytes = 256 << 10;
  for (auto next = ask.requests.begin(); next != ask.requests.end();) {
    const auto first = next;
    for (std::size_t bytes = 0; bytes < part_bytes && next != ask.requests.end(); ++next)
      bytes += operation(*next, kind_of<Ask>.op).line().size();
    JsonWriter out = operation(Ask{ask.app, {first, next}});
    lines.push_back(out.field_if_set("quiet", audience == Audience::feed).line());
  }
}

void add_put(const auto& record, Audience, Lines& lines) {
  lines.push_back(operation(record).line());
}

template <class Record>
JsonWriter removal(const Record& record) {
  const Kind<Record>& kind = kind_of<Record>;
  return kind.removal_op.empty() ? operation<part::key>(record).field(kind.null_field, nullptr)
                                 : operation<part::key>(record, kind.removal_op);
}

AllocationUpdate update_to(const Allocation& allocation) {
  AllocationUpdate update;
  for_each_field([](const Field&, auto& to, const auto& from) { to = from; }, update, allocation);
  return update;
}

}  // namespace

table::Remainder for_each_record(const Snapshot& view, const VisitRecord& visit) {
  std::apply([&](const auto&... kind) { (kind.for_each(view, visit), ...); }, kinds);
  const table::Busy totals = view.get(table::busy);
  return {.placements = totals.placements,
          .conflicts = totals.conflicts,
          .asks = totals.asks.size,
          .unfinished = unfinished_work(view)};
}

void restore(Transaction& transaction, const Change& change) {
  const auto restore_one = [&]<class Record>(const Record& record) {
    (change.verb == Verb::remove ? kind_of<Record>.start_removing : kind_of<Record>.put)(
        transaction, record);
  };
  std::visit(restore_one, change.record);
}

void add_operations(const Change& change, Audience audience, Lines& lines) {
  const auto& changed = change.record;
  if (change.verb == Verb::remove) {
    std::visit([&](const auto& record) { lines.push_back(removal(record).line()); }, changed);
  } else if (change.verb == Verb::update) {
    lines.push_back(operation(update_to(std::get<Allocation>(changed)), "update").line());
  } else {
    std::visit([&](const auto& record) { add_put(record, audience, lines); }, changed);
  }
  // A standby that lags has let the lease expire. To any other, the first operation is a repeat.
  if (change.verb == Verb::confirm)
    lines.push_back(operation<part::key>(std::get<Allocation>(changed), "confirm").line());
}

}  // namespace berth::inline BERTH_ABI
