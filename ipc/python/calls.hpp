#pragma once

// How Python calls the library: with the GIL let go, so that Ctrl-C is heard, and never from inside
// another call.

#include <pybind11/pybind11.h>
#include <berth/progress.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>

namespace berth::python {

namespace py = pybind11;

// Throws in a signal handler or a finaliser that has interrupted a call, and in the child of a fork
// that was made in a batch. In both, this thread's state in the library is half way through
// something.
void require_free_thread();
void forbid_thread();

// While it lives, no Python object may be touched.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

  // Runs Python's signal handlers, if it has not lately, and throws what they raise.
  void heed_signals();
  // A long wait for it can be interrupted too.
  std::unique_lock<std::timed_mutex> lock(std::timed_mutex& mutex);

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

// The same for what one thread at a time may use.
template <class Work>
auto in_turn(std::timed_mutex& mutex, const Work& work) {
  WithoutGil call;
  const auto turn = call.lock(mutex);
  return work();
}

// An argument that is one of our objects. pybind11's own reference would let in one that __new__
// made and nothing initialised.
template <class Object>
struct Held : std::shared_ptr<Object> {};

template <class Object>
using Class = py::class_<Object, std::shared_ptr<Object>>;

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
