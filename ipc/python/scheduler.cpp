#include "bindings.hpp"
#include "wire/decode.hpp"

namespace berth::python {
namespace {

// Python's threads may share it: they take turns.
struct SharedScheduler {
  SharedScheduler(const Table& table, const SchedulerOptions& options) : scheduler(table, options) {
    spare_sets->reserve(2);
  }

  std::timed_mutex mutex;
  Scheduler scheduler;
  wire::Reader reader;
  // These need the GIL instead.
  std::shared_ptr<Nodes::Spares> spare_sets = std::make_shared<Nodes::Spares>();
  std::array<std::shared_ptr<View>, 2> views;
};

// Its program is rebuilt in place, so only its own scheduler may run it.
struct OwnedRequest {
  std::shared_ptr<SharedScheduler> owner;
  PreparedRequest prepared;
  std::vector<std::string> warnings;
};

using Self = const Held<SharedScheduler>&;
using Asked = const Held<OwnedRequest>&;

// In the scheduler's turn.
PreparedRequest runnable(Self self, const OwnedRequest& request) {
  return request.owner == self ? request.prepared
                               : self->scheduler.prepare(request.prepared.request());
}

std::shared_ptr<OwnedRequest> prepare(Self self, const std::string& json) {
  return in_turn(self->mutex, [&] {
    const PreparedRequest prepared =
        self->scheduler.prepare(decode_lone_request(self->reader.read(json)));
    return std::make_shared<OwnedRequest>(OwnedRequest{self, prepared, prepared.warnings()});
  });
}

// A query is over sooner than another thread could wake, so it keeps the GIL unless it must wait.
std::shared_ptr<Nodes> query(Self self, Asked request) {
  auto nodes = std::make_shared<Nodes>(self->spare_sets);
  const auto run = [&] { self->scheduler.query(runnable(self, *request), nodes->set); };
  require_free_thread();
  if (const std::unique_lock turn(self->mutex, std::try_to_lock); turn) {
    run();
  } else {
    in_turn(self->mutex, run);
  }
  return nodes;
}

std::vector<std::shared_ptr<Nodes>> query_many(Self self,
                                               const std::vector<Held<OwnedRequest>>& requests) {
  std::vector<NodeSet> sets(requests.size());
  in_turn(self->mutex, [&] {
    std::vector<PreparedRequest> prepared;
    prepared.reserve(requests.size());
    for (const auto& each : requests) prepared.push_back(runnable(self, *each));
    self->scheduler.query(prepared, sets);
  });
  std::vector<std::shared_ptr<Nodes>> answers;
  for (NodeSet& set : sets)
    answers.emplace_back(std::make_shared<Nodes>(self->spare_sets))->set = std::move(set);
  return answers;
}

// One that Python has let go has the memory, and the names, for the next. A loop holds the last
// while it asks for another, so two take turns.
std::shared_ptr<View> unused_view(SharedScheduler& self) {
  std::swap(self.views[0], self.views[1]);
  if (self.views[0].use_count() != 1) self.views[0] = std::make_shared<View>();
  return self.views[0];
}

std::shared_ptr<View> view(Self self, Asked request,
                           const std::vector<std::pair<std::string, std::string>>& counts) {
  std::vector<Count> wanted;
  wanted.reserve(counts.size());
  for (const auto& [scope, tag] : counts) wanted.push_back({.scope = scope, .tag = tag});
  auto made = unused_view(*self);
  made->counts = wanted.size();
  in_turn(self->mutex,
          [&] { self->scheduler.view_columns(runnable(self, *request), wanted, made->columns); });
  return made;
}

std::vector<std::pair<std::string, float>> top(Self self, Asked request, std::size_t most) {
  TopNodes best =
      in_turn(self->mutex, [&] { return self->scheduler.top(runnable(self, *request), most); });
  std::vector<std::pair<std::string, float>> pairs;
  pairs.reserve(best.nodes.size());
  for (std::size_t i = 0; i < best.nodes.size(); ++i)
    pairs.emplace_back(std::move(best.nodes[i]), best.scores[i]);
  return pairs;
}

// ---- Placing. Keywords are read by hand: pybind11 would look up each one that was not given.

template <class Target>
bool take(std::string_view name, py::handle value, std::string_view wanted, Target& target) {
  if (name != wanted) return false;
  try {
    if (!value.is_none()) target = value.cast<Target>();
  } catch (const py::cast_error&) {
    throw py::type_error(std::string(name) + " cannot be " + py::repr(value).cast<std::string>());
  }
  return true;
}

struct Keywords {
  void read(std::string_view name, py::handle value) {
    const auto is = [&](std::string_view wanted, auto& target) {
      return take(name, value, wanted, target);
    };
    const bool is_members =
        is("node", node) || is("ids", ids) || is("count", count) || is("min_count", min_count);
    has_members_field = has_members_field || is_members;
    if (is_members || is("dry_run", options.dry_run) || is("lease_ms", lease_ms) ||
        is("evict", options.evict) || is("within", options.within) ||
        is("compact", options.compact) || is("preempt", options.preempt) ||
        is("may_evict", options.may_evict) ||
        is("evict_on_node_only", options.evict_on_node_only) || is("victim_order", victim_order)) {
      return;
    }
    throw py::type_error("unexpected keyword argument '" + std::string(name) + "'");
  }

