#include "bindings.hpp"

#include <unordered_map>

#include "json/decode.hpp"

namespace berth::python {
namespace {

// Lends each call an object that only one thread at a time may use. The call takes an idle one, or
// has another made, so it never waits for a thread that may be waiting for it in turn, or that a
// fork has left behind. The GIL guards the idle ones, so a loan begins and ends with it held.
template <class Object>
struct Pool {
  struct GiveBack {
    Pool* pool;
    void operator()(Object* object) const { pool->idle.emplace_back(object); }
  };
  using Loan = std::unique_ptr<Object, GiveBack>;

  template <class Make>
  Loan lend(const Make& make) {
    require_free_thread();
    if (idle.empty()) return {new Object(make()), {this}};
    Loan loan(idle.back().release(), {this});
    idle.pop_back();
    return loan;
  }

  std::vector<std::unique_ptr<Object>> idle;
};

// Python's threads may share a scheduler and its requests: each call borrows what it needs.
struct SharedScheduler {
  SharedScheduler(const Held<Table>& its_table, unsigned threads, std::optional<std::uint64_t> seed,
                  std::uint32_t backtrack_budget)
      : table(*its_table), options{threads, seed, backtrack_budget} {
    spare_sets->reserve(2);
  }

  Pool<Scheduler>::Loan borrow() {
    return pool.lend([&] {
      Scheduler made(table, options);
      if (options.seed) ++*options.seed;  // Equal seeds would make schedulers collide.
      return made;
    });
  }

  Table table;
  SchedulerOptions options;
  Pool<Scheduler> pool;
  std::shared_ptr<Nodes::Spares> spare_sets = std::make_shared<Nodes::Spares>();
  std::array<std::shared_ptr<View>, 2> views;
};

// A PreparedRequest is compiled again in place when a policy changes, so it too is lent.
struct SharedRequest {
  explicit SharedRequest(const PreparedRequest& prepared)
      : first(prepared), warnings(prepared.warnings()) {
    pool.idle.push_back(std::make_unique<PreparedRequest>(prepared));
  }

  Pool<PreparedRequest>::Loan borrow(Scheduler& scheduler) {
    return pool.lend([&] { return scheduler.prepare(first.request()); });
  }

  PreparedRequest first;  // This is used only for its request(), which never changes.
  std::vector<std::string> warnings;
  Pool<PreparedRequest> pool;
};

// Borrows the requests of one call, which may name the same one many times.
struct BorrowedRequests {
  const PreparedRequest& add(SharedRequest& request) {
    if (!loans.contains(&request)) loans.emplace(&request, request.borrow(scheduler));
    return *loans.at(&request);
  }

  Scheduler& scheduler;
  std::unordered_map<const SharedRequest*, Pool<PreparedRequest>::Loan> loans{};
};

template <class Record>
Record decoded(const std::string& text) {
  thread_local json::Reader reader;
  return json::decode_object<Record>(reader.read(text));
}

using Self = const Held<SharedScheduler>&;
using Asked = const Held<SharedRequest>&;

// Calls `work(scheduler, prepared)` without the GIL.
template <class Work>
auto with_request(Self self, Asked request, const Work& work) {
  const auto scheduler = self->borrow();
  const auto prepared = request->borrow(*scheduler);
  return without_gil([&] { return work(*scheduler, *prepared); });
}

std::shared_ptr<SharedRequest> prepare(Self self, const std::string& text) {
  const auto scheduler = self->borrow();
  return std::make_shared<SharedRequest>(
      without_gil([&] { return scheduler->prepare(decoded<Request>(text)); }));
}

// A query is over sooner than another thread could wake, so it keeps the GIL.
std::shared_ptr<Nodes> query(Self self, Asked request) {
  auto nodes = std::make_shared<Nodes>(self->spare_sets);
  const auto scheduler = self->borrow();
  scheduler->query(*request->borrow(*scheduler), nodes->set);
  return nodes;
}

std::vector<std::shared_ptr<Nodes>> query_many(Self self,
                                               const std::vector<Held<SharedRequest>>& requests) {
  const auto scheduler = self->borrow();
  BorrowedRequests borrowed{*scheduler};
  const auto prepared = transformed(requests, [&](Asked each) { return borrowed.add(*each); });
  std::vector<NodeSet> sets(requests.size());
  without_gil([&] { scheduler->query(prepared, sets); });
  std::vector<std::shared_ptr<Nodes>> answers;
  for (NodeSet& set : sets)
    answers.emplace_back(std::make_shared<Nodes>(self->spare_sets))->set = std::move(set);
  return answers;
}

// A view that Python has let go has the memory, and the names, for the next. A loop holds the last
// while it asks for another, so two take turns.
std::shared_ptr<View> unused_view(SharedScheduler& self) {
  std::swap(self.views[0], self.views[1]);
  if (self.views[0].use_count() != 1) self.views[0] = std::make_shared<View>();
  return self.views[0];
}

std::shared_ptr<View> view(Self self, Asked request,
                           const std::vector<std::pair<std::string, std::string>>& counts) {
  const auto wanted =
      transformed(counts, [](auto& each) { return Count{each.first, each.second}; });
  auto made = unused_view(*self);
  made->counts = wanted.size();
  with_request(self, request, [&](Scheduler& scheduler, const PreparedRequest& prepared) {
    scheduler.view_columns(prepared, wanted, made->columns);
  });
  return made;
}

std::vector<std::pair<std::string, float>> top(Self self, Asked request, std::size_t most) {
  TopNodes best = with_request(self, request, [&](Scheduler& scheduler, const auto& prepared) {
    return scheduler.top(prepared, most);
  });
  std::vector<std::pair<std::string, float>> pairs;
  pairs.reserve(best.nodes.size());
  for (std::size_t i = 0; i < best.nodes.size(); ++i)
    pairs.emplace_back(std::move(best.nodes[i]), best.scores[i]);
  return pairs;
}

// ---- Placing. Keywords are read by hand: pybind11 would look up each one that was not given.

template <class Target>
void cast_into(py::handle value, Target& target) {
  if constexpr (std::is_enum_v<Target>) {
    const auto* found = std::ranges::find(spellings<Target>, value.cast<std::string>());
    if (found == spellings<Target>.end())
      refuse("no option is spelled " + py::repr(value).cast<std::string>());
    target = static_cast<Target>(found - spellings<Target>.begin());
  } else if constexpr (std::is_same_v<Target, std::optional<std::chrono::milliseconds>>) {
    target.emplace(value.cast<std::int64_t>());
  } else {
    target = value.cast<Target>();
  }
}

struct Keywords {
  explicit Keywords(const py::dict& all) {
    for (const auto& [name, value] : all) read(name.cast<std::string>(), value);
  }

