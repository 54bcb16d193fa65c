// This file binds the answers that are too frequent or too large to go through JSON.

#include "bindings.hpp"
#include "json/encode.hpp"

namespace berth::python {
namespace {

py::object parsed(const std::string& text) {
  return py::module_::import("json").attr("loads")(text);
}

py::dict amounts_of(const Resources& resources) {
  py::dict amounts;
  for (const auto& [name, amount] : resources) {
    const std::int64_t thousandths = amount.thousandths();
    amounts[py::str(name)] = thousandths % 1000 == 0
                                 ? py::cast(thousandths / 1000)
                                 : py::cast(static_cast<double>(thousandths) / 1000);
  }
  return amounts;
}

// Binds a data member, or a member function that takes no argument.
template <class Object, class Member>
auto member(Member Object::* which) {
  return [which](const Held<Object>& self) { return std::invoke(which, *self); };
}

void bind_allocation(py::module_& module) {
  using Self = const Held<Allocation>&;
  const auto json_of = [](Self self) {
    JsonWriter out;
    json::encode(out, *self);
    return out.line();
  };
  const auto lease_expiry_ms = [](Self self) -> std::optional<std::int64_t> {
    if (!self->lease_expiry) return std::nullopt;
    return self->lease_expiry->time_since_epoch().count();
  };
  const auto as_dict = [=](Self self) { return parsed(json_of(self)); };
  const auto equals = [](Self self, Self other) { return *self == *other; };
  bind_class<Allocation>(module, "Allocation", "One container on one node.")
      .def_property_readonly("id", member(&Allocation::id))
      .def_property_readonly("app", member(&Allocation::app))
      .def_property_readonly("node", member(&Allocation::node))
      .def_property_readonly("tags", member(&Allocation::tags))
      .def_property_readonly("labels", member(&Allocation::labels))
      .def_property_readonly("resources", [](Self self) { return amounts_of(self->resources); })
      .def_property_readonly("devices", member(&Allocation::devices))
      .def_property_readonly("job", member(&Allocation::job))
      .def_property_readonly("precedence", member(&Allocation::precedence))
      .def_property_readonly("expression", member(&Allocation::expression))
      .def_property_readonly("lease_expiry_ms", lease_expiry_ms)
      .def("as_dict", as_dict, "Every field, as Producer.allocate takes them.")
      .def("__eq__", equals, py::is_operator())
      .def("__repr__", [=](Self self) { return "Allocation(" + json_of(self) + ')'; });
}

void bind_outcome(py::module_& module) {
  using Self = const Held<Outcome>&;
  const auto allocations = [](Self self) { return as_list({self, &self->allocations}); };
  const auto gave_up = [](Self self) {
    return self->failure && self->failure->why == Refusal::gave_up;
  };
  const auto as_dict = [](Self self) { return parsed(to_json(*self)); };
  bind_class<Outcome>(module, "Outcome",
                      "The answer to a placement or a move. It is true if it was placed.")
      .def_property_readonly("placed", member(&Outcome::placed))
      .def("__bool__", member(&Outcome::placed))
      .def_property_readonly("version", member(&Outcome::version))
      .def_property_readonly("allocations", allocations, "In the order of the members.")
      .def_property_readonly("evicted", member(&Outcome::evicted))
      .def_property_readonly("conflicts", member(&Outcome::conflicts))
      .def_property_readonly("gave_up", gave_up,
                             "The search ran out of budget, and proved nothing.")
      .def("explanation", member(&Outcome::explanation),
           "Why not, for people. Empty if it was placed.")
      .def("as_dict", as_dict, "The reply of the `place` operation.")
      .def("__repr__", [](Self self) { return "Outcome(" + to_json(*self) + ')'; });
}

void bind_nodes(py::module_& module) {
  using Self = const Held<Nodes>&;
  const auto names = [](Self self, std::optional<std::size_t> limit) {
    return without_gil([&] { return self->set.names(limit.value_or(SIZE_MAX)); });
  };
  bind_class<Nodes>(
      module, "NodeSet",
      "The nodes that passed a query, in no stated order. Names are looked up when asked for.")
      .def_property_readonly("version", [](Self self) { return self->set.version(); })
      .def("names", names, py::arg("limit") = py::none(),
           "Those that have since left the table may be missing.")
      .def("__len__", [](Self self) { return self->set.size(); })
      .def("__bool__", [](Self self) { return !self->set.empty(); })
      .def("__iter__", [=](Self self) { return py::iter(py::cast(names(self, {}))); })
      .def("__contains__",
           [](Self self, const std::string& node) {
             require_free_thread();
             return self->set.contains(node);
           })
      .def("__repr__",
           [](Self self) { return "<NodeSet of " + std::to_string(self->set.size()) + '>'; });
}

// NumPy makes an array over the view's own memory from this, and keeps it alive. That protocol
// suits every release of NumPy, which its C interface does not.
struct ColumnMemory {
  std::shared_ptr<View> view;
  std::uintptr_t address;
  const char* type;
};

py::dict array_interface(const Held<ColumnMemory>& self) {
  using namespace py::literals;
  return py::dict("version"_a = 3, "shape"_a = py::make_tuple(self->view->columns.size()),
                  "typestr"_a = self->type, "data"_a = py::make_tuple(self->address, false));
}

template <class Number>
py::object array_over(std::span<const Number> column, const std::shared_ptr<View>& view) {
  const char* type = std::is_integral_v<Number> ? "=i8" : "=f8";
  const py::module_ numpy = py::module_::import("numpy");
  if (column.empty()) return numpy.attr("empty")(0, type);  // It may have no address.
  const ColumnMemory memory{view, reinterpret_cast<std::uintptr_t>(column.data()), type};
  return numpy.attr("asarray")(std::make_shared<ColumnMemory>(memory));
}

template <std::span<const double> (Columns::*Column)(std::string_view) const>
py::dict by_resource(const Held<View>& view) {
  py::dict arrays;
  for (const std::string& name : view->columns.resources())
    arrays[py::str(name)] = array_over((view->columns.*Column)(name), view);
  return arrays;
}

py::list count_arrays(const Held<View>& view) {
  py::list arrays;
  for (std::size_t i = 0; i < view->counts; ++i)
    arrays.append(array_over(view->columns.counts(i), view));
  return arrays;
}

struct NodeNames {
  std::shared_ptr<View> view;
};

void bind_view(py::module_& module) {
  bind_class<ColumnMemory>(module, "ColumnMemory")
      .def_property_readonly("__array_interface__", array_interface);
  bind_class<NodeNames>(
      module, "NodeNames",
      "A view's nodes, by row. A name becomes a string only when it is asked for.")
      .def("__iter__",
           [](const Held<NodeNames>& self) {
             py::list names;
             for (std::size_t row = 0; row < self->view->columns.size(); ++row)
               names.append(self->view->columns.node(row));
             return py::iter(names);
           })
      .def("__len__", [](const Held<NodeNames>& self) { return self->view->columns.size(); })
      .def("__getitem__", [](const Held<NodeNames>& self, std::ptrdiff_t row) {
        const auto rows = static_cast<std::ptrdiff_t>(self->view->columns.size());
        if (row < -rows || row >= rows)
          throw py::index_error("the view has no row " + std::to_string(row));
        return self->view->columns.node(row < 0 ? row + rows : row);
      });
  using Self = const Held<View>&;
  bind_class<View>(module, "View",
                   "The nodes that pass a request, as NumPy arrays with a row for each.")
      .def_property_readonly("version", [](Self self) { return self->columns.version(); })
      .def_property_readonly("nodes", [](Self self) { return NodeNames{self}; })
      .def_property_readonly("free", by_resource<&Columns::free>,
                             "By resource, in whole units: cores, bytes.")
      .def_property_readonly("capacity", by_resource<&Columns::capacity>)
      .def_property_readonly("counts", count_arrays, "One for each count that was asked for.")
      .def("__len__", [](Self self) { return self->columns.size(); });
}

}  // namespace

py::list as_list(const std::shared_ptr<std::vector<Allocation>>& allocations) {
  py::list list(allocations->size());
  for (std::size_t i = 0; i < allocations->size(); ++i)
    list[i] = std::shared_ptr<Allocation>(allocations, &(*allocations)[i]);
  return list;
}

void bind_results(py::module_& module) {
  bind_allocation(module);
  bind_outcome(module);
  bind_nodes(module);
  bind_view(module);
}

}  // namespace berth::python