  void read(const py::dict& all) {
    for (const auto& [name, value] : all) read(name.cast<std::string>(), value);
    if (lease_ms) options.lease = std::chrono::milliseconds(*lease_ms);
    if (victim_order == "kubernetes") {
      options.victim_order = VictimOrder::kubernetes;
    } else if (victim_order != "fewest") {
      throw Error(ErrorCode::invalid_argument, "victim_order is 'fewest' or 'kubernetes'");
    }
  }

  Member member(PreparedRequest request) {
    const std::size_t containers = count.value_or(std::max<std::size_t>(ids.size(), 1));
    return {.request = std::move(request),
            .count = containers,
            .ids = std::move(ids),
            .node = std::move(node),
            .min_count = min_count};
  }

  std::optional<std::size_t> count;
  std::optional<std::size_t> min_count;
  std::vector<std::string> ids;
  std::string node;
  bool has_members_field = false;

  PlaceOptions options;
  std::optional<std::int64_t> lease_ms;
  std::string victim_order = "fewest";
};

std::shared_ptr<Outcome> place_one(Self self, Asked request, std::optional<std::size_t> count,
                                   const py::kwargs& keywords) {
  Keywords given;
  given.count = count;
  given.read(keywords);
  return std::make_shared<Outcome>(in_turn(self->mutex, [&] {
    return self->scheduler.place({given.member(runnable(self, *request))}, given.options);
  }));
}

std::shared_ptr<Outcome> place_gang(
    Self self, const std::vector<std::pair<Held<OwnedRequest>, py::dict>>& members,
    const py::dict& keywords) {
  Keywords given;
  given.read(keywords);
  if (given.has_members_field)
    throw py::type_error("count, min_count, ids and node belong to a Member");
  std::vector<Keywords> each(members.size());
  for (std::size_t i = 0; i < members.size(); ++i) each[i].read(members[i].second);
  return std::make_shared<Outcome>(in_turn(self->mutex, [&] {
    std::vector<Member> gang;
    gang.reserve(members.size());
    for (std::size_t i = 0; i < members.size(); ++i)
      gang.push_back(each[i].member(runnable(self, *members[i].first)));
    return self->scheduler.place(gang, given.options);
  }));
}

std::shared_ptr<Outcome> move_one(Self self, const std::string& id,
                                  const std::optional<std::string>& node, bool dry_run) {
  return std::make_shared<Outcome>(in_turn(self->mutex, [&] {
    return self->scheduler.move(id, {.node = node.value_or(""), .dry_run = dry_run});
  }));
}

// ---- What Python reads from JSON

py::list schedule(Self self, const std::string& json) {
  return as_list(std::make_shared<std::vector<Allocation>>(in_turn(self->mutex, [&] {
    return self->scheduler
        .schedule(
            wire::decode_schedule_options({self->reader.read(json), {"app node limit dry_run"}}))
        .items;
  })));
}

std::string explain(Self self, Asked request, const std::string& node) {
  return in_turn(self->mutex,
                 [&] { return to_json(self->scheduler.explain(runnable(self, *request), node)); });
}

}  // namespace

void bind_scheduler(py::module_& module) {
  using namespace py::literals;
  Class<OwnedRequest>(
      module, "Request",
      "A request, compiled by Scheduler.prepare. It stays right however the table changes.")
      .def_property_readonly("warnings", [](Asked self) { return self->warnings; });
  Class<SharedScheduler>(module, "Scheduler")
      .def(py::init([](const Held<Table>& table, unsigned threads,
                       std::optional<std::uint64_t> seed, std::uint32_t backtrack_budget) {
        return std::make_shared<SharedScheduler>(*table,
                                                 SchedulerOptions{threads, seed, backtrack_budget});
      }))
      .def("query", query, "request"_a, "The nodes that pass. It takes no lock on the table.")
      .def("query_many", query_many, "requests"_a,
           "The same for several, on one state of the table.")
      .def("top", top, "request"_a, "most"_a,
           "The best nodes by the request's score, the best first, each with its score.")
      .def("view", view, "request"_a, "counts"_a = py::tuple(),
           "The nodes that pass, to score them yourself. Each of `counts` is a (scope, target) to "
           "count containers by.")
      .def("place", place_one, "request"_a, "count"_a = py::none(),
           "Places all the containers or none. It takes `node`, `ids`, `min_count`, and the "
           "options of the `place` operation.")
      .def("move", move_one, "id"_a, "node"_a = py::none(), py::kw_only(), "dry_run"_a = false,
           "Places a container again, on `node` or on the best of the others.")
      .def("_prepare", prepare)
      .def("_place_gang", place_gang)
      .def("_schedule", schedule)
      .def("_explain", explain);
}

}  // namespace berth::python