  void read(const std::string& name, py::handle value) try {
    const auto is = [&](std::string_view wanted, auto& target) {
      if (name == wanted && !value.is_none()) cast_into(value, target);
      return name == wanted;
    };
    bool is_known =
        is("node", node) || is("ids", ids) || is("count", count) || is("min_count", min_count);
    has_members_field = has_members_field || is_known;
    for_each_field(
        [&](const Field& field, auto& option) { is_known = is_known || is(field.name, option); },
        options);
    if (!is_known) throw py::type_error("unexpected keyword argument '" + name + "'");
  } catch (const py::cast_error&) {
    throw py::type_error(name + " cannot be " + py::repr(value).cast<std::string>());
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
};

std::shared_ptr<Outcome> place_one(Self self, Asked request, std::optional<std::size_t> count,
                                   const py::kwargs& keywords) {
  Keywords given(keywords);
  given.count = count;
  return std::make_shared<Outcome>(
      with_request(self, request, [&](Scheduler& scheduler, const PreparedRequest& prepared) {
        return scheduler.place({given.member(prepared)}, given.options);
      }));
}

std::shared_ptr<Outcome> place_gang(
    Self self, const std::vector<std::pair<Held<SharedRequest>, py::dict>>& members,
    const py::dict& keywords) {
  const Keywords given(keywords);
  if (given.has_members_field)
    throw py::type_error("count, min_count, ids and node belong to a Member");
  const auto scheduler = self->borrow();
  BorrowedRequests borrowed{*scheduler};
  const auto gang = transformed(members, [&](const auto& each) {
    const auto& [request, fields] = each;
    return Keywords(fields).member(borrowed.add(*request));
  });
  return std::make_shared<Outcome>(
      without_gil([&] { return scheduler->place(gang, given.options); }));
}

std::shared_ptr<Outcome> move_one(Self self, const std::string& id,
                                  const std::optional<std::string>& node, bool dry_run) {
  const auto scheduler = self->borrow();
  return std::make_shared<Outcome>(without_gil(
      [&] { return scheduler->move(id, {.node = node.value_or(""), .dry_run = dry_run}); }));
}

// ---- What Python reads from JSON

// Returns the granted containers, each started job, and the reply that has only the reservations.
py::tuple schedule(Self self, const std::string& text) {
  const auto scheduler = self->borrow();
  const auto scheduled = std::make_shared<Scheduled>(
      without_gil([&] { return scheduler->schedule(decoded<ScheduleOptions>(text)); }));
  py::list started;
  for (StartedJob& each : scheduled->started)
    started.append(py::make_tuple(each.job, as_list({scheduled, &each.allocations}), each.evicted));
  return py::make_tuple(as_list({scheduled, &scheduled->items}), started,
                        to_json(Scheduled{{scheduled->version}, {}, scheduled->reserved}));
}

std::string explain(Self self, Asked request, const std::string& node) {
  return with_request(self, request, [&](Scheduler& scheduler, const PreparedRequest& prepared) {
    return to_json(scheduler.explain(prepared, node));
  });
}

}  // namespace

void bind_scheduler(py::module_& module) {
  using namespace py::literals;
  bind_class<SharedRequest>(
      module, "Request",
      "A request, compiled by Scheduler.prepare. It stays right however the table changes.")
      .def_property_readonly("warnings", [](Asked self) { return self->warnings; });
  bind_class<SharedScheduler>(module, "Scheduler")
      .def(py::init<const Held<Table>&, unsigned, std::optional<std::uint64_t>, std::uint32_t>())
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
