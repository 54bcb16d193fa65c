// This file has the boundary with Python: the module, its error, and the state of a calling thread.

#include <unistd.h>

#include "bindings.hpp"

namespace berth::python {
namespace {

PyObject* error_class = nullptr;  // This is never freed, since an exception can outlive its module.

void translate_error(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(std::move(thrown));
  } catch (const Error& error) {
    // A message may quote bytes that are not UTF-8.
    const py::object message = py::bytes(error.what()).attr("decode")("utf-8", "replace");
    const py::object raised = py::handle(error_class)(message);
    raised.attr("code") = to_string(error.code());
    PyErr_SetObject(error_class, raised.ptr());
  }
}

void bind_error(py::module_& module) {
  error_class = PyErr_NewExceptionWithDoc(
      "berth.Error",
      "Misuse or bad input, which has changed nothing. `code` is a word such as 'not_found'.",
      nullptr, nullptr);
  module.attr("Error") = py::handle(error_class);
  py::register_local_exception_translator(translate_error);
}

}  // namespace

void require_free_thread() {
  if (this_thread == Thread::free) return;
  refuse(this_thread == Thread::in_call
             ? "Berth cannot be called from code that has interrupted a call of it"
             : "this process was forked inside a batch, which is its parent's");
}

WithoutGil::WithoutGil()
    : progress_([this](std::string_view, std::uint64_t, std::uint64_t) { heed_signals(); }) {
  require_free_thread();
  this_thread = Thread::in_call;
  state_ = PyEval_SaveThread();
}

WithoutGil::~WithoutGil() {
  take_gil();
  this_thread = Thread::free;
}

// While the interpreter exits, it ends a daemon thread here by unwinding it, which our frames could
// not survive. The thread sleeps instead, until the process goes.
void WithoutGil::take_gil() const {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    for (;;) pause();
  }
}

void WithoutGil::heed_signals() {
  const auto now = Clock::now();
  if (heeded_ == Clock::time_point()) heeded_ = now;
  if (now - heeded_ < slice) return;
  take_gil();
  std::exception_ptr raised;
  if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(py::error_already_set());
  state_ = PyEval_SaveThread();
  heeded_ = Clock::now();
  if (raised) std::rethrow_exception(raised);
}

}  // namespace berth::python

PYBIND11_MODULE(_native, module) {
  module.attr("version") = BERTH_VERSION;
  berth::python::bind_error(module);
  berth::python::bind_results(module);
  berth::python::bind_table(module);
  berth::python::bind_batch(module);
  berth::python::bind_scheduler(module);
}
