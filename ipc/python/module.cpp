#include "bindings.hpp"

namespace berth::python {
namespace {

PyObject* error_class = nullptr;  // This is never freed, since an exception can outlive its module.

// A message may quote bytes that are not UTF-8.
void raise_error(const Error& error) {
  const py::object message = py::bytes(error.what()).attr("decode")("utf-8", "replace");
  const py::object raised = py::handle(error_class)(message);
  raised.attr("code") = to_string(error.code());
  PyErr_SetObject(error_class, raised.ptr());
}

void bind_error(py::module_& module) {
  error_class = PyErr_NewExceptionWithDoc(
      "berth.Error",
      "Misuse or bad input, which has changed nothing. `code` is a word such as 'not_found'.",
      nullptr, nullptr);
  module.attr("Error") = py::handle(error_class);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      if (thrown) std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      raise_error(error);
    }
  });
}

}  // namespace
}  // namespace berth::python

PYBIND11_MODULE(_native, module) {
  module.attr("version") = BERTH_VERSION;
  berth::python::bind_error(module);
  berth::python::bind_results(module);
  berth::python::bind_table(module);
  berth::python::bind_batch(module);
  berth::python::bind_scheduler(module);
}
