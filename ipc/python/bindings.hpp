#pragma once

// This is the native half of the package: what must be fast, and what is not a JSON operation. The
// rest is written in Python, on `apply`. Python calls the library with the GIL released, in a way
// that lets Ctrl-C be heard, and never from inside another call.

#include <pybind11/stl.h>
#include <berth/berth.hpp>

#include <cmath>

#include "names.hpp"

namespace berth::python {

namespace py = pybind11;

// A thread is not free in a signal handler or a finaliser that has interrupted a call, or in the
// child of a fork that was made in a batch. In both, its state in the library is half way through
// something.
enum class Thread : std::uint8_t { free, in_call, forked_in_batch };
inline thread_local Thread this_thread = Thread::free;
void require_free_thread();

// While a WithoutGil exists, no Python object may be touched.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  // Runs Python's signal handlers, if it has not lately, and throws what they raise.
  void heed_signals();
  // Calls `step` with short times until what it returns is true, or `seconds` have passed.
  template <class Step>
  auto wait(std::optional<double> seconds, const Step& step) {
    const auto start = Clock::now();
    for (;; heed_signals()) {
      const double left =
          seconds ? *seconds - std::chrono::duration<double>(Clock::now() - start).count() : 1;
      const double time = left > 0 ? std::min(left * 1000, static_cast<double>(slice.count())) : 0;
      auto result = step(std::chrono::milliseconds(std::lround(std::ceil(time))));
      if (result || time == 0) return result;
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds slice{50};

  void take_gil() const;

  PyThreadState* state_ = nullptr;
  Clock::time_point heeded_{};
  Progress progress_;
};

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil call;
  return work();
}

// This wraps an argument that is one of our objects. pybind11's own reference would let in one that
// __new__ made and nothing initialised.
template <class Object>
struct Held : std::shared_ptr<Object> {};

// Our objects cannot be pickled. They must say so, or the older protocols abort the interpreter.
template <class Object>
py::class_<Object, std::shared_ptr<Object>> bind_class(py::module_& module, const char* name,
                                                       const char* help = "") {
  return py::class_<Object, std::shared_ptr<Object>>(module, name, help)
      .def("__reduce__", [name](py::handle) {
        throw py::type_error(std::string("cannot pickle a berth.") + name);
      });
}

// This is a query's answer. Its memory goes back to its scheduler, for the next query.
struct Nodes {
  using Spares = std::vector<NodeSet>;  // guarded by the GIL

  explicit Nodes(std::shared_ptr<Spares> its_spares) : spares(std::move(its_spares)) {
    if (spares->empty()) return;
    set = std::move(spares->back());
    spares->pop_back();
  }
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes() {
    if (spares->size() < spares->capacity()) spares->push_back(std::move(set));
  }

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

template <class Object>
struct pybind11::detail::type_caster<berth::python::Held<Object>> {
  PYBIND11_TYPE_CASTER(berth::python::Held<Object>, make_caster<Object>::name);

  bool load(handle source, bool /*convert*/) {
    make_caster<std::shared_ptr<Object>> holder;
    if (source.is_none() || !holder.load(source, false)) return false;
    value = {static_cast<std::shared_ptr<Object>&>(holder)};
    return true;
  }
};
