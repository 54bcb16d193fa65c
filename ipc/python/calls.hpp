#pragma once

// Python calls the library with the GIL released, in a way that lets Ctrl-C be heard, and never
// from inside another call.

#include <pybind11/pybind11.h>
#include <berth/progress.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace berth::python {

namespace py = pybind11;

// Throws in a signal handler or a finaliser that has interrupted a call, and in the child of a fork
// that was made in a batch. In both, this thread's state in the library is half way through
// something.
void require_free_thread();
void forbid_thread();
bool is_thread_free();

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
  void wait(std::optional<double> seconds, const Step& step) {
    const auto start = Clock::now();
    for (;; heed_signals()) {
      const double left =
          seconds ? *seconds - std::chrono::duration<double>(Clock::now() - start).count() : 1;
      const double time = left > 0 ? std::min(left * 1000, static_cast<double>(slice.count())) : 0;
      if (step(std::chrono::milliseconds(std::lround(std::ceil(time)))) || time == 0) return;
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

// Lends one call an object that only one thread at a time may use. The call takes an idle one, or
// has another made, so it never waits for a thread that may be waiting for it in turn, or that a
// fork has left behind. The GIL guards the idle ones, so a loan begins and ends with it held.
template <class Object>
class Loan {
 public:
  using Idle = std::vector<std::unique_ptr<Object>>;

  template <class Make>
  Loan(Idle& idle, const Make& make) : idle_(idle) {
    require_free_thread();
    if (idle.empty()) idle.push_back(std::make_unique<Object>(make()));
    object_ = std::move(idle.back());
    idle.pop_back();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { idle_.push_back(std::move(object_)); }

  Object& operator*() const { return *object_; }
  Object* operator->() const { return object_.get(); }

 private:
  Idle& idle_;
  std::unique_ptr<Object> object_;
};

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
