#include "records.hpp"

#include "allowance_checks.hpp"
#include "json/encode.hpp"
#include "mapper.hpp"
#include "policies.hpp"
#include "query.hpp"
#include "table/bulk_work.hpp"
#include "table/index/classes.hpp"
#include "table/index/topology.hpp"
#include "table/records/allocations.hpp"
#include "table/records/allowances.hpp"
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
    .start_removing = [](Transaction& to, const Node& node) {
      table::start_removing_node(to, node.name);
    }},

  Kind<Application>{.op = "app", .removal_op = "remove_app",
    .for_each = [](const Snapshot& view, const VisitRecord& visit) {
      for (auto each : table::app_index().in_order_of_key(view)) {
        if (is_declared(view, each)) visit({read_app(view, each)});
      }
    },
    .put = [](Transaction& to, const Application& app) { table::declare_app(to, app); },
    .start_removing = [](Transaction& to, const Application& app) {
      table::start_removing_app(to, app.id);
    }},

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
        .start_removing = [](Transaction& to, const Job& job) {
          table::start_releasing_job(to, job.name);
        }},
    Kind<Allocation>{.op = "allocate", .removal_op = "release", .for_each = give_allocations,
    .put = restore_allocation},

  Kind<Reservation>{.op = "reserve", .null_field = "job",
        .for_each = give_all<table::all_reservations>,
        .put = table::put_reservation},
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
    .put = [](Transaction& to, const Turn& turn) {
      mark_served(to, table::app_index().find(to, turn.app));
    }},

  Kind<QueueState>{.op = "queues", .for_each = give_queues,
    .put = [](Transaction& to, const QueueState& state) { engine::QueueChange(state).apply(to); }},
};
// clang-format on

template <class Record>
constexpr const Kind<Record>& kind_of = std::get<table::number_of_kind<Record>()>(kinds);

std::optional<Change> change_under_way(const Snapshot& view, const table::BulkWork& work) {
  switch (work.kind) {
    case table::BulkWork::Kind::remove_node:
      return Change{Node{key_of(view, work.node)}, Verb::remove};
    case table::BulkWork::Kind::remove_app:
      return Change{Application{key_of(view, work.app)}, Verb::remove};
    case table::BulkWork::Kind::release_job:
      return Change{Job{key_of(view, view.get(table::jobs()).ending)}, Verb::remove};
    case table::BulkWork::Kind::build_level:
      return Change{table::level_at(view, table::staged_scope(view))};
    default:
      return std::nullopt;
  }
}

std::vector<Change> unfinished_work(const Snapshot& view) {
  std::vector<Change> changes;
  for (const auto work : {&table::Root::bulk_work, &table::Root::paused_work}) {
    if (auto change = change_under_way(view, view.get(table::root[work])))
      changes.push_back(std::move(*change));
  }
  return changes;
}

template <unsigned Parts = part::any, class Record>
JsonWriter operation(std::string_view op, const Record& record) {
  JsonWriter out = json_object("op", op);
  json::encode<Record, Parts>(out, record);
  return out;
}

class OperationWriter {
 public:
  OperationWriter(Verb verb, Audience audience, std::vector<std::string>& lines)
      : verb_(verb), audience_(audience), lines_(lines) {}

  template <class Record>
  void operator()(const Record& record) {
    const Kind<Record>& kind = kind_of<Record>;
    if (verb_ != Verb::remove) return put(kind.op, record);
    if (!kind.removal_op.empty()) return add(operation<part::key>(kind.removal_op, record));
    add(operation<part::key>(kind.op, record).field(kind.null_field, nullptr));
  }

 private:
  void add(const JsonWriter& out) { lines_.push_back(out.line()); }

  void put(std::string_view op, const auto& record) { add(operation(op, record)); }

  // The `node` operation keeps a field that is left out, so empty fields are written as null.
  void put(std::string_view op, const Node& node) {
    JsonWriter out = operation(op, node);
    if (node.partition.empty()) out.field("partition", nullptr);
    if (audience_ == Audience::feed && node.devices.empty()) out.field("devices", nullptr);
    if (audience_ == Audience::feed && node.taints.empty()) out.field("taints", nullptr);
    add(out);
  }

  // The operation needs `resources` unless it has a guarantee.
  void put(std::string_view op, const Quota& quota) {
    JsonWriter out = operation(op, quota);
    if (quota.resources.empty() && !quota.resources_percent)
      out.field("resources", quota.resources);
    add(out);
  }

  void put(std::string_view op, const Allocation& allocation) {
    if (verb_ == Verb::update) {
      AllocationUpdate update;
      for_each_field([](const Field&, auto& to, const auto& from) { to = from; }, update,
                     allocation);
      return add(operation("update", update));
    }
    // A standby that lags has let the lease expire. To any other, the first operation is a repeat.
    add(operation(op, allocation));
    if (verb_ == Verb::confirm) add(operation<part::key>("confirm", allocation));
  }

  // Each part is far below the limits of a line and of a transaction.
  void put(std::string_view op, const Ask& ask) {
    constexpr std::size_t part_bytes = 256 << 10;
    for (auto next = ask.requests.begin(); next != ask.requests.end();) {
      const auto first = next;
      for (std::size_t bytes = 0; bytes < part_bytes && next != ask.requests.end(); ++next)
        bytes += operation(op, *next).line().size();
      add(operation(op, Ask{ask.app, {first, next}})
              .field_if_set("quiet", audience_ == Audience::feed));
    }
  }

  Verb verb_;
  Audience audience_;
  std::vector<std::string>& lines_;
};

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

void add_operations(const Change& change, Audience audience, std::vector<std::string>& operations) {
  std::visit(OperationWriter(change.verb, audience, operations), change.record);
}

}  // namespace berth::inline BERTH_ABI
