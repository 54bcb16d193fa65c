#pragma once

// This is the native half of the package: what must be fast, and what is not a JSON operation. The
// rest is written in Python, on `apply`.

#include <pybind11/stl.h>
#include <berth/berth.hpp>

#include "calls.hpp"

namespace berth::python {

// This is a query's answer. Its memory goes back to its scheduler, for the next query.
struct Nodes {
  using Spares = std::vector<NodeSet>;  // guarded by the GIL

  explicit Nodes(std::shared_ptr<Spares> its_spares);
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes();

  std::shared_ptr<Spares> spares;
  NodeSet set;
};

struct View {
  Columns columns;
  std::size_t counts = 0;
};

// Each item keeps the whole vector alive, and copies nothing.
py::list as_list(const std::shared_ptr<std::vector<Allocation>>& allocations);

void bind_batch(py::module_& module);
void bind_results(py::module_& module);
void bind_scheduler(py::module_& module);
void bind_table(py::module_& module);

}  // namespace berth::python
