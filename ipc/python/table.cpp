#include "bindings.hpp"
#include "json/decode.hpp"

namespace berth::python {
namespace {

using namespace py::literals;
using TableSelf = const Held<Table>&;

constexpr py::call_guard<WithoutGil> gil_released{};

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
    const json::Fields fields(reader.read(text), {json::names_of<AllocationFilter>()});
    return self->allocations(json::decode_filter(fields)).items;
  })));
}

// ---- Waiting

Version wait_for_change(TableSelf self, Version seen, std::optional<double> timeout) {
  Version now = seen;
  WithoutGil().wait(timeout, [&](auto time) { return (now = self->wait(seen, time)) != seen; });
  return now;
}

// Threads may share a feed. Each waits on a copy of it, and the first to return takes the update.
std::optional<std::pair<Version, std::vector<std::string>>> next_update(
    const Held<Feed>& self, std::optional<double> timeout) {
  for (;;) {
    Feed copy = *self;
    const Version seen = copy.version();
    auto update = WithoutGil().wait(timeout, [&](auto time) { return copy.next(time); });
    if (!update) return std::nullopt;
    if (self->version() != seen) continue;
    *self = std::move(copy);
    return std::pair(update->version, std::move(update->operations));
  }
}

void bind_names(py::module_& module) {
  using Name = const std::string&;
  using Bytes = std::optional<std::uint64_t>;
  const auto create = [](Name name, std::optional<unsigned> mode, const std::string& group,
                         Bytes max_bytes, Bytes journal_bytes, Bytes change_log_bytes) {
    const CreateOptions usual;
    return Table::create(name, {mode, group, max_bytes.value_or(usual.max_bytes),
                                journal_bytes.value_or(usual.journal_bytes),
                                change_log_bytes.value_or(usual.change_log_bytes)});
  };
  const auto open = [](Name name, bool read_only, std::uint32_t lock_timeout_ms) {
    return Table::open(name, {read_only, std::chrono::milliseconds(lock_timeout_ms)});
  };
  module.def("create", create, gil_released);
  module.def("open", open, gil_released);
  module.def("destroy", [](Name name) { Table::destroy(name); }, gil_released);
  module.def("repair", [](Name name) { return Table::repair(name).problems; }, gil_released);
  module.def("upgrade", [](Name name) { return Table::upgrade(name); }, gil_released);
}

}  // namespace

void bind_table(py::module_& module) {
  using Id = const std::string&;
  const auto version = [](TableSelf self) {
    require_free_thread();
    return self->version();
  };
  const auto allocation = [](TableSelf self, Id id) { return self->allocation(id); };
  const auto dump = [](TableSelf self) {
    std::vector<std::string> lines;
    const Version dumped = self->dump([&](std::string_view line) { lines.emplace_back(line); });
    return std::pair(dumped, std::move(lines));
  };
  bind_class<Table>(module, "Attachment")
      .def("version", version)
      .def("wait", wait_for_change)
      .def("allocation", allocation, gil_released)
      .def("allocations", list_allocations)
      .def("dump", dump, gil_released);
  bind_names(module);
  bind_class<Operations>(module, "Operations")
      .def(py::init([](TableSelf table) { return Operations(*table, {.threads = 1}); }))
      .def("apply", apply);
  bind_class<Feed>(module, "Feed")
      .def(py::init([](TableSelf table, Version after) {
        return without_gil([&] { return Feed(*table, after); });
      }))
      .def("next", next_update);
  const auto release = [](Held<Producer>& self, Id id) { return !self->release(id).ids.empty(); };
  const auto confirm = [](Held<Producer>& self, Id id) { return self->confirm(id); };
  bind_class<Producer>(module, "Producer")
      .def(py::init([](TableSelf table) { return std::make_shared<Producer>(*table); }))
      .def("release", release, "id"_a, gil_released,
           "Ends a container, and returns whether there was one.")
      .def("confirm", confirm, "id"_a, gil_released,
           "Ends the lease and keeps the container. It is an error once the lease has expired.");
}

}  // namespace berth::python
