#include "bindings.hpp"
#include "json/decode.hpp"

namespace berth::python {
namespace {

using namespace py::literals;
using TableSelf = const Held<Table>&;

// ---- Operations

// The Python package gives each thread its own Operations.
py::bytes apply(const Held<Operations>& self, const std::string& line) {
  const Reply reply = without_gil([&] { return self->apply(line); });
  if (reply.error) throw Error(*reply.error);
  return reply.line;
}

py::list list_allocations(TableSelf self, const std::string& text) {
  return as_list(std::make_shared<std::vector<Allocation>>(without_gil([&] {
    json::Reader reader;
    return self
        ->allocations(
            json::decode_filter({reader.read(text), {json::names_of<AllocationFilter>()}}))
        .items;
  })));
}

// ---- Waiting

Version wait_for_change(TableSelf self, Version seen, std::optional<double> timeout) {
  Version now = seen;
  WithoutGil().wait(timeout, [&](std::chrono::milliseconds time) {
    return (now = self->wait(seen, time)) != seen;
  });
  return now;
}

// Threads may share a feed. Each waits on a copy of it, and the first to return takes the update.
std::optional<std::pair<Version, std::vector<std::string>>> next_update(
    const Held<Feed>& self, std::optional<double> timeout) {
  for (;;) {
    Feed copy = *self;
    const Version seen = copy.version();
    std::optional<Update> update;
    WithoutGil().wait(timeout, [&](std::chrono::milliseconds time) {
      return (update = copy.next(time)).has_value();
    });
    if (!update) return std::nullopt;
    if (self->version() != seen) continue;
    *self = std::move(copy);
    return std::pair(update->version, std::move(update->operations));
  }
}

void bind_names(py::module_& module) {
  module.def("create", [](const std::string& name, std::optional<unsigned> mode,
                          const std::string& group, std::optional<std::uint64_t> max_bytes,
                          std::optional<std::uint64_t> journal_bytes,
                          std::optional<std::uint64_t> change_log_bytes) {
    const CreateOptions usual;
    const CreateOptions options{mode, group, max_bytes.value_or(usual.max_bytes),
                                journal_bytes.value_or(usual.journal_bytes),
                                change_log_bytes.value_or(usual.change_log_bytes)};
    return std::make_shared<Table>(without_gil([&] { return Table::create(name, options); }));
  });
  module.def("open", [](const std::string& name, bool read_only, std::uint32_t lock_timeout_ms) {
    const OpenOptions options{read_only, std::chrono::milliseconds(lock_timeout_ms)};
    return std::make_shared<Table>(without_gil([&] { return Table::open(name, options); }));
  });
  module.def("destroy",
             [](const std::string& name) { without_gil([&] { Table::destroy(name); }); });
  module.def("repair", [](const std::string& name) {
    return without_gil([&] { return Table::repair(name).problems; });
  });
  module.def("upgrade", [](const std::string& name) {
    return without_gil([&] { return Table::upgrade(name); });
  });
}

}  // namespace

void bind_table(py::module_& module) {
  bind_class<Table>(module, "Attachment")
      .def("version",
           [](TableSelf self) {
             require_free_thread();
             return self->version();
           })
      .def("wait", wait_for_change)
      .def("allocation",
           [](TableSelf self, const std::string& id) {
             auto found = without_gil([&] { return self->allocation(id); });
             return found ? std::make_shared<Allocation>(std::move(*found)) : nullptr;
           })
      .def("allocations", list_allocations)
      .def("dump", [](TableSelf self) {
        std::pair<Version, std::vector<std::string>> dump;
        dump.first = without_gil([&] {
          return self->dump([&](std::string_view line) { dump.second.emplace_back(line); });
        });
        return dump;
      });
  bind_names(module);
  bind_class<Operations>(module, "Operations")
      .def(py::init([](TableSelf table) {
        return std::make_shared<Operations>(*table, SchedulerOptions{.threads = 1});
      }))
      .def("apply", apply);
  bind_class<Feed>(module, "Feed")
      .def(py::init([](TableSelf table, Version after) {
        return without_gil([&] { return std::make_shared<Feed>(*table, after); });
      }))
      .def("next", next_update);
  bind_class<Producer>(module, "Producer")
      .def(py::init([](TableSelf table) { return std::make_shared<Producer>(*table); }))
      .def(
          "release",
          [](const Held<Producer>& self, const std::string& id) {
            return without_gil([&] { return !self->release(id).ids.empty(); });
          },
          "id"_a, "Ends a container, and returns whether there was one.")
      .def(
          "confirm",
          [](const Held<Producer>& self, const std::string& id) {
            return without_gil([&] { return self->confirm(id); });
          },
          "id"_a,
          "Ends the lease and keeps the container. It is an error once the lease has expired.");
}

}  // namespace berth::python
